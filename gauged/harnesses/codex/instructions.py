"""AGENTS.md: which files load, and which of them a recorded text was made of."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from gauged.core.steps import Item, Kind
from gauged.core.text import clean, key_of
from gauged.harnesses.codex.layout import INSTRUCTION_NAMES
from gauged.harnesses.codex.setup import Setup
from gauged.harnesses.reader import DiskFacts
from gauged.system import paths
from gauged.system.files import Files

MAX_BYTES = 32_768
OPENING, CLOSING = "# AGENTS.md instructions{}\n\n<INSTRUCTIONS>\n", "\n</INSTRUCTIONS>"
AFTER_HOME, BETWEEN = "\n\n--- project-doc ---\n\n", "\n\n"
JOINED = "joined"
"""The form of a text that may come from any of the files from the project's top down."""

_USUAL = INSTRUCTION_NAMES[-1]
_RECORDED = re.compile(
    r"# AGENTS\.md instructions(?: for ([^\n]+))?\n\n<INSTRUCTIONS>\n"
    r"(?:These AGENTS\.md instructions replace [^\n]*\n\n)?(.*)\n</INSTRUCTIONS>\s*",
    re.DOTALL,
)
_WITHDRAWN = "The previously provided AGENTS.md instructions no longer apply."
# What joins the files is outside the limit, and a character that is cut through grows.
_SLACK_BYTES = 16


class File(NamedTuple):
    path: str
    sent: str
    whole: str


class Site(NamedTuple):
    """What is known of where a thread ran, besides what its messages say."""

    root: str | None
    facts: DiskFacts
    repository: str | None = None
    """Its name, or empty if that is not on record. None outside a repository."""


def of_home(setup: Setup) -> File | None:
    for path in (f"{setup.root}/{name}" for name in INSTRUCTION_NAMES if not setup.is_shared):
        if text := (setup.files.read(path) or b"").decode(errors="replace").strip():
            return File(path, text, text)
    return None


def names_of(setup: Setup) -> list[str]:
    more: list[object] = setup.value([], "project_doc_fallback_filenames")
    return [*INSTRUCTION_NAMES, *(name for name in more if isinstance(name, str))]


def of_project(setup: Setup) -> Iterator[File]:
    """One for each folder. They share a limit, so the deepest is cut first."""
    left = setup.value(MAX_BYTES, "project_doc_max_bytes")
    for folder in setup.folders:
        path = next(filter(setup.files.is_file, (f"{folder}/{n}" for n in names_of(setup))), None)
        if path and (data := setup.files.read(path) or b"").strip():
            sent, whole = (one.decode(errors="replace") for one in (data[: max(0, left)], data))
            yield File(path, sent, whole)
            left -= len(data)


def item_of(path: str, text: str, origin: str, form: str | None = None) -> Item:
    return Item(Kind.INSTRUCTION, clean(os.path.basename(path)), text, clean(path), form, origin)


def items_in(recorded: str, site: Site) -> list[Item] | None:
    """Codex joins the files without their names. None if this is no such text."""
    if not (found := _RECORDED.fullmatch(recorded)) or found[2] == _WITHDRAWN:
        return None
    folder, text = found[1] and paths.absolute(found[1], None), found[2]
    home, parted, project = text.partition(AFTER_HOME)
    if folder and not parted:
        home, project = "", text
    root, items = site.root or "~/.codex", []
    if home:
        name = site.facts.of(key_of("home", home), lambda: _name_at_home(root, home)) or _USUAL
        items.append(item_of(f"{root}/{name}", home, "user"))
    files = list(_project_items(root, folder, project, site)) if folder and project else []
    framing = recorded[: found.start(2)] + parted + BETWEEN * len(files[1:]) + CLOSING
    return [*items, *files, Item(Kind.FRAMING, "instructions", framing)]


def _name_at_home(root: str, text: str) -> str | None:
    """If it is not the usual one."""
    file = of_home(Setup(root, "/", Files()))
    is_other = file and file.sent == text and not file.path.endswith(f"/{_USUAL}")
    return os.path.basename(file.path) if file and is_other else None


_Piece = tuple[int, str, int, bool]
"""How many folders up a file lies, its name, how many characters it gave, and whether it is cut."""


def _project_items(root: str, folder: str, text: str, site: Site) -> Iterator[Item]:
    is_full = 0 <= len(text.encode()) - MAX_BYTES <= _SLACK_BYTES
    pieces = site.facts.of(key_of(folder, text), lambda: _pieces_on_disk(root, folder, text))
    if not pieces:
        top = _top_of(folder, site.repository)
        form = "cut" if is_full else None if top == folder else JOINED
        yield item_of(f"{top or folder}/{_USUAL}", text, "project", form)
    rest = text
    for up, name, chars, is_cut in pieces or ():
        path = os.path.normpath(f"{folder}{'/..' * up}/{name}") if up >= 0 else f"{root}/{name}"
        own, rest = rest[:chars], rest[chars + len(BETWEEN) :]
        form = "cut" if is_cut or (is_full and not rest) else None
        yield item_of(path, own, "project" if up >= 0 else "user", form)


def _top_of(folder: str, repository: str | None) -> str | None:
    """Where the files begin, as far as a folder is named after the repository."""
    above = (one for one in (PurePosixPath(folder), *PurePosixPath(folder).parents) if one.name)
    named = (str(one) for one in above if one.name.casefold() == (repository or "").casefold())
    return folder if repository is None else next(named, None)


def _pieces_on_disk(root: str, folder: str, text: str) -> list[_Piece] | None:
    """If today's files give this text, but for one that has been edited."""
    if not (paths.is_local(folder) and os.path.isdir(folder)):
        return None
    setup = Setup(root, folder, Files())
    if (home := of_home(setup)) and home.sent == text:
        return [(-1, os.path.basename(home.path), len(text), False)]

    whole, size = text, len(text.encode())
    sizes = (size - len(BETWEEN) * joints for joints in range(len(setup.folders)))
    is_round = any(one % 1000 == 0 or one % 1024 == 0 for one in sizes)

    def piece(file: File, chars: int) -> _Piece:
        up = setup.folders[::-1].index(os.path.dirname(file.path) or "/")
        is_cut = chars == len(file.sent) and file.sent != file.whole
        # The limit may have been another then. A round size and a text that only begins it say so.
        is_cut |= is_round and chars < len(file.whole) and whole.endswith(file.whole[:chars])
        return up, os.path.basename(file.path), chars, is_cut

    files, first, last = [file for file in of_project(setup) if file.sent], [], list[_Piece]()
    while files and text and f"{text}{BETWEEN}".startswith(f"{files[0].sent}{BETWEEN}"):
        first.append(piece(files[0], len(files[0].sent)))
        text = text[len(files.pop(0).sent) + len(BETWEEN) :]
    while files and text and f"{BETWEEN}{text}".endswith(f"{BETWEEN}{files[-1].sent}"):
        last.insert(0, piece(files[-1], len(files[-1].sent)))
        text = text[: -len(files.pop().sent) - len(BETWEEN)]
    if not text:
        return first + last
    lines = set(filter(str.strip, text.split("\n")))
    edited = [file for file in files if not lines.isdisjoint(file.whole.split("\n"))]
    edited = files if len(setup.folders) == 1 else edited
    return [*first, piece(edited[0], len(text)), *last] if len(edited) == 1 else None
