"""Where Claude Code looks for instructions, skills and agents, in the order in which it looks."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from gauged.core.text import clean
from gauged.harnesses.claude_code.settings import layers
from gauged.parsing.config_files import Settings, list_at
from gauged.system.files import Files

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_GLOB_PART = re.compile(r"\*\*/?|\{[^{}]*\}|\[[\w-]+\]|.", re.DOTALL)


def ancestors(cwd: str) -> list[str]:
    """From the outermost folder down to `cwd`."""
    found = [cwd]
    while os.path.dirname(found[0]) not in ("/", found[0]):
        found.insert(0, os.path.dirname(found[0]))
    return found


def instructions(files: Files, root: str, folders: list[str]) -> Iterator[tuple[str, str, str]]:
    """The role, scope and path of each file that may be there."""
    managed = [("managed", f, f"{f}/.claude/rules") for f in layers.MANAGED_FOLDERS]
    for scope, folder, rules in (*managed, ("user", root, f"{root}/rules")):
        yield "instruction", scope, f"{folder}/CLAUDE.md"
        yield from (("rule", scope, path) for path in files.markdown_under(rules))
    for folder in folders:
        yield "instruction", "project", f"{folder}/CLAUDE.md"
        yield "instruction", "project", f"{folder}/.claude/CLAUDE.md"
        yield from (("rule", "project", p) for p in files.markdown_under(f"{folder}/.claude/rules"))
        yield "instruction", "local", f"{folder}/CLAUDE.local.md"
        yield "agents_md", "project", f"{folder}/AGENTS.md"


def catalogs(root: str, cwd: str) -> Iterator[tuple[str, str]]:
    """The scope and path of each folder that may hold `skills`, `commands` and `agents`."""
    yield from (("managed", f"{folder}/.claude") for folder in layers.MANAGED_FOLDERS)
    yield "user", root
    for folder in reversed(ancestors(cwd)):
        yield "project", f"{folder}/.claude"
        if os.path.exists(f"{folder}/.git"):
            break


def definitions(files: Files, role: str, folder: str) -> Iterator[tuple[str, str]]:
    """The name and path of each `skill`, `command` or `agent` in a folder of those."""
    if role == "skill":
        return ((name, f"{folder}/{name}/SKILL.md") for name in files.names_in(folder))
    paths = files.markdown_under(folder)
    return ((path[len(folder) + 1 : -len(".md")].replace("/", ":"), path) for path in paths)


def merged(settings: Iterable[Settings], key: str) -> dict[str, Any]:
    maps = [layer[key] for layer in settings if isinstance(layer.get(key), dict)]
    return {clean(name): value for found in maps for name, value in found.items()}


def excludes(settings: Iterable[Settings]) -> list[str]:
    return [clean(str(one)) for layer in settings for one in list_at(layer, "claudeMdExcludes")]


def is_excluded(path: str, patterns: list[str]) -> bool:
    return any(re.fullmatch(_expression(pattern), path) for pattern in patterns)


def _expression(glob: str) -> str:
    def translated(found: re.Match[str]) -> str:
        part = found[0]
        if part[0] == "{" and part[1:]:
            return f"(?:{'|'.join(map(_expression, part[1:-1].split(',')))})"
        if part[0] == "[" and part[1:]:
            ranges = re.findall(r"(.)(?:-(.))?", part[1:-1])
            return f"[{''.join(f'{re.escape(a)}-{re.escape(max(a, z))}' for a, z in ranges)}]"
        return _WILDCARDS.get(part) or re.escape(part)

    return _GLOB_PART.sub(translated, glob)
