"""Where a file that came from another machine or home folder belongs on this one."""

import functools
import os
from collections import defaultdict
from pathlib import Path

from gauged.core import machines
from gauged.evidence import machine_records, packed, repositories
from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import OF_A_SESSION


class Places:
    """A tree is *elsewhere* if it was imported, or lies in a home that the data folder has left."""

    def __init__(self, stores: Stores) -> None:
        self._ledger, self._trees = stores.ledger, stores.trees
        self._catalog = stores.archive.catalog
        self._home = machine_records.user_home()
        self._former = machine_records.former_homes(self._ledger)
        self._imported = machine_records.imported(self._ledger)
        self.has_any = bool(self._former or self._imported)
        self.is_elsewhere = functools.cache(self._is_elsewhere)
        self._is_users_own = functools.cache(self._trees.is_users_own)

    def _is_elsewhere(self, tree: str) -> bool:
        if machines.is_imported(tree):
            return True
        home = _nearest(tree, [self._home, *self._former])
        is_current = self._trees.root_of(tree) == self._trees.harness_in(tree).current_root()
        return home in self._former and not is_current

    def files_elsewhere(self) -> list[File]:
        tops = [machines.MARK, *(f"{home}/" for home in self._former)]
        files = (file for top in tops for file in self._catalog.files_under(top))
        return [file for file in files if self.is_elsewhere(file.tree)]

    def identity(self, tree: str, path: str) -> str:
        """The same for a file's copies on every machine. A session's files can change project."""
        if self._is_users_own(tree):
            homes = [self._home, *self._former, *(one.home for one in self._imported if one.home)]
            home = _nearest(path := machines.plain(path), homes)
            return f"~{path.removeprefix(home)}" if home else path
        if name := self._trees.harness_in(tree).transcript_id(path):
            return name
        is_of_session = self._trees.classify(tree, path).role in OF_A_SESSION
        folder = self._trees.project_folder(tree, path) if is_of_session else None
        return os.path.basename(tree) + path.removeprefix(folder or tree)

    def spellings(self, tree: str, path: str) -> set[str]:
        """Its own path, and those that it would have on the other machines and in other homes."""
        alike = self._by_identity.get(self.identity(tree, f"{tree}/"), ()) if self.has_any else ()
        others = (one for one in alike if self.is_elsewhere(one) or self.is_elsewhere(tree))
        return {machines.plain(one) + path.removeprefix(tree) for one in (tree, *others)}

    def target(self, file: File, root: Path | None) -> tuple[str, str]:
        """The tree and the path to restore it to: in `root`, or else where it is of use."""
        harness = self._trees.harness_in(file.tree)
        if root is None and self._has_left(file.tree):
            root = harness.current_root()
        tree, inner = file.tree, file.path.removeprefix(file.tree)
        folder = self._trees.project_folder(tree, file.path)
        if root and folder and (name := self._folder_names.get(folder)):
            inner = f"/{name}{file.path.removeprefix(folder)}"
        tree = self._trees.place_in(root, tree) if root else tree
        return tree, packed.unpacked_path(os.path.normpath(f"{tree}/{inner}"))

    def _has_left(self, tree: str) -> bool:
        """No folder is made again outside this home, where it may be another user's."""
        root = self._trees.root_of(tree)
        is_gone = not (root.is_relative_to(self._home) or root.exists())
        may_be_others = bool(self._former) or not self._is_users_own(tree)
        return self.is_elsewhere(tree) or (is_gone and may_be_others)

    @functools.cached_property
    def _by_identity(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for tree in self._trees.of_all_machines():
            found[self.identity(tree, f"{tree}/")].append(tree)
        return found

    @functools.cached_property
    def _folder_names(self) -> dict[str, str]:
        """For the folder of an imported project, the name that the same repository's has here."""
        found, joined = {}, repositories.joined(self._ledger)
        own = set(self._ledger.projects().values())
        for root, harness in self._ledger.harnesses_of_all_machines().items():
            for (machine, theirs), ours in joined.items():
                name = harness.project_folder_name(ours)
                if name and ours in own and machine == machines.machine_of(str(root)):
                    found[f"{harness.tree_of(root)}/{harness.project_folder_name(theirs)}"] = name
        return found


def _nearest(path: str, homes: list[str]) -> str | None:
    return max((home for home in homes if path.startswith(f"{home}/")), key=len, default=None)
