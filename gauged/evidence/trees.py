"""The folders whose files are archived, and whether each holds transcripts or memories."""

import os
from pathlib import Path

from gauged.evidence.catalog import Catalog, File
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.layout import SessionFile
from gauged.harnesses.protocol import Harness


class Trees:
    """A tree's role comes from how gauged learnt of it, never from its name."""

    def __init__(self, ledger: Ledger, catalog: Catalog) -> None:
        self._ledger, self._catalog = ledger, catalog
        self._holds_memories: dict[str, bool] = {}

    def all(self) -> list[str]:
        """A memory folder inside a config folder's tree is archived as part of that."""
        transcripts = [layout.tree_of(root) for root in self._ledger.roots()]
        self._holds_memories |= dict.fromkeys(transcripts, False)
        inside = tuple(f"{tree}/" for tree in transcripts)
        memories = [f for f in self._ledger.memory_folders() if not f"{f}/".startswith(inside)]
        self._holds_memories |= dict.fromkeys(memories, True)
        return transcripts + memories

    def harness_of(self, root: Path) -> Harness:
        return registry.default()

    def root_of(self, tree: str) -> Path:
        """The config folder whose transcripts lie in this tree."""
        return Path(tree).parent

    def holds_memories(self, tree: str) -> bool:
        if tree not in self._holds_memories and tree not in self.all():
            # The ledger that knew it was replaced, so only its files can say.
            paths = self._catalog.paths_in(tree)
            self._holds_memories[tree] = all(
                path.endswith(".md") and not layout.in_memory_folder(tree, path) for path in paths
            )
        return self._holds_memories[tree]

    def keeps(self, tree: str, path: str) -> bool:
        """All that is Claude Code's own, but only memories of a folder that the user also uses."""
        if layout.is_draft(path):
            return False
        if self.holds_memories(tree):
            return layout.is_memory(path.removeprefix(tree))
        if not layout.in_memory_folder(tree, path):
            return True
        project = f"{tree}/{layout.top_folder(tree, path)}"
        inner = path.removeprefix(project)
        return (
            layout.is_memory(inner) or os.path.realpath(path) == os.path.realpath(project) + inner
        )

    def in_memory_folder(self, file: File) -> bool:
        return self.holds_memories(file.tree) or layout.in_memory_folder(file.tree, file.path)

    def memory_files(self) -> list[File]:
        """Every archived version of what lies in a memory folder."""
        candidates = self._catalog.files_in(self._ledger.memory_folders(), or_holding="/memory/")
        return list(filter(self.in_memory_folder, candidates))

    def session_file(self, tree: str, path: str) -> SessionFile | None:
        return None if self.holds_memories(tree) else layout.session_file(tree, path)

    def place_in(self, root: Path, tree: str) -> str:
        """Where a tree's files go in another config folder, which has none for a memory folder."""
        return (
            f"{root}/restored-memory{tree}" if self.holds_memories(tree) else layout.tree_of(root)
        )
