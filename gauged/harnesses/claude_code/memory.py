"""Claude Code's memory: where its files live, and how much of its index is loaded."""

import posixpath
import re
from pathlib import Path

from gauged.core.steps import Kind
from gauged.harnesses.claude_code import agent_memory, commands, layout, listings
from gauged.harnesses.claude_code.settings import layers
from gauged.harnesses.memory import MemoryRules
from gauged.system.paths import absolute

CUT_WARNING = re.compile(r"^(> )?WARNING: MEMORY\.md", re.MULTILINE)
_DEFAULT = re.compile(r"/projects/([^/]+)/memory/(.+\.md)$")
_PROJECT_FOLDER = re.compile(r"-|[A-Za-z]--")
_WINDOWS_FOLDER = re.compile(r"/projects/[A-Za-z]--[^/]*/memory$")
INDEX_LINES = 200
INDEX_CHARS = 25_000


def default_folder(tree: str, project: str) -> str:
    return f"{tree}/{layout.folder_name(project)}/memory"


def loaded_index(text: str) -> str:
    """The part of a memory index that reaches the model."""
    kept = "\n".join(text.strip().split("\n")[:INDEX_LINES])
    if len(kept) > INDEX_CHARS:
        end = kept.rfind("\n", 0, INDEX_CHARS + 1)
        kept = kept[: end if end > 0 else INDEX_CHARS]
    return kept


class ClaudeMemory(MemoryRules):
    folder_name = "memory"
    index_name = layout.INDEX_NAME
    default_folder = staticmethod(default_folder)
    loaded_index = staticmethod(loaded_index)
    skill_at = staticmethod(listings.skill_at)
    skill_holding = staticmethod(listings.skill_holding)
    skill_body = staticmethod(commands.skill_body)
    agent_parents_in = staticmethod(agent_memory.parents_in)
    possible_agent_stores = staticmethod(agent_memory.possible_stores)
    is_agent_store = staticmethod(agent_memory.is_store)
    locate_agent_store = staticmethod(agent_memory.locate)

    def agent_parent_in_root(self, root: Path) -> str:
        return agent_memory.parent_in_root(str(root))

    def folder_beside(self, transcript: str) -> str:
        return f"{posixpath.dirname(transcript)}/memory"

    def configured_folder(self, root: Path) -> str | None:
        return layers.memory_folder(layers.of_session(str(root), None))

    def is_custom(self, folder: str) -> bool:
        return layers.is_narrow(folder) and not _DEFAULT.search(f"{folder}/a.md")

    def ignores_case(self, folder: str) -> bool:
        return bool(_WINDOWS_FOLDER.search(folder))

    def locate(self, path: str, tree: str | None) -> tuple[str, str] | None:
        found = _DEFAULT.search(path)
        if not found:
            return None
        # The config folder may have been reached by a link, by `~`, or on another machine.
        named = path[: found.start()] + "/projects"
        if named == tree:
            return f"{tree}/{found[1]}/memory", found[2]
        if _PROJECT_FOLDER.match(found[1]):
            return f"{tree or named}/{found[1][0].upper()}{found[1][1:]}/memory", found[2]
        return None

    def is_instruction(self, path: str) -> bool:
        return layout.instruction_kind(absolute(path, None)) is not Kind.IMPORT

    def entries(self, index: str) -> list[str]:
        return [line for line in super().entries(index) if not CUT_WARNING.match(line)]
