"""Gathering from the index what a harness needs in order to tell what depends on an item."""

import os
from collections.abc import Sequence
from pathlib import Path

from gauged.capture.exclude_patterns import Exclusions
from gauged.core.items import Key
from gauged.core.steps import INSTRUCTION_KINDS, Kind
from gauged.harnesses.dependencies import History, folders_around
from gauged.index.queries import advice as queries
from gauged.index.queries.contents import Contents
from gauged.index.queries.starts import Start
from gauged.parsing.mentions import Text

_BUILT_IN = (Kind.TOOL, Kind.SYSTEM_PROMPT)
_FROM_FILES = (*INSTRUCTION_KINDS, Kind.MEMORY)
_TOLD = (*_FROM_FILES, Kind.HOOK, Kind.MCP_INSTRUCTIONS)


def history_of(contents: Contents, root: Path, recent: Sequence[Start], used: set[Key]) -> History:
    db, stores, text = contents.db, contents.stores, contents.text
    tree = stores.trees.harness_of(root).tree_of(root)
    starts = [start for start in recent if start.tree == tree]
    places = {p for folder in queries.working_folders(db, tree) for p in folders_around(*folder)}
    latest = {(start.boot.project, start.boot.mode): start for start in starts}
    bundles = sorted({bundle for start in latest.values() for bundle in start.bundles})
    at_boot = dict.fromkeys(entry for bundle in bundles for entry in contents.entries(bundle))
    later = (
        queries.loaded_after_boot(db, tree, starts[0].boot.session_name, _TOLD) if starts else []
    )
    # Where the file is still there, the harness reads it as it is today.
    without_file = [entry for entry in later if not (entry.path and os.path.isfile(entry.path))]

    def place_of(path: str | None) -> str | None:
        if not path or path.startswith(f"{root}/"):
            return None
        return max((p for p in places if path.startswith(f"{p}/")), key=len, default=None)

    return History(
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
