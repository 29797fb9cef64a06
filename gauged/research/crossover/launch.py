"""Which overlay a launch gets. It runs before every `claude`, so it opens no database.

The folder `experiment/` in the data folder is made from the journal, and can be made again.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple

from gauged.core.text import decode, key_of
from gauged.harnesses.claude_code import overlay as overlays
from gauged.harnesses.claude_code.overlay import Overlay
from gauged.system.disk import write_if_different
from gauged.system.home import Home
from gauged.system.projects import project_of


class Timetable(NamedTuple):
    begins_ms: int
    ends_ms: list[int]
    """When each epoch ends. An epoch is one day of the experiment."""
    files: list[str]
    """The name of each epoch's overlay."""
    project: str | None
    index_file: str | None
    known_lines: list[int]


def timetable_of(home: Home) -> Path:
    return home.experiment / "timetable.json"


def current_overlay(home: Home, now_ms: int) -> Path | None:
    """The overlay for a session started here and now. None if no experiment covers it."""
    try:
        timetable = Timetable(**json.loads(timetable_of(home).read_bytes()))
    except FileNotFoundError:
        return None
    if not timetable.begins_ms <= now_ms < timetable.ends_ms[-1]:
        return None
    if timetable.project and project_of(os.getcwd()) != timetable.project:
        return None
    epoch = sum(end_ms <= now_ms for end_ms in timetable.ends_ms)
    path = home.experiment / timetable.files[epoch]
    overlay = json.loads(path.read_bytes())
    if _name_of(overlay) != path.name:
        raise ValueError(f"{path} was changed")
    wording = overlays.index_of(overlay)
    if wording and timetable.index_file:
        # Memories go on being written during an experiment, and every wording must list them.
        lines, known = index_text(timetable.index_file).split("\n"), set(timetable.known_lines)
        added = [line for line in lines if line.strip() and line_key(line) not in known]
        whole = overlays.index("\n".join([wording, *added]))
        return write_overlay(home, overlays.merged(overlay, whole))
    return path


def write_overlay(home: Home, overlay: Overlay) -> Path:
    """The file is named by its content, so an open session's overlay never changes."""
    path = home.experiment / _name_of(overlay)
    write_json(path, overlay)
    return path


def write_json(path: Path, document: object) -> None:
    write_if_different(path, json.dumps(document, indent=2).encode() + b"\n")


def index_text(index_file: str) -> str:
    try:
        return decode(Path(index_file).read_bytes())
    except FileNotFoundError:
        return ""


def line_key(line: str) -> int:
    return key_of(line.strip())


def _name_of(overlay: Overlay) -> str:
    return f"{key_of(json.dumps(overlay)):016x}.json"
