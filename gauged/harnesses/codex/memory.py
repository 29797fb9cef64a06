"""Codex's memory: one store for all projects, which an agent of its own writes."""

import os
import posixpath
import re
from collections.abc import Iterable

from gauged.harnesses.codex import layout
from gauged.harnesses.memory import MemoryRules
from gauged.parsing import json_lines, markdown

SUMMARY = "memory_summary.md"
CUT_MARK = re.compile(r"…\d+ tokens truncated…")
_SUMMARY_BYTES, _BYTES_PER_TOKEN = 10_000, 4
_IN_A_STORE = re.compile(rf"/\.?codex[^/]*/{layout.MEMORIES}/(.+)")
_SKILL = re.compile(r"/skills/(?:[^/]+/)*?([^/]+)/SKILL\.md$")
_IN_SKILL = re.compile(
    r"(?:/plugins/cache/.{1,300}|/\.agents|/\.codex[^/]{0,50})/skills/(?:\.system/)?\w[^/]*/(?=.)"
)
_PLUGIN = re.compile(r"/plugins/cache/[^/]+/([^/]+)/")
_FOLDER = re.compile(rb"\bcwd(?:: |=)[ `'\"]*((?:(?!cwd[:=])[^\r\n]){1,1000})")
_COULD_END_A_PATH = re.compile(r"""[\s,;)`'"]|\.?$""")


def plugin_at(path: str) -> str | None:
    return found[1] if (found := _PLUGIN.search(path)) else None


def loaded_summary(text: str) -> str:
    """A long one is cut in the middle."""
    data, half = text.strip().encode(), _SUMMARY_BYTES // 2
    if len(data) <= _SUMMARY_BYTES:
        return text.strip()
    cut = -((_SUMMARY_BYTES - len(data)) // _BYTES_PER_TOKEN)
    start, end = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
    return f"{start}…{cut} tokens truncated…{end}"


class CodexMemory(MemoryRules):
    folder_name = layout.MEMORIES
    index_name = SUMMARY
    is_kept_by_harness = has_citations = True
    loaded_index = staticmethod(loaded_summary)

    def shared_folder(self, tree: str) -> str:
        return f"{posixpath.dirname(tree)}/{layout.MEMORIES}"

    def locate(self, path: str, tree: str | None) -> tuple[str, str] | None:
        """The config folder may have been reached by a link, or lain elsewhere at the time."""
        if tree and path.startswith(f"{(folder := self.shared_folder(tree))}/"):
            return folder, path[len(folder) + 1 :]
        found = _IN_A_STORE.search(path)
        return (self.shared_folder(tree), found[1]) if tree and found else None

    def folders_told_of(self, chunks: Iterable[bytes]) -> set[str]:
        """A model may go on in prose after one, so each place where it could end counts."""
        found = (one for chunk in json_lines.at_line_ends(chunks) for one in _FOLDER.findall(chunk))
        texts = {
            os.path.expanduser(one.decode(errors="replace").replace("\0", "")) for one in found
        }
        return {
            text[: end.start()] for text in texts for end in _COULD_END_A_PATH.finditer(text)
        } - {""}

    def pointers(self, index: str, folder: str) -> list[markdown.Pointer]:
        """The summary names no files. The model searches for them."""
        return []

    def is_instruction(self, path: str) -> bool:
        return posixpath.basename(path) in layout.INSTRUCTION_NAMES

    def skill_at(self, path: str) -> str | None:
        if not (found := _SKILL.search(path)):
            return None
        return f"{plugin}:{found[1]}" if (plugin := plugin_at(path)) else found[1]

    def skill_holding(self, path: str) -> str | None:
        folder = _IN_SKILL.search(path) if "/skills/" in path else None
        return self.skill_at(path) or (folder and self.skill_at(f"{folder[0]}SKILL.md"))
