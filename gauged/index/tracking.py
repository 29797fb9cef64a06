"""The memory folders and servers that the index tracks. A change rebuilds the index."""

import re
from typing import NamedTuple

from gauged.core import items
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.memory import Alias, Subjects
from gauged.harnesses.protocol import Harness
from gauged.index import memory_links

_WRITES = re.compile(
    "add|append|create|insert|put|remember|retain|save|set|store|update|upsert|write"
)
_RETRIEVES = re.compile(r"fetch|find|get|list|look(up)?|open|query|read|recall|retrieve|search")
_WORDS = re.compile(r"[A-Z]?[a-z]+")


class Tracking(NamedTuple):
    memory_folders: tuple[str, ...]
    stores: tuple[str, ...]
    """MCP servers that hold memories, spelled as in tool names."""
    write_tools: tuple[str, ...]
    retrieval_tools: tuple[str, ...]
    memory_aliases: tuple[Alias, ...]

    def subjects(self, tree: str | None, harness: Harness | None = None) -> Subjects:
        rules = (harness or registry.default()).memory
        return Subjects(rules, tree, self.memory_folders, self.memory_aliases)

    def store_action(self, tool: str) -> str | None:
        """`write` or `retrieve`: as configured, or else by the first verb in the tool's name."""
        if not self.stores or items.server_of(tool) not in self.stores:
            return None
        name = tool.split("__", 2)[-1]
        if name in self.write_tools or name in self.retrieval_tools:
            return "write" if name in self.write_tools else "retrieve"
        for word in map(str.lower, _WORDS.findall(name)):
            if word in ("clear", "delete", "forget", "remove"):
                break
            if _WRITES.fullmatch(word) or _RETRIEVES.fullmatch(word):
                return "write" if _WRITES.fullmatch(word) else "retrieve"
        return None


def tracking_of(stores: Stores) -> Tracking:
    memory = stores.settings.memory
    return Tracking(
        tuple(stores.ledger.memory_folders()),
        tuple(map(items.server_id, memory.stores)),
        tuple(memory.write_tools),
        tuple(memory.retrieval_tools),
        memory_links.aliases(stores.ledger),
    )
