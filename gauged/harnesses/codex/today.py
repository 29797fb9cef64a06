"""What a new session would be given from the disk, by the rules of Codex 0.177."""

import os
import re

from gauged.core.steps import Item, Kind
from gauged.core.text import clean
from gauged.harnesses.codex import instructions, layout, memory, parts, skills
from gauged.harnesses.codex.setup import Setup
from gauged.harnesses.startup import Omission, Sent, Startup
from gauged.parsing.config_files import table_at, value_at

# What Codex says round the summary is its own, so only the length is kept here.
_MEMORY_GUIDE = "word " * 1267
_GUIDE_NAMES_THE_FOLDER = 12


def startup(setup: Setup) -> Startup:
    found = Startup(model="gpt-5")
    _instructions(setup, found)
    _developer_instructions(setup, found)
    _memory(setup, found)
    skills.load(setup, found)
    _agents(setup, found)
    for path in setup.unreadable:
        found.left_out.append(_omission("settings", path, "it is not valid TOML"))
    found.built_in = {(Kind.AGENT, name) for name in parts.BUILT_IN_AGENTS}
    return found


def _omission(kind: str, path: str, reason: str) -> Omission:
    return Omission(kind, clean(os.path.basename(path)), clean(path), reason)


def _instructions(setup: Setup, found: Startup) -> None:
    home, project = instructions.of_home(setup), list(instructions.of_project(setup))
    limit = setup.value(instructions.MAX_BYTES, "project_doc_max_bytes")
    over = f"the project's files share {limit:,} bytes. Raise project_doc_max_bytes in config.toml"
    chosen = {os.path.dirname(file.path): file.path for file in project}
    for folder in setup.folders:
        for path in (f"{folder}/{name}" for name in (*layout.INSTRUCTION_NAMES, "CLAUDE.md")):
            if path != chosen.get(folder) and setup.text(path).strip():
                found.left_out.append(_omission(Kind.INSTRUCTION, path, _why_not(setup, path)))
    if setup.trust == "untrusted":
        reason = "the project is marked untrusted"
        found.left_out += [_omission(Kind.INSTRUCTION, file.path, reason) for file in project]
        project = []
    for file in (one for one in project if one.sent != one.whole):
        lost = len(file.whole.encode()) - len(file.sent.encode())
        said = f"its last {lost:,} bytes are dropped" if file.sent else "all of it is dropped"
        found.cut.append(_omission(Kind.INSTRUCTION, file.path, f"{said}, as {over}"))
    project = [file for file in project if file.sent]
    is_named = project and not setup.is_shared
    framing = instructions.OPENING.format(f" for {clean(setup.cwd)}" if is_named else "")
    framing += instructions.CLOSING
    for file in filter(None, (home, *project)):
        form = "cut" if file.sent != file.whole else None
        origin = "user" if file is home else "project"
        found.sent.append(Sent(instructions.item_of(file.path, file.sent, origin, form), framing))
        found.garbled += [clean(file.path)] if re.search("[\0\ufffd]", file.whole) else []
        framing = instructions.AFTER_HOME if file is home else instructions.BETWEEN


def _developer_instructions(setup: Setup, found: Startup) -> None:
    if text := setup.value("", name := "developer_instructions"):
        origin = "user" if setup.user.get(name) == text else "project"
        found.sent.append(Sent(Item(Kind.REMINDER, name, text, origin=origin), ""))


def _why_not(setup: Setup, path: str) -> str:
    if os.path.basename(path) in instructions.names_of(setup):
        return "another file in its folder takes its place"
    return "Codex reads it only if project_doc_fallback_filenames names it"


def _memory(setup: Setup, found: Startup) -> None:
    folder = f"{setup.root}/{layout.MEMORIES}"
    path = f"{folder}/{memory.SUMMARY}"
    if setup.is_shared or not (text := setup.text(path).strip()):
        return
    if not (
        setup.value(False, "features", "memories") and setup.value(True, "memories", "use_memories")
    ):
        found.left_out.append(_omission(Kind.MEMORY_INDEX, path, "memories are switched off"))
        return
    sent = memory.loaded_summary(text)
    if sent != text:
        found.cut.append(
            _omission(Kind.MEMORY_INDEX, path, "its middle is dropped, to leave 10,000 bytes")
        )
    item = Item(
        Kind.MEMORY_INDEX,
        memory.SUMMARY,
        sent,
        clean(path),
        "cut" if sent != text else None,
        "user",
    )
    guide = Item(Kind.FRAMING, "memory", _MEMORY_GUIDE + clean(folder) * _GUIDE_NAMES_THE_FOLDER)
    found.sent += [Sent(item, ""), Sent(guide, "")]


def _agents(setup: Setup, found: Startup) -> None:
    if not setup.value(True, "agents", "enabled"):
        return
    roles: dict[str, Item] = {}
    for number, folder in enumerate([setup.root, *setup.config_folders]):
        declared = table_at(setup.layers[number], "agents").items()
        listed = [(name, role, f"{folder}/config.toml") for name, role in declared]
        for name in (
            setup.files.names_in(f"{folder}/agents") if number or not setup.is_shared else ()
        ):
            role = setup.toml(path := f"{folder}/agents/{name}") if name.endswith(".toml") else {}
            listed += (
                [(role["name"], role, path)]
                if {"name", "developer_instructions"} <= {*role}
                else []
            )
        for name, role, path in listed:
            if about := value_at(role, ["description"]):
                text, origin = f"{name}: {{\n{about}\n}}", "project" if number else "user"
                roles[str(name)] = Item(Kind.AGENT, str(name), text, clean(path), origin=origin)
    found.sent += [Sent(role, "\n") for role in roles.values()]
