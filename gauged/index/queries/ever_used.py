"""Which item does a recorded name stand for, and was it ever used? Every command asks here."""

import functools
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gauged.core import clock, items
from gauged.core.items import Key
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.evidence.trees import Trees
from gauged.harnesses.switches import Switches
from gauged.parsing.config_files import UnreadableError

RECORDED, COUNTED, AMBIGUOUS = "recorded", "counted", "ambiguous"

# Steps from name to name along the index, where a GROUP BY would read all of history.
_LAST_USES = """
WITH RECURSIVE used(kind, name) AS (
    SELECT column1, '' FROM (VALUES ('skill'), ('agent'), ('tool'))
    UNION ALL
    SELECT kind, (SELECT min(name) FROM last_uses l WHERE l.kind = used.kind AND l.name > used.name)
    FROM used WHERE name NOT NULL
)
SELECT kind, name,
       (SELECT max(at_ms) FROM last_uses l WHERE l.kind = used.kind AND l.name = used.name)
FROM used WHERE name != ''"""
_LISTED = """
SELECT DISTINCT kind, iif(kind = 'mcp_tool', owner, name), origin, owner FROM items
WHERE kind IN ('skill', 'agent', 'mcp_tool', 'mcp_instructions')"""


class Meaning(NamedTuple):
    sure: list[Key]
    """What the use counts for: an item, and the server and plugin that it is a part of."""
    possible: list[Key]
    """If the name fits several items: each of those, with its server and plugin."""


class Names:
    """Claude Code takes a name in any letter case, and a plugin's skill without its prefix."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._alike: dict[Key, set[str]] = defaultdict(set)
        self._plugin_of: dict[Key, str | None] = {}
        self._servers: dict[str, str] = {}
        self._listed_in = functools.cache(self._listing)
        self._meanings = functools.cache(self._resolve)
        plugins = set()
        for kind, name, origin, owner in db.execute(_LISTED):
            if kind in (Kind.SKILL, Kind.AGENT):
                self._alike[kind, items.last_part(name).casefold()].add(name)
                plugins.add(items.prefix_of(name))
                if origin:
                    self._plugin_of[kind, name] = self._plugin_of.get((kind, name)) or owner
            else:
                self._servers[(owner or "").casefold()] = owner
                if plugin := items.plugin_in_server_name(name):
                    self._plugin_of[SERVER, owner] = plugin
        self._plugins = set(filter(None, (*plugins, *self._plugin_of.values())))

    def plugin_of(self, key: Key) -> str | None:
        """With no snapshot to say otherwise, the prefix of a name is taken for a plugin."""
        if key in self._plugin_of:
            return self._plugin_of[key]
        if key[0] == SERVER:
            return next(iter(items.plugins_of_server(key[1], self._plugins)), None)
        return items.prefix_of(key[1]) if key[0] in (Kind.SKILL, Kind.AGENT) else None

    def with_owners(self, key: Key) -> list[Key]:
        """The item, and the server and plugin that it is a part of."""
        kind, name = key
        server = items.server_of(name) if kind in (Kind.MCP_TOOL, Kind.SKILL) else None
        if kind == Kind.SKILL and not server and key not in self._plugin_of:
            # A server's prompt is typed like a skill.
            lead = items.server_id(name.rpartition(":")[0]).casefold()
            server = self._servers.get(lead) if items.prefix_of(name) else None
        keys = [key, *self.with_owners((SERVER, server))] if server else [key]
        plugin = self.plugin_of(key)
        is_prompt = server and (plugin == "plugin" or not self.is_listed(key))
        return list(dict.fromkeys([*keys, (PLUGIN, plugin)])) if plugin and not is_prompt else keys

    def listed(self) -> list[Key]:
        """Every skill, agent, server and plugin that a session was ever offered."""
        named = [(kind, name) for (kind, _), names in self._alike.items() for name in names]
        servers = [(SERVER, server) for server in self._servers.values() if server]
        return [*named, *servers, *((PLUGIN, plugin) for plugin in self._plugins)]

    def parts_of(self, key: Key) -> list[Key]:
        """A plugin's skills, agents and servers. Nothing else has parts."""
        listed = self.listed() if key[0] == PLUGIN else []
        return sorted(one for one in listed if self.plugin_of(one) == key[1])

    def is_listed(self, key: Key) -> bool:
        return key[1] in self._similar(*key)

    def depends_on_session(self, kind: str, name: str) -> bool:
        return len(self._similar(kind, name)) > 1

    def meaning(self, kind: str, name: str, session: int | None = None) -> Meaning:
        """A name that fits several items is settled by what its session was offered, if it can."""
        return self._meanings(kind, name, session if self.depends_on_session(kind, name) else None)

    def _resolve(self, kind: str, name: str, session: int | None) -> Meaning:
        if kind == Kind.TOOL:
            keys = self.with_owners((items.tool_item(name, "").kind, name))
            server = items.server_of(name) or ""
            is_settled = (SERVER, server) in self._plugin_of
            fitting = [] if is_settled else items.plugins_of_server(server, self._plugins)
            return Meaning(keys, [(PLUGIN, plugin) for plugin in fitting[1:]])
        similar = self._similar(kind, name)
        fitting = _best_fits(name, similar)
        if session is not None:
            here = _best_fits(name, similar & self._listed_in(session))
            # A skill that has left the listing can still be typed by its own name.
            fitting = sorted({*here, *{name} & similar}) if here else fitting
        if len(fitting) == 1:
            return Meaning(self.with_owners((kind, fitting[0])), [])
        # Old versions list a plugin's skill without the prefix that it is called by.
        fitting = fitting or [one for one in similar if ":" not in one]
        possible = [key for one in fitting for key in self.with_owners((kind, one))]
        return Meaning(self.with_owners((kind, name)), possible)

    def _similar(self, kind: str, name: str) -> set[str]:
        return self._alike.get((kind, items.last_part(name).casefold()), set())

    def _listing(self, session: int) -> set[str]:
        query = (
            "SELECT name FROM items WHERE kind IN ('skill', 'agent')"
            " AND bundle IN (SELECT bundle FROM loads WHERE session = ?)"
        )
        return {name for (name,) in self._db.execute(query, (session,))}


