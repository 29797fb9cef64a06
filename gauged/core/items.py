"""How items are named: `mcp__SERVER__TOOL` for a tool, `PLUGIN:NAME` for part of a plugin."""

import re
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from gauged.core.steps import Bundle, Item, Kind
from gauged.core.text import key_of

Key = tuple[str, str]
"""An item's kind and name."""
_NOT_IN_TOOL_NAMES = re.compile(r"[^A-Za-z0-9_-]")


def server_of(tool: str) -> str | None:
    """The MCP server that a tool belongs to, spelled as in tool names."""
    return tool.split("__")[1] if tool.startswith("mcp__") else None


def prefix_of(name: str) -> str | None:
    """What leads a skill's or an agent's name: a plugin, a server, or a folder of commands."""
    return name.rpartition(":")[0].partition(":")[0] or None


def last_part(name: str) -> str:
    """A skill's or an agent's name without all that leads it."""
    return name.rpartition(":")[2]


def plugins_of_server(server: str, known: Iterable[str]) -> list[str]:
    """The plugins that a name such as `plugin_my_kit_api` fits, the longest first."""
    parts = server.split("_")
    if len(parts) < 3 or parts[0] != "plugin":
        return []
    fitting = [name for name in known if server.startswith(f"plugin_{server_id(name)}_")]
    return sorted(fitting, key=lambda name: (-len(name), name)) or [parts[1]]


def plugin_in_server_name(name: str) -> str | None:
    """A server's instructions give its name unchanged, as `plugin:my_kit:api`."""
    parts = name.split(":")
    return parts[1] if len(parts) > 2 and parts[0] == "plugin" else None


def server_id(name: str) -> str:
    return _NOT_IN_TOOL_NAMES.sub("_", name)


def tool_item(name: str, text: str, form: str | None = None) -> Item:
    if server := server_of(name):
        return Item(Kind.MCP_TOOL, name, text, form=form, owner=server)
    return Item(Kind.TOOL, name, text, form=form, origin="built-in")


def server_item(name: str, instructions: str) -> Item:
    return Item(Kind.MCP_INSTRUCTIONS, name, instructions, owner=server_id(name))


def bundle_of(items: Iterable[Item]) -> Bundle:
    members = tuple(items)
    key = key_of(msgspec.json.encode(members).decode())
    return Bundle(key, members, sum(len(item.text) for item in members))


def as_agent_index(index: Item) -> Item:
    """It is named with its store, which tells it from the index of the session."""
    return replace(index, name="/".join((index.path or "").split("/")[-2:]))


def is_agent_index(kind: str, name: str) -> bool:
    return kind == Kind.MEMORY_INDEX and "/" in name
