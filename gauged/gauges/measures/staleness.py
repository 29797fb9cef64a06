"""Which memories and instructions describe things that have moved on? This asks today's disk."""

import glob
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from gauged.core import words
from gauged.core.privacy import Own
from gauged.core.window import moment_of
from gauged.index.queries.memories import Delivery, deliveries, instructions, last_seen_ms
from gauged.index.queries.memory_texts import Memory, MemoryTexts
from gauged.index.queries.reads import last_read_ms, memory_reads, succeeded
from gauged.index.queries.view import View
from gauged.parsing import frontmatter
from gauged.parsing.literals import mentions
from gauged.system import git
from gauged.system.disk import changed_at_ms

# Files that are written together, in one piece of work, are not stale to each other.
_TOGETHER_MS = 600_000
_PATH = re.compile(
    r"(?<![\w:/.~$@-])(/?(?:[\w.@+-]+/)+[\w.@+-]*\w\.\w{1,8}|(?<=`)[\w-]+\.\w{1,8}(?=`))(?![\w/*])"
)
_MAX_PATHS_PER_TEXT = 200
_ELSEWHERE = re.compile(
    r"(?i)\b(server|host|remote|ssh|vps|vm|container|image|prod|production|machine|device|upstream"
    r"|their|its own|other|another|backups?|(git-?)?ignored?|untracked|generate[sd]|writes|creates?"
    r"|todo|planned|will|example|e\.g|such as|optional|if)\b"
)
_ON_ANOTHER = re.compile(
    r"(?i)\b(on|in|from) (the|an?|their|another) ([\w.-]+ ){0,2}"
    r"(server|host|machine|box|branch|repo|repository|container)\b"
)
_KNOWS = re.compile(
    r"(?i)\b(removed|deleted|renamed|moved|replaced|formerly|used to|no longer|old)\b"
)


class Stale(Struct):
    path: str
    """The memory, index or instruction file."""
    problem: Own
    """`target changed`, or of a path that it names: `changed`, `vanished` or `missing`."""
    target: str
    since: datetime | None
    """When the target changed, or was last seen."""
    uses_since: int
    """Sessions that loaded or read the stale text after that."""
    is_gone: bool
    """A read or git shows that the file was there, and it is not. Anything else is only a hint."""

    def described(self) -> str:
        return (
            f"{words.file_name(self.path)} names {words.path(self.target)}, which is gone. It was "
            f"used in {words.count(self.uses_since, 'session')} since."
        )


class Staleness(NamedTuple):
    checked: int
    """Files whose text is known."""
    found: list[Stale]


class _Text(NamedTuple):
    path: str
    project: str | None
    text: int
    written_ms: int


def staleness(view: View) -> Staleness:
    """The texts that sessions went on using come first."""
    texts = view.once(MemoryTexts)
    memories = [m for m in texts.here() if m.latest and m.exists]
    current = [
        _Text(memory.path, texts.project_of(memory.folder), memory.latest.text, _first_ms(memory))
        for memory in memories
        if memory.latest
    ]
    current += _instructions(view)
    problems = [found for m in memories if m.is_index for found in _lines(view, texts, m)]
    named = [(text, path) for text in current for path in _paths_in(view, text)]
    problems += filter(None, itertools.starmap(_changed, named))
    problems += _gone(view, [pair for pair in named if not os.path.lexists(pair[1])])
    uses = _uses(view, {path for path, *_ in problems}) if problems else {}
    found = [
        Stale(path, what, target, moment_of(at_ms), sum(t > at_ms for t in uses[path]), is_gone)
        for path, what, target, at_ms, is_gone in dict.fromkeys(problems)
    ]
    found.sort(key=lambda one: (-one.uses_since, one.problem == "changed", one.path, one.target))
    return Staleness(len({text.path for text in current}), found)


Problem = tuple[str, str, str, int, bool]


def _lines(view: View, texts: MemoryTexts, index: Memory) -> Iterator[Problem]:
    assert index.latest
    history = [(v.at_ms or 0, view.text(v.text)) for v in index.versions]
    for pointer in texts.pointers(index.folder):
        written_ms = index.latest.at_ms or 0
        for at_ms, text in reversed(history):
            if pointer.line not in map(str.strip, text.split("\n")):
                break
            written_ms = min(written_ms, at_ms)
        target = texts.by_path.get(pointer.target)
        if target and target.exists and target.latest:
            changed_ms = _first_ms(target)
            if changed_ms > written_ms + _TOGETHER_MS:
                yield index.path, "target changed", target.path, changed_ms, False