def _best_fits(name: str, listed: Iterable[str]) -> list[str]:
    folded = name.casefold()
    return (
        [one for one in listed if one == name]
        or sorted(one for one in listed if one.casefold() == folded)
        or sorted(one for one in listed if one.casefold().endswith(f":{folded}"))
    )


class EverUsed:
    """Over all history, in every project, mode and config folder."""

    def __init__(self, db: sqlite3.Connection, trees: Trees) -> None:
        self._db = db
        self.names = Names(db)
        self.last_ms: dict[Key, int] = {}
        """The last use, or possible use, of each item. 0 if the time is unknown."""
        self.evidence: dict[Key, str] = {}
        """The best there is: `recorded`, `counted` by Claude Code alone, or `ambiguous`."""
        self.counted: Counter[Key] = Counter()
        """What Claude Code's own counters say."""
        self.unreadable: list[str] = []
        doubts: list[tuple[Key, int]] = []
        for kind, name, at_ms in db.execute(_LAST_USES).fetchall():
            uses = [(None, at_ms)]
            if self.names.depends_on_session(kind, name):
                query = "SELECT session, at_ms FROM last_uses WHERE kind = ? AND name = ?"
                uses = db.execute(query, (kind, name)).fetchall()
            for session, last_ms in uses:
                meaning = self.names.meaning(kind, name, session)
                doubts += [(key, last_ms or 0) for key in meaning.possible]
                for key in meaning.sure:
                    self._note(key, last_ms or 0, RECORDED)
        for (tree,) in db.execute("SELECT DISTINCT tree FROM sessions WHERE tree NOT NULL"):
            root = trees.root_of(tree)
            if switches := trees.harness_of(root).switches():
                self._read_counters(switches, root)
        for key, at_ms in doubts:
            if self.evidence.get(key, AMBIGUOUS) == AMBIGUOUS:
                self._note(key, at_ms, AMBIGUOUS)

    def times_only_typed(self, key: Key) -> int:
        """0 unless every use that there is or may have been was a typed command."""
        routes = self._routes.get(key, Counter())
        is_all_seen = self.counted[key] <= routes.total()
        return routes["typed"] if set(routes) == {"typed"} and is_all_seen else 0

    def was_run_by_model(self, key: Key) -> bool:
        """The skill has a sure use on record that was no typed command."""
        return bool(self._routes.get(key, Counter()).keys() - {"typed", AMBIGUOUS})

    @functools.cached_property
    def _routes(self) -> dict[Key, Counter[str]]:
        routes: dict[Key, Counter[str]] = defaultdict(Counter)
        for name, session, route, count in self._db.execute(
            "SELECT name, session, route, count(*) FROM uses WHERE kind = 'skill' GROUP BY 1, 2, 3"
        ):
            meaning = self.names.meaning(Kind.SKILL, name, session)
            for key in meaning.sure:
                routes[key][route] += count
            for key in set(meaning.possible) - set(meaning.sure):
                routes[key][AMBIGUOUS] += count
        return routes

    def _read_counters(self, switches: Switches, root: Path) -> None:
        try:
            for kind, name, uses, last_used_ms in switches.counts(root):
                # The counters hold whole names, so one that was never listed stands for no other.
                keys = self.names.meaning(kind, name).sure
                if keys[0][1].casefold() != name.casefold():
                    keys = self.names.with_owners((kind, name))
                self.counted[keys[0]] += uses
                at_ms = int(last_used_ms) if 0 < last_used_ms <= clock.now_ms() else 0
                for key in keys:
                    if self.evidence.get(key) != RECORDED:
                        self._note(key, at_ms, COUNTED)
        except UnreadableError as error:
            self.unreadable.append(str(error))

    def _note(self, key: Key, at_ms: int, evidence: str) -> None:
        self.evidence[key] = evidence
        self.last_ms[key] = max(at_ms, self.last_ms.get(key, 0))
