"""The skills that a new session would have listed, by the rules of Codex 0.177."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from gauged.core.items import last_part
from gauged.core.steps import Item, Kind
from gauged.core.text import clean
from gauged.harnesses.codex import memory
from gauged.harnesses.codex.setup import Setup
from gauged.harnesses.startup import Omission, Sent, Startup
from gauged.parsing import frontmatter
from gauged.parsing.config_files import list_at, object_in, table_at, value_at

_SKILL_DEPTH, _NAME_CHARS = 6, 64
_ONLY_WHEN_TYPED = re.compile(r"^\s+allow_implicit_invocation:\s*false\b", re.MULTILINE)
# What Codex says before the list is its own, so only the length is kept here.
_SKILLS_INTRODUCTION = "word " * 68


def load(setup: Setup, found: Startup) -> None:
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
        versions = setup.files.names_in(cache)
        if versions and value_at(settings, ["enabled"]) is not False:
            folder = f"{cache}/{max(versions, key=_as_numbers)}"
            named = object_in(setup.text(f"{folder}/.codex-plugin/plugin.json")).get("skills")
            yield os.path.normpath(f"{folder}/{named if isinstance(named, str) else 'skills'}")


def _as_numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d{1,18}", version)))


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
    its = [
        one
        for one in settings
        if one.get("name") == name or os.path.expanduser(str(one.get("path"))) == path
    ]
    reasons = {
        "its frontmatter has no description": not about,
        "it begins with a byte order mark": (setup.files.read(path) or b"").startswith(BOM_UTF8),
        f"its name is over {_NAME_CHARS} characters long": len(last_part(name)) > _NAME_CHARS,
        "its file is a link": setup.files.real(path) != f"{setup.files.real(folder)}/SKILL.md",
        "it is switched off": its and its[-1].get("enabled") is False,
        "only the user can call it": _ONLY_WHEN_TYPED.search(
            setup.text(f"{folder}/agents/openai.yaml")
        ),
    }
    if reason := next((said for said, holds in reasons.items() if holds), None):
        found.left_out.append(Omission(Kind.SKILL, name, clean(path), reason))
        return None
    is_bare = setup.value(True, "features", "omit_skill_descriptions")
    line = f"- {name}: {'' if is_bare else f'{about} '}(file: r0{clean(path.removeprefix(root))})\n"
    form, origin = "name_only" if is_bare else None, "plugin" if plugin else origin
    return Item(Kind.SKILL, name, line, clean(path), form, origin, plugin)
