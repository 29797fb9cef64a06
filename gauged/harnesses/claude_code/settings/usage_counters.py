"""Claude Code's own counts of the uses of skills and plugins, which outlast its transcripts."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from gauged.core.steps import PLUGIN, Kind
from gauged.core.text import clean
from gauged.harnesses.protocol import as_root
from gauged.parsing.config_files import UnreadableError, text_at

_FILE = ".claude.json"


class Count(Struct, rename="camel"):
    usage_count: int
    last_used_at: float = 0


class _State(Struct, rename="camel"):
    """The file also holds account data. No other key is decoded here."""

    skill_usage: dict[str, Count] = {}
    plugin_usage: dict[str, Count] = {}


def state_files(root: Path) -> list[Path]:
    """Where a config folder's `.claude.json` can be."""
    paths = {root / _FILE}
    if root.name == ".claude":
        paths.add(root.with_name(_FILE))
    if root == as_root("~/.claude"):
        paths.add(as_root("~") / _FILE)
    return sorted(paths)


def counts(root: Path) -> Iterator[tuple[str, str, Count]]:
    """By kind and name. Installing a plugin gives it a time and a count of 0, which is no use."""
    for path in state_files(root):
        try:
            state = msgspec.json.decode(text_at(path).strip() or "{}", type=_State)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UnreadableError(path, "holds no usage counts that gauged can read") from error
        for kind, found in ((Kind.SKILL, state.skill_usage), (PLUGIN, state.plugin_usage)):
            for name, count in found.items():
                if count.usage_count > 0:
                    yield kind, clean(name.partition("@")[0] if kind == PLUGIN else name), count
