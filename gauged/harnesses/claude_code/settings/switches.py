"""The documented settings that take an item out of the boot, and setting or clearing one.

Each was measured against the real program's requests. `skillOverrides` has no effect on a
plugin's skills, so those go only with their plugin.
"""

import copy
import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gauged.core import items
from gauged.core.errors import GaugedError
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.parsing.config_files import Settings, value_at

_TYPED_ONLY = "user-invocable-only"
_DENY_RULES, _DENIED_SERVERS = ("permissions", "deny"), ("deniedMcpServers",)
# Another name in `deniedMcpServers`, or a bracket in a rule, would make the settings invalid.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]+")
_FITS_A_RULE = re.compile(r"[^()*\\\n]+")

_AGENT_RULE = re.compile(r"(?:Agent|Task)\((.+)\)")


class Switch(Struct, frozen=True, omit_defaults=True):
    """One value in a settings file. It is stored in the journal, so that it can be undone."""

    keys: tuple[str, ...]
    value: Any
    is_member: bool = False
    """`keys` name a list, and the value is added to it."""
    replaced: tuple[Any, ...] = ()
    """Once it is set: the value that was there, if any."""
    empty_depth: int = 0
    """Once it is set: how many of the keys led to an object or list that was there and empty."""

    @property
    def denies(self) -> bool:
        return self.keys in (_DENY_RULES, _DENIED_SERVERS)


def hiding_skill(name: str) -> Switch:
    return Switch(("skillOverrides", name), _TYPED_ONLY)


def denying_agent(name: str) -> Switch | None:
    return _deny(f"Agent({name})") if _FITS_A_RULE.fullmatch(name) else None


def denying_server(name: str) -> Switch | None:
    """The server does not start, so its instructions go too."""
    is_plain = _PLAIN_NAME.fullmatch(name)
    return Switch(_DENIED_SERVERS, {"serverName": name}, True) if is_plain else None


def denying_tools(server_id: str) -> Switch | None:
    return _deny(f"mcp__{server_id}") if _PLAIN_NAME.fullmatch(server_id) else None


def disabling_plugin(key: str) -> Switch:
    return Switch(("enabledPlugins", key), False)


def item_of(switch: Switch) -> tuple[str, str] | None:
    """The kind and name of what it takes away."""
    if switch.keys == _DENIED_SERVERS:
        return SERVER, items.server_id(switch.value["serverName"])
    if switch.keys == _DENY_RULES:
        agent, server = _AGENT_RULE.fullmatch(switch.value), items.server_of(switch.value)
        return (Kind.AGENT, agent[1]) if agent else (SERVER, server) if server else None
    setting, name = switch.keys
    return (PLUGIN, name.partition("@")[0]) if setting == "enabledPlugins" else (Kind.SKILL, name)


def _deny(rule: str) -> Switch:
    return Switch(_DENY_RULES, rule, True)


def is_set(settings: Settings, switch: Switch) -> bool:
    found = value_at(settings, switch.keys)
    if switch.is_member:
        return isinstance(found, list) and switch.value in found
    return bool(found == switch.value)


def with_switches(settings: Settings, switches: Iterable[Switch]) -> tuple[Settings, list[Switch]]:
    """Return the new settings, and each switch that changed them with what it replaced."""
    changed, done = copy.deepcopy(settings), []
    for switch in switches:
        if is_set(changed, switch):
            continue
        holder: Any = changed
        path = switch.keys if switch.is_member else switch.keys[:-1]
        empty_depth = 0
        for depth, key in enumerate(path, 1):
            kind = list if switch.is_member and depth == len(path) else dict
            empty_depth = depth if value_at(settings, path[:depth]) == kind() else empty_depth
            holder = holder.setdefault(key, kind())
            if not isinstance(holder, kind):
                shape = "a list" if kind is list else "an object"
                raise GaugedError(
                    f'"{".".join(path[:depth])}" in the settings is not {shape}. '
                    "Nothing was changed. Fix it and run the command again."
                )
        replaced: tuple[Any, ...] = ()
        if switch.is_member:
            holder.append(switch.value)
        else:
            replaced = (holder[switch.keys[-1]],) if switch.keys[-1] in holder else ()
            holder[switch.keys[-1]] = switch.value
        done.append(replace(switch, replaced=replaced, empty_depth=empty_depth))
    return changed, done


def without_switches(settings: Settings, switches: Iterable[Switch]) -> Settings:
    """A value that the user has changed since stays. What is left empty goes, unless it was."""
    changed = copy.deepcopy(settings)
    for switch in switches:
        if not is_set(changed, switch):
            continue
        path = switch.keys if switch.is_member else switch.keys[:-1]
        holder = value_at(changed, path)
        if switch.is_member:
            holder.remove(switch.value)
        elif switch.replaced:
            holder[switch.keys[-1]] = switch.replaced[0]
        else:
            del holder[switch.keys[-1]]
        for depth in range(len(path), switch.empty_depth, -1):
            if not value_at(changed, path[:depth]):
                del value_at(changed, path[: depth - 1])[path[depth - 1]]
    return changed


def denied_agents(settings: Settings) -> list[str]:
    rules = value_at(settings, _DENY_RULES)
    found = map(_AGENT_RULE.fullmatch, map(str, rules if isinstance(rules, list) else []))
    return [rule[1] for rule in found if rule]
