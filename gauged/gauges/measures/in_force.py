"""Which instruction files and memories each session had in its contexts, and from when to when."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gauged.core import words
from gauged.core.steps import INSTRUCTION_KINDS, UNKNOWN, Item, Kind
from gauged.core.text import decode
from gauged.core.window import NEVER_MS
from gauged.harnesses import registry
from gauged.harnesses.boots import BootRules
from gauged.index import tables
from gauged.index.queries.boots import Boot
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.reads import memory_reads, succeeded
from gauged.index.queries.view import View
from gauged.system import paths
from gauged.system.disk import changed_at_ms
from gauged.system.files import Files
from gauged.system.projects import own_copy

ASSUMED = "assumed"
"""The session's instructions are not on record, and today's file has not changed since."""
_MAX_FILE_BYTES = 4 << 20


class Held(NamedTuple):
    """One text in one boot."""

    path: str
    """In the main checkout, whichever worktree it was loaded from."""
    loaded_from: str
    kind: str
    text: str
    boot: Boot
    since_ms: int
    """0 if it was there from the start."""
    until_ms: int
    evidence: str
    """`observed`, `reconstructed` or `assumed`."""

    def holds(self, context: int, at_ms: int) -> bool:
        since_ms = self.since_ms or self.boot.at_ms or 0
        return context == self.boot.context and since_ms <= at_ms < self.until_ms


class InForce:
    def __init__(self, view: View) -> None:
        self.by_session: dict[int, list[Held]] = defaultdict(list)
        self.boots: dict[int, list[Boot]] = defaultdict(list)
        self.unknown: dict[str, set[int]] = defaultdict(set)
        """By path, the sessions that may have had an older text of today's file."""
        self.today: dict[str, Item] = {}
        """The files that the selection's sessions would load if they began now."""
        self._view, self._text = view, functools.cache(lambda text: as_read(view.text(text)))
        self._files = functools.cache(_dated)
        self._today = functools.cache(lambda rules, root, cwd: rules.startup(root, cwd, Files()))
        reads = defaultdict(list)
        for one in view.once(memory_reads):
            reads[one.session, one.read.context].append(one.read)
        ends: dict[tuple[int, int], int] = {}
        for boot in sorted(view.boots_in_use, key=lambda one: -(one.at_ms or 0)):
            context = boot.session, boot.context
            until_ms, ends[context] = ends.get(context, NEVER_MS), boot.at_ms or 0
            self.boots[boot.session].append(boot)
            loaded = list(self._loaded(boot, until_ms))
            loaded += self._assumed(boot, until_ms, {held.path for held in loaded})
            loaded += self._read(boot, until_ms, reads[context])
            self.by_session[boot.session] += _without_overlap(loaded)
        for session, some in self.by_session.items():
            for held in some:
                self.unknown[held.path].discard(session)

    def _loaded(self, boot: Boot, until_ms: int) -> Iterator[Held]:
        view = self._view
        for load in view.loads(boot):
            if view.kinds(load.bundle).isdisjoint({*INSTRUCTION_KINDS, Kind.MEMORY}):
                continue
            span = 0 if load.at_boot else load.at_ms or 0, until_ms
            for entry in view.entries(load.bundle):
                if entry.path and entry.text is not None and entry.kind != Kind.FRAMING:
                    text, path = self._text(entry.text) * entry.is_held, self._own(boot, entry.path)
                    yield Held(path, entry.path, entry.kind, text, boot, *span, load.evidence)

    def _assumed(self, boot: Boot, until_ms: int, on_record: set[str]) -> Iterator[Held]:
        session = self._view.scope.sessions[boot.session]
        is_unknown = Kind.INSTRUCTION in boot.unknown_kinds
        if not (place := _place_of(session)):
            return
        startup = self._today(*place)
        for item, _ in startup.sent if not boot.context else ():
            if item.kind in INSTRUCTION_KINDS and item.path and item.path not in startup.garbled:
                self.today.setdefault(self._own(boot, item.path), item)
        for item, changed_ms in self._files(*place, boot.version) if is_unknown else ():
            path = self._own(boot, item.path or "")
            if path in on_record or item.path in startup.garbled:
                continue
            if item.form != UNKNOWN and changed_ms < (session.started_ms or 0):
                yield Held(path, item.path or "", item.kind, item.text, boot, 0, until_ms, ASSUMED)
            else:
                self.unknown[path].add(boot.session)

    def _read(self, boot: Boot, until_ms: int, reads: list[tables.Read]) -> Iterator[Held]:
        by_path = self._view.once(MemoryTexts).by_path
        for read in reads:
            at_ms, memory = read.at_ms or 0, by_path.get(read.path or "")
            if memory and succeeded(read) and (boot.at_ms or 0) <= at_ms < until_ms:  # noqa: SIM102
                if version := memory.version_at(at_ms):
                    text, span = self._text(version.text), (at_ms + 1, until_ms)
                    yield Held(memory.path, memory.path, Kind.MEMORY, text, boot, *span, "observed")

    def _own(self, boot: Boot, path: str) -> str:
        session = self._view.scope.sessions[boot.session]
        return own_copy(session.project, session.cwd, paths.absolute(path, None))


