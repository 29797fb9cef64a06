"""The folders that Claude Code has run in, by its own records, whatever gauged has archived."""

import contextlib
import glob
import os
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from gauged.evidence.copying import Source
from gauged.harnesses.claude_code import layout, records
from gauged.harnesses.claude_code.settings import usage_counters
from gauged.parsing import json_lines
from gauged.parsing.config_files import UnreadableError, text_at
from gauged.system.projects import project_of


class _State(Struct):
    """The file also holds account data. Of it, only the keys of this map are decoded."""

    projects: dict[str, msgspec.Raw] = {}


class _Prompt(Struct):
    project: str = ""


_PROMPT = msgspec.json.Decoder(_Prompt)


def around(cwd: str | None, project: str | None) -> set[str]:
    """The folder that a session began in, its project's, and those between."""
    found = set(filter(None, (cwd, project)))
    while cwd and project and (cwd := cwd.rpartition("/")[0]).startswith(f"{project}/"):
        found.add(cwd)
    return found


def beyond(root: Path, known: Collection[str]) -> set[str]:
    """Those on this disk that are not among the known ones."""
    cwds = {*_listed(root), *_prompted(root)}
    cwds.update(_transcribed(root, {*cwds, *known}))
    here = [cwd for cwd in cwds.difference(known) if os.path.isabs(cwd) and os.path.isdir(cwd)]
    return {place for cwd in here for place in around(cwd, project_of(cwd))}.difference(known)


def _listed(root: Path) -> Iterator[str]:
    for path in usage_counters.state_files(root):
        try:
            yield from msgspec.json.decode(text_at(path).strip() or "{}", type=_State).projects
        except (msgspec.DecodeError, RecursionError) as error:
            raise UnreadableError(path, "holds no list of projects that gauged can read") from error


def _prompted(root: Path) -> Iterator[str]:
    path = root / "history.jsonl"
    if path.is_file():
        with contextlib.suppress(OSError), path.open("rb") as history:
            yield from (
                found.project for line in history if (found := json_lines.decode(_PROMPT, line))
            )


def _transcribed(root: Path, known: set[str]) -> Iterator[str]:
    """One for each folder of transcripts that no known place accounts for."""
    tree = layout.tree_of(root)
    named = {f"{layout.folder_name(place)}/" for place in known}
    for name in set(glob.glob("*/", root_dir=tree)) - named:
        paths = glob.iglob(f"{glob.escape(f'{tree}/{name}')}*.jsonl")
        cwds = (records.cwd_named_in(Source(tree, path).chunks()) for path in paths)
        if cwd := next(filter(None, cwds), None):
            yield cwd
