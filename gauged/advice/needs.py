"""Reasons not to hide an item: `keep` in the config, and whatever depends on it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from gauged.capture.exclude_patterns import Exclusions
from gauged.core import items
from gauged.core.findings import Finding
from gauged.core.items import Key
from gauged.core.steps import INSTRUCTION_KINDS, PLUGIN, SERVER, Kind
from gauged.harnesses.dependencies import Dependencies, History, folders_around
from gauged.index.queries import advice as queries
from gauged.index.queries.contents import Contents
from gauged.index.queries.ever_used import Names
from gauged.index.queries.starts import Start
from gauged.parsing.mentions import Text

_AS_RULE = re.compile(r"(?:agent|task|skill)\((.+)\)")
_KIND = re.compile(r"^(?:skill|agent|plugin|mcp_server):|^@agent-")
_BUILT_IN = (Kind.TOOL, Kind.SYSTEM_PROMPT)
_FROM_FILES = (*INSTRUCTION_KINDS, Kind.MEMORY)
_TOLD = (*_FROM_FILES, Kind.HOOK, Kind.MCP_INSTRUCTIONS)


class Keep:
    """The names that the user `typed` under `keep`, however spelled, and some `exact` ones."""

    def __init__(self, typed: Iterable[str], exact: Iterable[str]) -> None:
        self._exact = set(exact)
        self._meanings = {one: _meanings(one) for one in typed}
        self._all = {name for names in self._meanings.values() for name in names}

    def holds(self, key: Key) -> bool:
        return key[1] in self._exact or not self._all.isdisjoint(_spellings(key))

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


def dependencies_in(
    contents: Contents, recent: list[Start], used: set[Key], root: Path
) -> Dependencies:
    """Give a config folder's harness the history that it needs to tell what depends on an item."""
    db, stores, text = contents.db, contents.stores, contents.text
    harness = stores.trees.harness_of(root)
    tree, switches = harness.tree_of(root), harness.switches()
    assert switches, "only a harness with switches has an item to hide"
    starts = [start for start in recent if start.tree == tree]
    places = {p for folder in queries.working_folders(db, tree) for p in folders_around(*folder)}
    latest = {(start.boot.project, start.boot.mode): start for start in starts}
    bundles = sorted({bundle for start in latest.values() for bundle in start.bundles})
    at_boot = dict.fromkeys(entry for bundle in bundles for entry in contents.entries(bundle))
    later = queries.loaded_after_boot(db, tree, starts[0], _TOLD) if starts else []
    # Where the file is still there, the harness reads it as it is today.
    without_file = [entry for entry in later if not (entry.path and os.path.isfile(entry.path))]

    def place_of(path: str | None) -> str | None:
        if not path or path.startswith(f"{root}/"):
            return None
        return max((p for p in places if path.startswith(f"{p}/")), key=len, default=None)

    history = History(
        places=places,
        offered={(entry.kind, entry.name) for entry in at_boot},
        used=used,
        told=[
            Text(e.path or e.name, text(e.text), server=e.owner, place=place_of(e.path))
            for e in (*at_boot, *without_file)
            if e.text and e.kind in _TOLD
        ],
        built_in_texts=[*map(text, {e.text for e in at_boot if e.text and e.kind in _BUILT_IN})],
        loaded_files=[entry.path for entry in later if entry.path and entry.kind in _FROM_FILES],
        server_instructions=lambda name: [*map(text, queries.server_instructions(db, name))],
        is_excluded=Exclusions(stores.settings.archive.exclude).cover,
        has_forgotten=bool(stores.ledger.tombstones()),
    )
    return switches.dependencies(root, history)
