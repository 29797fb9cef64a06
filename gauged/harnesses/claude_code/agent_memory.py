"""The memory stores of agents: where they lie, and how an agent is given its index.

An agent with `memory:` in its definition has one store, a folder named after it. A *parent* is an
`agent-memory` or `agent-memory-local` folder, which holds stores.
"""

import posixpath
import re
from collections.abc import Sequence

from gauged.harnesses.claude_code import layout
from gauged.system import paths

PARENT_NAMES = _SHARED, _LOCAL = "agent-memory", "agent-memory-local"
_STORE = re.compile(rf"(.*)/({_SHARED}|{_LOCAL})/([^/]+)")
_IN_STORE = re.compile(rf"{_STORE.pattern}/(.+\.md)")
_HEADING = "# Persistent Agent Memory\n"
_NAMED = re.compile(rf"{_HEADING}\s*[^`\n]*`([^\n]+?)[/\\]?`")
_BEFORE_INDEX = f"\n## {layout.INDEX_NAME}\n\n"
_NO_INDEX = f"Your {layout.INDEX_NAME} is currently empty."


def parent_in_root(root: str) -> str:
    return f"{root}/{_SHARED}"


def parents_in(cwd: str) -> list[str]:
    """They go by the working folder, so each worktree and each subfolder has its own."""
    return [posixpath.join(cwd, ".claude", name) for name in PARENT_NAMES]


def possible_stores(agent_type: str, tree: str | None, cwd: str | None) -> list[str]:
    """Which of them it has, if any, only its definition says."""
    parents = [parent_in_root(posixpath.dirname(tree))] if tree else []
    parents += parents_in(paths.absolute(cwd, None)) if cwd else []
    name = "_".join(map(layout.dashed, agent_type.split("_")))
    return [f"{parent}/{name}" for parent in parents]


def is_store(folder: str) -> bool:
    return bool(_STORE.fullmatch(folder))


def locate(path: str, tree: str | None) -> tuple[str, str] | None:
    """The store that a path lies in, and the rest. A project's own `agent-memory` holds none."""
    if not (_SHARED in path and (found := _IN_STORE.fullmatch(path))):
        return None
    above, parent, name, rest = found.groups()
    root = posixpath.dirname(tree or "")
    # WSL has the Windows side's config folder under another path.
    if paths.is_windows(above) and root.casefold().endswith(f"/{above[0]}{above[2:]}".casefold()):
        above = root
    if (tree and above == root) or posixpath.basename(above).startswith(".claude"):
        return f"{above}/{parent}/{name}", rest
    return None


def store_named_in(prompt: str) -> str | None:
    """The store that a system prompt gives its agent."""
    found = _NAMED.search(prompt)
    return paths.absolute(found[1], None) if found else None


def without_index(blocks: Sequence[str]) -> tuple[list[str], str | None, str]:
    """A system prompt's blocks, then the path and text of the index that ended one of them."""
    for number, block in enumerate(blocks):
        if store := store_named_in(block):
            start = block.find(_BEFORE_INDEX, block.index(_HEADING))
            text = block[(end := start + len(_BEFORE_INDEX)) :]
            if start >= 0 and not text.startswith(_NO_INDEX):
                rest = [*blocks[:number], block[:end], *blocks[number + 1 :]]
                return rest, f"{store}/{layout.INDEX_NAME}", text
    return list(blocks), None, ""
