"""What Codex put into a context, taken apart into items."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from gauged.core import items
from gauged.core.steps import Item, Kind
from gauged.harnesses.codex import instructions, memory
from gauged.harnesses.codex.layout import MEMORIES
from gauged.harnesses.codex.tools import full_name
from gauged.parsing.config_files import value_at
from gauged.system.paths import absolute

BUILT_IN_AGENTS = ("default", "explorer", "worker", "awaiter")
SUMMARY_BEGINS = "========= MEMORY_SUMMARY BEGINS =========\n"

_TAG = re.compile(r"<([a-z][a-z_ -]{2,40})[> ]")
_FROM_CODEX = re.compile(
    r"# AGENTS\.md instructions(?: for [^\n]+)?\n\n<INSTRUCTIONS>"
    r"|<(environment_context|user_instructions|skill|turn_aborted|subagent_notification|hook_prompt"
    r"|user_action|goal_context|codex_internal_context|recommended_plugins)[> ]"
)
_SKILL = re.compile(r"^- (\S[^\n]*?): ((?:(?!\n- )[^\0])*?)\(\w[\w ]*: ([^\n]+)\)$", re.MULTILINE)
_SKILL_ROOT = re.compile(r"^- `(r\d+)` = `(.+)`$", re.MULTILINE)
_SKILL_BODY = re.compile(r"<skill>\n<name>(.+)</name>\n<path>(.+)</path>\n((?s:.*))\n</skill>\s*")
_SERVER = re.compile(r"^- mcp__(\w+)\b.*\n?", re.MULTILINE)
_SUMMARY = re.compile(rf"{SUMMARY_BEGINS}(.*)\n=+ MEMORY_SUMMARY ENDS", re.DOTALL)
_SUMMARY_PATH = re.compile(rf"^- (.+[/\\]{re.escape(memory.SUMMARY)})", re.MULTILINE)
_ROLE = re.compile(r"^([^\n:]+): \{\n.*?\n\}$", re.MULTILINE | re.DOTALL)
_NESTED_TOOL = re.compile(r"^(?=### `\w+`)", re.MULTILINE)


def is_from_codex(text: str, label: str | None) -> bool:
    """Of a part of a message with the user's role."""
    if label and label != "unknown" and not text.startswith("<user_shell_command>"):
        return not label.startswith("user")
    return bool(_FROM_CODEX.match(text))


def items_in(text: str, label: str | None, site: instructions.Site) -> list[Item]:
    """Older versions label nothing, so a part is known by how it begins."""
    tag = found[1] if (found := _TAG.match(text)) else None
    if label == "model.base_instructions":
        return [system_prompt(text)]
    if (label or "").startswith("hooks.") or tag == "hook_prompt":
        return [Item(Kind.HOOK, "hook", text)]
    if text.startswith("# AGENTS.md") and (files := instructions.items_in(text, site)):
        return files
    if body := tag == "skill" and _SKILL_BODY.fullmatch(text):
        return [Item(Kind.SKILL_BODY, body[1], body[3], absolute(body[2], None))]
    if skills := tag == "skills_instructions" and _skills(text, site.root):
        return skills
    if servers := tag == "tools" and list(_SERVER.finditer(text)):
        listed = [items.server_item(server[1].rstrip("_"), server[0]) for server in servers]
        return [*listed, Item(Kind.FRAMING, "tools", _SERVER.sub("", text))]
    if summary := text.startswith("## Memory") and _SUMMARY.search(text):
        return _memory(text, summary, site.root)
    name = tag or (label or "").partition(".")[2] or "developer instructions"
    return [Item(Kind.REMINDER, name.replace(" ", "_"), text)]


def system_prompt(text: str) -> Item:
    return Item(Kind.SYSTEM_PROMPT, "system prompt", text, origin="built-in")


def _skills(text: str, root: str | None) -> list[Item]:
    start, roots = text.find("### Available skills"), dict(_SKILL_ROOT.findall(text))
    entries = []
    for found in _SKILL.finditer(text, start) if start >= 0 else ():
        alias, _, rest = found[3].partition("/")
        entries.append((found, absolute(f"{roots.get(alias, alias)}/{rest}", None)))
    bundled = (path.partition("/skills/.system/") for _, path in entries)
    root = next((above for above, is_bundled, _ in bundled if is_bundled), root)
    skills, framing = [], text
    for found, path in entries:
        framing = framing.replace(f"{found[0]}\n", "", 1)
        form, owner = None if found[2].strip() else "name_only", items.prefix_of(found[1])
        origin = "plugin" if owner else origin_of_skill(path, root or "")
        skills.append(Item(Kind.SKILL, found[1], f"{found[0]}\n", path, form, origin, owner))
    return [*skills, Item(Kind.FRAMING, "skills", framing)] if skills else []


def origin_of_skill(path: str, root: str) -> str:
    if "/skills/.system/" in path:
        return "built-in"
    is_users = path.startswith((f"{root}/", f"{posixpath.dirname(root)}/.agents/"))
    return "user" if is_users else "project"


def _memory(text: str, summary: re.Match[str], root: str | None) -> list[Item]:
    named = _SUMMARY_PATH.search(text)
    path = f"{root}/{MEMORIES}/{memory.SUMMARY}" if root else named and absolute(named[1], None)
    form = "cut" if memory.CUT_MARK.search(summary[1]) else None
    guide = text[: summary.start(1)] + text[summary.end(1) :]
    index = Item(Kind.MEMORY_INDEX, memory.SUMMARY, summary[1], path, form)
    return [index, Item(Kind.FRAMING, "memory", guide)]


def tools_in(schemas: list[dict[str, Any]], namespace: str | None = None) -> Iterator[Item]:
    for schema in schemas:
        name, inner = str(schema.get("name") or schema.get("type")), schema.get("tools")
        if isinstance(inner, list):
            yield from tools_in([one for one in inner if isinstance(one, dict)], name)
        elif name == "exec":
            # The model calls the tools that this one describes, by way of a script.
            about, *nested = _NESTED_TOOL.split(str(schema.get("description")))
            yield from (items.tool_item(text.split("`")[1], text) for text in nested)
            yield Item(Kind.REMINDER, "code mode", _json({**schema, "description": ""}) + about)
        else:
            text, roles = _json(schema), list(_roles_in(schema))
            for role in roles:
                text = text.replace(_json(role.text)[1:-1], "", 1)
            yield from (items.tool_item(full_name(namespace, name), text), *roles)


def _roles_in(schema: dict[str, Any]) -> Iterator[Item]:
    about = value_at(schema, ["parameters", "properties", "agent_type", "description"])
    for found in _ROLE.finditer(str(about).partition("Available roles:\n")[2]):
        origin = "built-in" if found[1] in BUILT_IN_AGENTS else None
        yield Item(Kind.AGENT, found[1], found[0], origin=origin)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