def as_read(loaded: str) -> str:
    """A file is sent with its byte order mark and line ends, which are no part of what it says."""
    return loaded.removeprefix("\ufeff").replace("\r\n", "\n")


def _without_overlap(found: list[Held]) -> Iterator[Held]:
    """A file's new text takes over from its old one."""
    next_ms: dict[str, int] = {}
    for held in reversed(sorted(found, key=lambda one: one.since_ms)):  # noqa: C413
        until_ms, next_ms[held.path] = next_ms.get(held.path, held.until_ms), held.since_ms
        if held.text and until_ms > held.since_ms:
            yield held._replace(until_ms=until_ms)


def _place_of(session: tables.Session) -> tuple[BootRules, str, str] | None:
    """Its config folder and working folder. From another system, only the first can be read."""
    harness, cwd = registry.by_name()[session.harness], session.cwd or ""
    # This disk says nothing of another machine's files.
    root = session.tree and not session.machine and harness.root_of(session.tree)
    return (harness.boots, str(root), cwd if paths.is_local(cwd) else "/") if root else None


def _dated(rules: BootRules, root: str, cwd: str, version: str | None) -> list[tuple[Item, int]]:
    """Each with when it last changed, or a file did that it may be imported through."""
    found, above_ms = [], 0
    for item in rules.instructions_for(root, cwd, version):
        changed_ms = changed_at_ms(item.path or "") or NEVER_MS
        above_ms = max(above_ms, changed_ms) if item.kind is Kind.IMPORT else changed_ms
        found.append((item, above_ms))
    return found


def not_counted(sessions_by_path: dict[str, int]) -> Iterator[str]:
    unknown = {words.file_name(path): n for path, n in sessions_by_path.items() if n}
    files = [f"{words.count(n, 'session')} for {name}" for name, n in unknown.items()]
    if files:
        yield (
            f"Not counted: {words.listing(files, 3)}. Their instructions are not on record, and "
            "the file has changed since, or their version may not have loaded it."
        )


def text_on_disk(path: str) -> str | None:
    """With its frontmatter and comments, so that its lines are numbered as in an editor."""
    if not (paths.is_local(path) and os.path.isfile(path)):
        return None
    try:
        with open(path, "rb") as file:
            return decode(file.read(_MAX_FILE_BYTES))
    except OSError:
        return None


def folders_of(held: Held, session: tables.Session) -> list[str]:
    """Where a relative path in its text is sought: the folder that it is about."""
    ours = [paths.absolute(one, None) for one in (session.project, session.cwd) if one]
    for path in (paths.absolute(held.loaded_from, None), held.path):
        folder = path.rpartition("/")[0]
        is_nested = any(folder.startswith(f"{one}/") for one in ours)
        if is_nested and held.kind == Kind.INSTRUCTION and "/." not in folder[len(ours[0]) :]:
            return [folder]
    return ours
