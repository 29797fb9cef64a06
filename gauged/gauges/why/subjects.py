"""Which thing does the user mean by a name, a path, or a part of either?"""

import os
from typing import NamedTuple

from gauged.core import items, words
from gauged.core.errors import GaugedError
from gauged.core.steps import INSTRUCTION_KINDS, Kind
from gauged.gauges.measures.stacks import COMMAND, SOURCE_NAMES
from gauged.harnesses import registry
from gauged.index.queries import profile
from gauged.index.queries.boots import items_ever_loaded
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.reads import paths_ever_read
from gauged.index.queries.use import UseRow
from gauged.index.queries.view import View
from gauged.index.scope import choose
from gauged.index.tracking import tracking_of
from gauged.system import paths

_FILES = (*INSTRUCTION_KINDS, Kind.MEMORY, Kind.FILE)
_NAMED = (Kind.HOOK, Kind.SYSTEM_PROMPT, Kind.REMINDER, Kind.FRAMING)


class Subject(NamedTuple):
    kind: str
    name: str
    path: str | None = None

    @property
    def label(self) -> str:
        return label_of(*self)


def label_of(kind: str, name: str, path: str | None) -> str:
    """The spelling that fits exactly one thing."""
    if kind == Kind.MCP_INSTRUCTIONS:
        return f"mcp_server:{items.server_id(name)}"
    if path and kind in _FILES:
        return path
    return f"{Kind.SKILL if kind == Kind.SKILL_BODY else kind}:{name}"


def find_subject(view: View, uses: list[UseRow], texts: MemoryTexts, typed: str) -> Subject:
    read = paths_ever_read(view.scope)
    loaded = [
        Subject(kind, name, path if kind in _FILES else None)
        for kind, name, path in items_ever_loaded(view.scope)
        if kind in (*_FILES, *_NAMED)
    ]
    memories = [
        Subject(Kind.MEMORY_INDEX if m.is_index else Kind.MEMORY, os.path.basename(m.path), m.path)
        for m in texts.by_path.values()
    ]
    # A file that was mentioned once and is an instruction too is the instruction.
    loaded.sort(key=lambda subject: subject.kind != Kind.FILE)
    known = {s.label: s for s in (*loaded, *memories, *(Subject(r.kind, r.name) for r in uses))}
    # A tool that only runs subagents has no count of its uses, yet its calls have a cost.
    called = (part.label for part in profile.parts(view))
    tools = (Subject(Kind.TOOL, one.tool) for one in called if one.tool and not one.server)
    known = {subject.label: subject for subject in tools} | known
    others = {p: Subject(Kind.FILE, os.path.basename(p), p) for p in read if p not in known}
    commands = {f"{COMMAND}:{name}": Subject(COMMAND, name) for name in profile.commands_ever(view)}
    short = {
        words.agent_memory_name(s.label)
        or f"{os.path.basename(texts.project_of(os.path.dirname(s.label)) or '')}/{s.name}": s.label
        for s in memories
    }
    path, folded = os.path.abspath(os.path.expanduser(typed)), typed.casefold()
    skill = f"{Kind.SKILL}:{view.harness.memory.skill_at(path)}"
    names = {typed, typed.removeprefix("/"), items.server_id(typed), f"{typed}.md"}
    every = known | others | commands
    linked = tracking_of(view.stores).subjects(None).name_of(path)
    on_windows = paths.identity(typed) if paths.is_windows(typed) else None
    tiers = [
        [label for label in (typed, skill, path, short.get(typed, "")) if label in every][:1],
        [label for label in every if label == linked or paths.identity(label) == on_windows][:1],
        [label for label, subject in known.items() if subject.name in names],
        [label for label, subject in commands.items() if subject.name == typed],
        [label for label in known if label.casefold().endswith((f"/{folded}", f":{folded}"))],
        [label for label in others if label.endswith(f"/{typed}")],
        [label for label, subject in commands.items() if subject.name.startswith(f"{typed} ")],
        [label for label in known if folded in label.casefold()],
    ]
    if not any(tiers):
        # Files that were only written are known to the timelines alone.
        files = {
            part.label.file
            for part in profile.parts_of_files(view, os.path.basename(typed) or typed)
        }
        every = {file: Subject(Kind.FILE, os.path.basename(file), file) for file in files if file}
        tiers = [[file for file in every if file in (typed, path) or file.endswith(f"/{typed}")]]
    if not any(tiers) and (pointer := _elsewhere(view, typed)):
        raise GaugedError(f"No item fits {typed!r}. {pointer}")
    return every[choose("item", typed, list(map(sorted, tiers)), "gauged show boot --all")]


def _elsewhere(view: View, typed: str) -> str | None:
    """Where to look for a row of another table that is no item."""
    if typed[5:] and any(one.name.startswith(typed) for one in view.scope.sessions.values()):
        return f"For that session's costs, run: gauged profile --session {typed}"
    if typed.casefold() in SOURCE_NAMES.values():
        return "To split a source of tokens, run: gauged profile --by tool, or --by session"
    if os.path.basename(typed).partition(":")[0] in {h.instruction_files for h in registry.every()}:
        return "No transcript records it. For today's text, run: gauged show sections"
    return None
