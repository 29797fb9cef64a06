"""The folders whose files are archived, whose they are, and what each file in them is."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gauged.core import machines
from gauged.core.settings import ArchiveSettings
from gauged.core.steps import MAIN
from gauged.evidence import agent_stores
from gauged.evidence.catalog import Catalog, File, Totals
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.harnesses.memory import is_memory
from gauged.harnesses.protocol import OF_A_SESSION, FileInfo, Harness, Role
from gauged.system.disk import TEMPORARY


class _Tree(NamedTuple):
    harness: Harness
    holds_memories: bool
    holds_stores: bool = False
    """Its memories lie one level down, in a folder for each agent."""


class Trees:
    """A tree is one of a config folder's, a memory folder elsewhere, or holds agents' stores."""

    def __init__(self, ledger: Ledger, catalog: Catalog, settings: ArchiveSettings) -> None:
        self._ledger, self._catalog, self._settings = ledger, catalog, settings
        self._known: dict[str, _Tree] = {}

    def all(self) -> list[str]:
        """Those to look in."""
        own = (tree for tree in self.of_all_machines() if not machines.is_imported(tree))
        return list(filter(self.is_wanted, own))

    def is_wanted(self, tree: str) -> bool:
        if self.harness_in(tree).name in self._settings.ignore_harnesses:
            return False
        name = None if self.holds_memories(tree) else self.harness_in(tree).checkpoint_tree
        return self._settings.rewind_checkpoints or os.path.basename(tree) != name

    def of_all_machines(self) -> list[str]:
        """A memory folder inside a config folder's tree is archived as part of that."""
        roots = self._ledger.harnesses_of_all_machines().items()
        trees = {tree: _Tree(its, False) for root, its in roots for tree in its.trees_of(root)}
        inside = tuple(f"{tree}/" for tree in trees)
        for parent in agent_stores.parents(self._ledger):
            trees[parent] = _Tree(registry.default(), holds_memories=True, holds_stores=True)
        for folder in self._ledger.memory_folders():
            if not f"{folder}/".startswith(inside):
                trees[folder] = _Tree(registry.default(), holds_memories=True)
        self._known |= trees
        return list(trees)

    def harnesses(self) -> set[Harness]:
        """Those that have a config folder in the ledger, on any machine."""
        return set(self._ledger.harnesses_of_all_machines().values())

    def in_use(self) -> list[Harness]:
        """The harnesses to speak of, the default one first."""
        roots = self._ledger.harnesses_of_all_machines().items()
        default, current = registry.default(), registry.default().current_root()
        known = {its for root, its in roots if root != current}
        if self._catalog.has_files_in(default.tree_of(current)):
            known.add(default)
        ignored = self._settings.ignore_harnesses
        return [
            one for one in registry.in_use(known) if one in known or one.name not in ignored
        ] or [default]

    def harness_of(self, root: Path) -> Harness:
        return self._ledger.harness_of(root)

    def owner_of(self, path: str) -> Harness:
        """The harness of the config folder that a path lies in, and otherwise the default one."""
        inside = (its for root, its in self._roots.items() if f"{path}/".startswith(f"{root}/"))
        return next(inside, registry.default())

    def is_shared_by_projects(self, memory_folder: str) -> bool:
        return bool(self.owner_of(memory_folder).memory.shared_folder(memory_folder))

    def owners_of(self, paths: Iterable[str]) -> str:
        """Whose files these are, in words. A file outside any config folder says nothing."""
        roots = self._ledger.harnesses().items()
        found = {its for path in paths for root, its in roots if path.startswith(f"{root}/")}
        return " and ".join(one.title for one in self.in_use() if one in found or not found)

    @functools.cached_property
    def _roots(self) -> dict[Path, Harness]:
        """Only those of the other harnesses."""
        roots = self._ledger.harnesses_of_all_machines().items()
        return {root: its for root, its in roots if its is not registry.default()}

    def harness_in(self, tree: str) -> Harness:
        return self._tree(tree).harness

    def root_of(self, tree: str) -> Path:
        """The config folder that a tree lies in. A memory folder stands for itself."""
        root = None if self.holds_memories(tree) else self.harness_in(tree).root_of(tree)
        return root or Path(tree)

    def root_with_stores(self, tree: str) -> Path | None:
        """The config folder whose agents keep their stores in this tree."""
        root, harness = Path(tree).parent, self.harness_in(tree)
        is_named_so = harness.memory.agent_parent_in_root(root) == tree
        return root if is_named_so and root in self._ledger.harnesses_of_all_machines() else None

    def is_users_own(self, tree: str) -> bool:
        """Does it lie where the user chose, and in no config folder?"""
        return self.holds_memories(tree) and not self.root_with_stores(tree)

    def places(self, roots: Iterable[Path]) -> list[str]:
        """Config folders, as they are named to a person."""
        return list(dict.fromkeys(str(self.harness_of(root).place_of(root)) for root in roots))

    def holds_memories(self, tree: str) -> bool:
        return self._tree(tree).holds_memories

    def holds_stores(self, tree: str) -> bool:
        return self._tree(tree).holds_stores

    def classify(self, tree: str, path: str) -> FileInfo:
        harness, holds_memories, _ = self._tree(tree)
        return FileInfo(Role.MEMORY) if holds_memories else harness.classify(tree, path)

    def identify(self, tree: str, path: str, chunks: Iterable[bytes]) -> FileInfo:
        """Like `classify`, but a file that belongs to a session names it. `chunks` can be lazy."""
        file = self.classify(tree, path)
        if file.role in OF_A_SESSION and None in (file.session, file.agent):
            role, session, agent = self.harness_in(tree).identify(file, chunks)
            # If its records do not say either, it is a session of its own.
            session = session or f"agent-{os.path.basename(path) if agent is None else agent}"
            return FileInfo(role, session, agent or MAIN)
        return file

    def keeps(self, tree: str, path: str) -> bool:
        """All that is the harness's own, but only memories of a folder that the user also uses."""
        role = self.classify(tree, path).role
        # A temporary file is one that a restore has yet to finish.
        if role is Role.IGNORED or os.path.basename(path).startswith(TEMPORARY):
            return False
        if self.holds_memories(tree):
            inner = path.removeprefix(tree)
            return is_memory(inner) and inner.count("/") > self.holds_stores(tree)
        if role is not Role.MEMORY:
            return True
        folder = self.project_folder(tree, path) or tree
        inner = path.removeprefix(folder)
        return is_memory(inner) or os.path.realpath(path) == os.path.realpath(folder) + inner

    def project_folder(self, tree: str, path: str) -> str | None:
        return (
            None if self.holds_memories(tree) else self.harness_in(tree).project_folder(tree, path)
        )

    def role(self, file: File) -> Role:
        return self.classify(file.tree, file.path).role

    def is_rewritten_transcript(self, file: File) -> bool:
        return file.generation > 1 and self.role(file) is Role.TRANSCRIPT

    def totals(self) -> Totals:
        rewritten = filter(self.is_rewritten_transcript, self._catalog.rewritten())
        return self._catalog.totals(len({file.path for file in rewritten}) - len(self.moved()))

    def moved(self) -> set[str]:
        """The archived paths of the transcripts that a harness now has under another."""
        present, paths = self._catalog.present() if self._roots else set(), defaultdict(set)
        for root, harness in self._roots.items():
            for file in self._catalog.files_under(f"{root}/"):
                if name := harness.transcript_id(file.path):
                    paths[root, name].add(file.path)
        return {path for some in paths.values() if some & present for path in some - present}

    def memory_files(self) -> list[File]:
        """Every archived version of what lies in a memory folder."""
        names = (f"/{name}/" for one in registry.every() if (name := one.memory.folder_name))
        folders = [*self._ledger.memory_folders(), *agent_stores.parents(self._ledger)]
        candidates = self._catalog.files_in(folders, or_holding=names)
        return [file for file in candidates if self.role(file) is Role.MEMORY]

    def place_in(self, root: Path, tree: str) -> str:
        """Where a tree's files go in another config folder, which has none for a memory folder."""
        if own_root := self.root_with_stores(tree):
            return str(root / Path(tree).relative_to(own_root))
        if self.holds_memories(tree):
            return f"{root}/restored-memory{tree}"
        harness = self.harness_in(tree)
        own = harness.root_of(tree)
        return str(root / Path(tree).relative_to(own)) if own else harness.tree_of(root)

    def _tree(self, tree: str) -> _Tree:
        if tree not in self._known and tree not in self.of_all_machines():
            # The ledger that knew it was replaced, so only its name and its files can say.
            harness = next((h for h in registry.every() if h.root_of(tree)), registry.default())
            paths = [file.path for file in self._catalog.files_in([tree])]
            has_own = any(harness.classify(tree, path).role is Role.MEMORY for path in paths)
            is_apart = harness.lies_apart(tree)
            holds_memories = not (has_own or is_apart) and all(
                path.endswith(".md") for path in paths
            )
            self._known[tree] = _Tree(harness, holds_memories)
        return self._known[tree]
