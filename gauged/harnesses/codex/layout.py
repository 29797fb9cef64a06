"""Where Codex keeps things, and what a rollout's name and first lines say of it."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from gauged.core.steps import MAIN
from gauged.harnesses.codex import records
from gauged.harnesses.memory import is_memory
from gauged.harnesses.protocol import Base, FileInfo, Role
from gauged.harnesses.reader import Notes
from gauged.parsing import json_lines

SESSIONS, ARCHIVED, MEMORIES = "sessions", "archived_sessions", "memories"
INSTRUCTION_NAMES = ("AGENTS.override.md", "AGENTS.md")
"""Of these, a folder's first loads."""

_ROLLOUT = re.compile(
    r"/rollout-(?:\d{4}-\d\d-\d\dT[\d-]{8}-)?([^/_]+)(?:_([^/]+))?\.jsonl(?:\.zst)?$"
)
_ENCRYPTED = re.compile(rb'"encrypted_content": ?"([^"]+)"')
# What the agent that writes the memories is told, which no session is.
_NO_MEMORY = re.compile(r"/phase2_workspace_diff\.md$|/extensions/[^/]+/instructions\.md$")
_LISTS_OF_PROMPTS = ("history.jsonl", "session_index.jsonl")
_DATABASES = ("state", "thread_history", "memories", "logs")


def is_root(folder: Path) -> bool:
    patterns = (
        f"{SESSIONS}/**/rollout-*",
        f"{ARCHIVED}/rollout-*",
        f"{MEMORIES}/memory_summary.md",
    )
    return any(any(glob.iglob(one, root_dir=folder, recursive=True)) for one in patterns)


def classify(tree: str, path: str) -> FileInfo:
    if tree.endswith(f"/{MEMORIES}"):
        is_kept = is_memory(path.removeprefix(tree)) and not _NO_MEMORY.search(path)
        return FileInfo(Role.MEMORY if is_kept else Role.IGNORED)
    named = _ROLLOUT.search(path)
    return FileInfo(Role.TRANSCRIPT, named[1], None) if named else FileInfo(Role.IGNORED)


def identify(file: FileInfo, chunks: Iterable[bytes]) -> FileInfo:
    """A subagent belongs to the session at the top of its tree, as far as its rollout names it."""
    metas = records.metas_in(chunks)
    if not (own := next(metas, None)):
        return file._replace(agent=MAIN)
    if not own.is_subagent:
        return file._replace(session=own.id, agent=MAIN)
    top = own.session_id if own.session_id != own.id else None
    top = top or next((meta.id for meta in metas if not meta.is_subagent), own.parent)
    return file._replace(session=top or own.id, agent=own.id)


def rollout_id(path: str) -> str | None:
    """A revert starts another rollout for the same thread. Ids are in order of time."""
    named = _ROLLOUT.search(path)
    return named and (named[2] or named[1])


def unpacked_path(path: str) -> str:
    return path.removesuffix(".zst") if _ROLLOUT.search(path) else path


def base_of(chunks: Iterable[bytes]) -> Base | None:
    meta = next(records.metas_in(chunks), None)
    if not (meta and meta.history_base and meta.forked_from_id):
        return None
    end = meta.history_base
    return Base(meta.forked_from_id, end.end_ordinal_exclusive, end.end_byte_offset)


def working_folders(chunks: Iterable[bytes]) -> Iterator[str]:
    for _, record in records.read(chunks, 0, Notes()):
        if record.type in ("session_meta", "turn_context"):  # noqa: SIM102
            if (turn := json_lines.decode(records.Turn, record.payload)) and turn.cwd:
                yield turn.cwd


def encrypted_in(line: bytes) -> list[bytes]:
    return _ENCRYPTED.findall(line)


def leftovers(
    root: Path, sessions: Collection[str], cwds: Collection[str], archived: list[str]
) -> Iterator[str]:
    """Codex's lists of prompts and titles, and its databases, which hold parts of each thread."""
    for name in _LISTS_OF_PROMPTS:
        with contextlib.suppress(OSError), open(root / name, "rb") as lines:
            ids = (one for line in lines for one in re.findall(rb'id": ?"([\w-]+)"', line))
            if any(one.decode() in sessions for one in ids):
                yield str(root / name)
    if any(map(os.path.exists, archived)):
        yield from _databases(root, ".sqlite")


def places_with_text(root: Path, projects: Collection[str]) -> list[str]:
    names = (SESSIONS, ARCHIVED, MEMORIES, *_LISTS_OF_PROMPTS)
    instructions = itertools.product((root, *projects), INSTRUCTION_NAMES)
    return [
        *(f"{root}/{name}" for name in names),
        *(f"{folder}/{name}" for folder, name in instructions),
        *_databases(root, ".sqlite*"),
    ]


def _databases(root: Path, ending: str) -> list[str]:
    return sorted(str(path) for name in _DATABASES for path in root.glob(f"{name}_*{ending}"))