def _first_ms(memory: Memory) -> int:
    """When its present text was first on record. A later file time may be a mere touch."""
    same = (v for v in memory.versions if memory.latest and v.text == memory.latest.text)
    return min((version.at_ms or 0 for version in same), default=0)


def _instructions(view: View) -> Iterator[_Text]:
    """The latest known text of each instruction file that lies inside its project."""
    for project, path, text, since_ms in instructions(view.scope):
        # One that has changed since it was last loaded may have been put right.
        written_ms = changed_at_ms(path) if path.startswith(f"{project}/") else None
        if written_ms and written_ms <= last_seen_ms(view.scope, text):
            yield _Text(path, project, text, min(written_ms, since_ms))


def _paths_in(view: View, text: _Text) -> list[str]:
    if not (text.project and os.path.isdir(text.project)):
        return []
    names = _PATH.findall(frontmatter.split(view.text(text.text))[1])
    paths = []
    for name in list(dict.fromkeys(names))[:_MAX_PATHS_PER_TEXT]:
        beside = os.path.normpath(os.path.join(os.path.dirname(text.path), name))
        under = os.path.normpath(os.path.join(text.project, name))
        paths.append(beside if os.path.exists(beside) else under)
    return [path for path in paths if path.startswith(f"{text.project}/") and path != text.path]


def _changed(text: _Text, path: str) -> Problem | None:
    changed_ms = changed_at_ms(path) or 0
    is_later = changed_ms > text.written_ms + _TOGETHER_MS
    return (text.path, "changed", path, changed_ms, False) if is_later else None


def _gone(view: View, absent: list[tuple[_Text, str]]) -> Iterator[Problem]:
    """Silent unless the file was once the project's own, and the text takes it to be there."""
    by_project = defaultdict(list)
    for text, path in absent:
        name = os.path.basename(path)
        lines = (line for line in view.text(text.text).split("\n") if name in line)
        named = [one for one in mentions("\n".join(lines)) if name in one.text]
        said = _prose("\n".join(one.line for one in named))
        is_known = any(one.is_warned_of for one in named) or _KNOWS.search(said)
        if named and not (is_known or _ON_ANOTHER.search(said)):
            by_project[text.project or ""].append((text, path, not _ELSEWHERE.search(said)))
    paths = {path for some in by_project.values() for _, path, _ in some}
    last_read = last_read_ms(view.scope, paths) if paths else {}
    for project, some in by_project.items():
        has_git, its = os.path.exists(f"{project}/.git"), [path for _, path, _ in some]
        ignored = git.ignored_among(project, its) if has_git else set()
        deleted = git.deleted_among(project, its) if has_git else set()
        for text, path, is_ours in (one for one in some if one[1] not in ignored):
            if path in last_read:
                yield text.path, "vanished", path, max(last_read[path], text.written_ms), True
            elif path in deleted or (is_ours and not has_git and _has_siblings(path, project)):
                yield text.path, "missing", path, text.written_ms, path in deleted


def _prose(line: str) -> str:
    return re.sub(r"\S*[/`]\S*", " ", line)


def _has_siblings(path: str, project: str) -> bool:
    """With no history to ask, its folder at least must hold files of its type."""
    folder, ending = os.path.dirname(path), os.path.splitext(path)[1]
    return folder != project and bool(glob.glob(f"{glob.escape(folder)}/*{ending}"))


def _uses(view: View, paths: set[str]) -> dict[str, list[int]]:
    """For each path, when each session last loaded or read it."""
    uses: dict[str, dict[int, int]] = {path: {} for path in paths}
    read = [
        Delivery(one.read.path or "", one.session, one.read.at_ms)
        for one in view.once(memory_reads)
        if succeeded(one.read)
    ]
    for path, session, at_ms in (*deliveries(view.scope), *read):
        if path in uses:
            uses[path][session] = max(at_ms or 0, uses[path].get(session, 0))
    return {path: list(by_session.values()) for path, by_session in uses.items()}
