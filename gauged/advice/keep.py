"""Which items does `keep` in the config protect? A name counts however a user might spell it."""

import re
from collections.abc import Iterable

from gauged.core import items
from gauged.core.findings import Finding
from gauged.core.items import Key
from gauged.core.steps import PLUGIN, SERVER
from gauged.index.queries.ever_used import Names

_AS_RULE = re.compile(r"(?:agent|task|skill)\((.+)\)")
_KIND = re.compile(r"^(?:skill|agent|plugin|mcp_server):|^@agent-")


class Keep:
    def __init__(self, typed: Iterable[str]) -> None:
        self._meanings = {one: _meanings(one) for one in typed}
        self._all = {name for names in self._meanings.values() for name in names}

    def holds(self, key: Key) -> bool:
        return not self._all.isdisjoint(_spellings(key))

    def findings(self, names: Names) -> list[Finding]:
        known = {spelling for key in names.listed() for spelling in _spellings(key)}
        idle = [typed for typed, meant in self._meanings.items() if known.isdisjoint(meant)]
        message = "An entry of `keep` in the config matches nothing that a session was offered."
        return [Finding("keep_matches_nothing", message, None, idle)] if idle else []


def _meanings(typed: str) -> set[str]:
    """It may be typed as a command, a mention, a rule, a tool, a plugin's key or `KIND:NAME`."""
    name = typed.strip().casefold()
    bare = rule[1] if (rule := _AS_RULE.fullmatch(name)) else _KIND.sub("", name).lstrip("/@")
    meant = (name, bare, bare.partition("@")[0], items.server_of(bare))
    return {_plain(one) for one in meant if one}


def _spellings(key: Key) -> set[str]:
    """A plugin's skill or agent answers to its short name too."""
    kind, name = key[0], key[1].casefold()
    spelled = (name,) if kind in (SERVER, PLUGIN) else (name, items.last_part(name))
    return set(map(_plain, spelled))


def _plain(name: str) -> str:
    """Tool names spell the server `My.Tracker` as `My_Tracker`."""
    return re.sub(r"[^\w-]", "_", name)
