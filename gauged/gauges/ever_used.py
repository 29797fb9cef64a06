"""Was it ever used, by any route? In doubt the answer is yes, because advice rests on it."""

import sqlite3
from collections import Counter, defaultdict

from gauged.facts import PLUGIN, SERVER, Kind
from gauged.gauges.use import LAST_USES, Key
from gauged.harness import listings
from gauged.harness.today import RESOURCE_TOOLS


class EverUsed:
    """Over all history, in every project, mode and config folder."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._routes: dict[Key, Counter[str]] = defaultdict(Counter)
        self._by_last_part: dict[Key, Counter[str]] = defaultdict(Counter)
        for kind, recorded, route, count in db.execute(
            "SELECT kind, name, route, count(*) FROM uses GROUP BY 1, 2, 3 UNION ALL"
            " SELECT DISTINCT 'agent', type, 'invoked', 1 FROM subagents WHERE type NOT NULL"
        ):
            name = recorded.lower()
            self._routes[kind, name][route] += count
            self._by_last_part[kind, listings.last_part(name)][route] += count
            # A server's prompt is typed like a skill, under either spelling.
            owner = listings.prefix_of(name) or ""
            self._routes[PLUGIN, owner][route] += count
            self._used_server(listings.server_of(name) or listings.server_id(owner), route)
        tools = [name for kind, name, _ in db.execute(LAST_USES) if kind == Kind.TOOL]
        for server in filter(None, map(listings.server_of, tools)):
            self._used_server(server.lower(), "invoked")
        self.resources = not set(tools).isdisjoint(RESOURCE_TOOLS)
        """Some server's resources were used. Which one's is not on record."""

    def routes(self, key: Key) -> Counter[str]:
        """A plugin's skill can be called without the plugin's name, and listed without it."""
        kind, name = key[0], key[1].lower()
        if ":" not in name and kind in (Kind.SKILL, Kind.AGENT):
            return self._by_last_part.get((kind, name), Counter())
        bare = self._routes.get((kind, listings.last_part(name))) if ":" in name else None
        return self._routes.get((kind, name), Counter()) + (bare or Counter())

    def _used_server(self, server: str, route: str) -> None:
        self._routes[SERVER, server][route] += 1
        self._routes[PLUGIN, listings.plugin_of_server(server) or ""][route] += 1
