"""Which memories were read, and then something that they name failed?"""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from gauged.index import tables
from gauged.index.queries.calls import commands_holding, complaints_in
from gauged.index.queries.memories import project_of, recalls
from gauged.index.queries.memory_texts import Memory, MemoryTexts
from gauged.index.queries.reads import memory_reads, succeeded, was_read_since
from gauged.index.queries.trail import Spot
from gauged.index.queries.view import View
from gauged.parsing.invocations import program_name, runs
from gauged.parsing.literals import holds, is_distinctive, mentions
from gauged.parsing.rules import names
from gauged.parsing.rules.commands import Command
from gauged.system.paths import ends_with

# These fail as part of their job.
_CHECKS = re.compile(r"test|spec|lint|check|build|compile|verify|gate|e2e|smoke|diff|grep|\bci\b")
_NOT_ITS_FAULT = re.compile(
    r"(?i)time(d )?out|connect|network|denied|auth|credential|log ?in|limit|in use|locked|killed"
    r"|interrupt|no space|\w(error|exception)\b"
)
_ONLY_LOOKS = names.words("echo fd find git grep rg test which")
_TO_COME = re.compile(
    r"(?i)\b(todo|plan(ned)?|will|to be|create|if .*(exists?|present|there)|optional)\b"
)


class Misled(NamedTuple):
    path: str
    named: str
    says: str
    spot: Spot


def misled(view: View) -> Iterator[Misled]:
    """The latest failure of each. One is dropped once the thing works or the memory is mended."""
    texts, got = view.once(MemoryTexts), defaultdict[int, dict[str, int]](dict)
    read = [
        (r.read.path, r.session, r.read.at_ms) for r in view.once(memory_reads) if succeeded(r.read)
    ]
    for path, session, at_ms in sorted([*read, *recalls(view.scope)], key=lambda one: one[2] or 0):
        got[session].setdefault(path or "", at_ms or 0)
    selected = {one.path: one for one in texts.here() if one.exists is not False and one.latest}
    found = []
    for session, since in got.items():
        for complaint in complaints_in(view.scope, session):
            for path in since.keys() & selected.keys():
                if since[path] < (complaint.at_ms or 0):
                    named = _blamed(view, selected[path], since[path], complaint)
                    spot = Spot(complaint.at_ms, session, complaint.place)
                    found += [Misled(path, one, complaint.says, spot) for one in named]
    latest = {one[:2]: one for one in sorted(found, key=lambda one: one.spot.at_ms or 0)}
    standing = (one for one in latest.values() if not _has_worked(view, one))
    return iter({one.path: one for one in standing}.values())


def _blamed(view: View, memory: Memory, read_ms: int, complaint: tables.Complaint) -> Iterator[str]:
    then = memory.version_at(read_ms) or memory.versions[0]
    for named in view.once(_Named).of(memory):
        if _is_about(complaint, named) and named in view.text(then.text):
            yield named


class _Named:
    def __init__(self, view: View) -> None:
        self._view, self._found = view, dict[str, list[str]]()

    def of(self, memory: Memory) -> list[str]:
        """The commands and paths that its present text gives as working."""
        if memory.path not in self._found and memory.latest:
            every = list(mentions(self._view.text(memory.latest.text)))
            doubted = {one.text for one in every if one.is_warned_of}
            doubted |= {
                one.text for one in every if " " not in one.text and _TO_COME.search(one.line)
            }
            self._found[memory.path] = [one.text for one in every if one.text not in doubted]
        return self._found[memory.path]


def _is_about(complaint: tables.Complaint, named: str) -> bool:
    subject, says, bare = complaint.subject, complaint.says, _bare(named)
    if not bare or bare.split()[0] not in subject:
        return False
    if complaint.is_of_absence and " " not in bare and (names.is_path(named) or "://" in named):
        name = posixpath.basename(bare) if "://" not in bare else bare.split("/")[2]
        is_the_file = not complaint.by_shell and ends_with(subject, bare)
        if is_the_file or (holds(subject, bare) and _has_word(says, name)):
            return True
    command = names.as_command(named, is_run=True)
    if not (command and command.program):
        return False
    every = list(runs(subject))
    ran = [run for run in every if any(map(command.fits, run.layers))]
    if not ran:
        return False
    if complaint.is_of_absence and _lacks(says, command):
        return True
    return (
        ran[-1] == every[-1]
        and is_distinctive(bare)
        and not (_CHECKS.search(bare) or _NOT_ITS_FAULT.search(says))
        and not complaint.is_of_absence
    )


def _lacks(says: str, command: Command) -> bool:
    """Does it complain of the program itself, or of one of the arguments that the memory gave?"""
    name = re.escape(posixpath.basename(command.program))
    is_gone = re.search(
        rf"\b{name}'?:? (command not|not found|No such|is not)|found: {name}\b", says
    )
    words = (word.partition("=")[0].lstrip("-") for word in (*command.operands, *command.options))
    return bool(is_gone) or any(
        len(word) > 2 and _has_word(says, posixpath.basename(word))
        for word in words
        if word != "run"
    )


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(word)}(?![\w/-]|\.\w)", text))


def _bare(named: str) -> str:
    return re.sub(r"^(~|\.)/|/$", "", named)


def _has_worked(view: View, failure: Misled) -> bool:
    """Then the failure was of that moment, or of the folder that the command ran in."""
    project, bare = project_of(view.scope, failure.spot.session), _bare(failure.named)
    since_ms = failure.spot.at_ms or 0
    if "No such file" in failure.says or "not exist" in failure.says:
        path = os.path.join(project or "/", os.path.expanduser(failure.named.split()[0]))
        if "/" in bare and bare == bare.split()[0] and os.path.exists(path):
            return True
    command = names.as_command(failure.named, is_run=True) if " " in bare else None
    for call in commands_holding(view.scope, bare.split()[0], project, since_ms):
        for layer in (layer for run in runs(call.command) for layer in run.layers):
            is_use = program_name(layer.words[0]) not in _ONLY_LOOKS and holds(
                " ".join(layer.words), bare
            )
            if command.fits(layer) if command else is_use:
                return True
        if any(ends_with(path, bare) for path in call.writes.split("\n")):
            return True
    return was_read_since(view.scope, failure.spot.session, bare, since_ms)
