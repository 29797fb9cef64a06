"""What a new session would be given from the disk, by the rules of Codex 0.177."""

import os
import re
from collections.abc import Iterator

from gauged.core.steps import Item, Kind
from gauged.core.text import clean
from gauged.harnesses.codex import instructions, layout, memory, parts
from gauged.harnesses.codex.setup import Setup
from gauged.harnesses.startup import Omission, Sent, Startup
from gauged.parsing import frontmatter
from gauged.parsing.config_files import list_at, table_at, value_at

_SKILL_DEPTH = 6
_ONLY_WHEN_TYPED = re.compile(r"^\s+allow_implicit_invocation:\s*false\b", re.MULTILINE)
# What Codex says round these is its own, so only the length is kept here.
_SKILLS_INTRODUCTION, _MEMORY_GUIDE = "word " * 68, "word " * 1267
_GUIDE_NAMES_THE_FOLDER = 12


def startup(setup: Setup) -> Startup:
    found = Startup(model="gpt-5")
    _instructions(setup, found)
    _memory(setup, found)
    _skills(setup, found)
    _agents(setup, found)
    for path in setup.unreadable:
        found.left_out.append(_omission("settings", path, "it is not valid TOML"))
    found.built_in = {(Kind.AGENT, name) for name in parts.BUILT_IN_AGENTS}
    return found


def _omission(kind: str, path: str, reason: str, name: str | None = None) -> Omission:
    return Omission(kind, clean(name or os.path.basename(path)), clean(path), reason)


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
        form, origin = (
            "cut" if file.sent != file.whole else None,
            "user" if file is home else "project",
        )
        found.sent.append(Sent(instructions.item_of(file.path, file.sent, origin, form), framing))
        found.garbled += [clean(file.path)] if re.search("[\0\ufffd]", file.whole) else []
        framing = instructions.AFTER_HOME if file is home else instructions.BETWEEN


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


def _skills(setup: Setup, found: Startup) -> None:
    """The bundled ones are built in, though they lie on the disk."""
    if not setup.value(True, "skills", "include_instructions"):
        return
    own = [f"{setup.root}/skills", os.path.expanduser("~/.agents/skills")]
    roots = {} if setup.is_shared else dict.fromkeys([*own, *_plugin_skills(setup)], "user")
    for folder in setup.folders:
        for name in (".codex", ".agents"):
            roots.setdefault(f"{folder}/{name}/skills", "project")
    seen, before = set[str](), len(found.sent)
    for root, origin in roots.items():
        named = f"- `r0` = `{clean(root)}`\n"
        for path in _skill_files(setup, root, _SKILL_DEPTH):
            if (real := setup.files.real(path)) not in seen:
                seen.add(real)
                if item := _skill(setup, found, root, path, origin):
                    found.sent.append(Sent(item, named))
                    named = ""
    if found.sent[before:]:
        found.sent.append(Sent(Item(Kind.FRAMING, "skills", _SKILLS_INTRODUCTION), ""))


def _plugin_skills(setup: Setup) -> Iterator[str]:
    plugins = table_at(setup.user, "plugins") if setup.value(True, "features", "plugins") else {}
    for key, settings in plugins.items():
        name, _, market = key.partition("@")
        cache = f"{setup.root}/plugins/cache/{market}/{name}"
        if value_at(settings, ["enabled"]) is not False:
            yield from (f"{cache}/{version}/skills" for version in setup.files.names_in(cache)[-1:])


def _skill_files(setup: Setup, folder: str, depth: int) -> Iterator[str]:
    for name in setup.files.names_in(folder):
        if name == "SKILL.md":
            yield f"{folder}/{name}"
        elif depth and name[0] != "." and setup.files.is_folder(f"{folder}/{name}"):
            yield from _skill_files(setup, f"{folder}/{name}", depth - 1)


def _skill(setup: Setup, found: Startup, root: str, path: str, origin: str) -> Item | None:
    folder, plugin = os.path.dirname(path), memory.plugin_at(path)
    fields = frontmatter.fields(frontmatter.split(setup.text(path))[0])
    about = " ".join(frontmatter.text_of(fields, "description").split())
    name = clean(frontmatter.text_of(fields, "name") or os.path.basename(folder))
    name = f"{plugin}:{name}" if plugin else name
    # A project's own settings cannot switch one off.
    settings = [one for one in list_at(setup.user, "skills", "config") if isinstance(one, dict)]
    its = [one for one in settings if one.get("name") == name or one.get("path") == path]
    reasons = {
        "its frontmatter has no description": not about,
        "it is switched off": its and its[-1].get("enabled") is False,
        "only the user can call it": _ONLY_WHEN_TYPED.search(
            setup.text(f"{folder}/agents/openai.yaml")
        ),
    }
    if reason := next((said for said, holds in reasons.items() if holds), None):
        found.left_out.append(_omission(Kind.SKILL, path, reason, name))
        return None
    is_bare = setup.value(True, "features", "omit_skill_descriptions")
    line = f"- {name}: {'' if is_bare else f'{about} '}(file: r0{clean(path.removeprefix(root))})\n"
    form, origin = "name_only" if is_bare else None, "plugin" if plugin else origin
    return Item(Kind.SKILL, name, line, clean(path), form, origin, plugin)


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
