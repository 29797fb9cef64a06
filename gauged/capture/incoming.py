"""A folder to import from: a backup, a data folder or a harness's config folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.core.text import clean, key_of
from gauged.evidence import agent_stores, packed
from gauged.evidence.as_found import as_found, empty_stores
from gauged.evidence.catalog import File
from gauged.evidence.content import Content
from gauged.evidence.masks import Masks
from gauged.evidence.scan import scan
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Harness
from gauged.system.home import Home


class Incoming:
    """`stores` describes it as a data folder would, whichever kind it is."""

    def __init__(
        self, folder: Path, stores: Stores, on_disk: list[File] | None, unreadable: list[str]
    ) -> None:
        self.folder, self.stores, self.unreadable = folder, stores, unreadable
        self.is_archive = on_disk is None
        self.files = stores.archive.catalog.files() if on_disk is None else on_disk
        self.present = {one.path for one in on_disk or ()} | stores.archive.catalog.present()
        self.sessions = {file: self._session_of(file) for file in self.files}

    def content(self, file: File, masks: Masks) -> Content:
        if self.is_archive:
            return self.stores.archive.content(file, masks)
        return Content.on_disk(file.path, file.size, masks)

    def chunks(self, file: File) -> Iterator[bytes]:
        """Unmasked, and read only if they are asked for."""
        yield from self.content(file, Masks()).chunks()

    def _session_of(self, file: File) -> str | None:
        session = self.stores.trees.identify(file.tree, file.path, self.chunks(file)).session
        return session and clean(session)


@contextlib.contextmanager
def opened(folder: Path, own: Stores, listener: Listener) -> Iterator[Incoming]:
    if (home := Home(folder)).holds_evidence():
        with as_found(home, listener) as found:
            yield Incoming(folder, found.stores, None, found.strays)
        return
    roots = _config_folders_at(folder)
    with empty_stores(home, own.settings) as stores:
        for root, harness in roots.items():
            stores.ledger.remember_roots([root], harness)
        agent_stores.discover(stores.ledger)
        problems: dict[str, str] = {}
        files = [
            File(key_of(path, 1), tree, path, 1, packed.size_of(path, size), mtime_ns)
            for tree in stores.trees.all()
            for path, _, mtime_ns, size in sorted(scan(tree, problems))
            if stores.trees.keeps(tree, path)
        ]
        yield Incoming(next(iter(roots)), stores, files, list(problems))


def _config_folders_at(folder: Path) -> dict[Path, Harness]:
    """The folder itself, the one that it is a tree of, or those in it, if it is a home folder."""
    found: dict[Path, Harness] = {}
    for harness in registry.every():
        near = folder, folder / harness.current_root().name, harness.root_of(str(folder))
        if root := next(filter(harness.is_root, filter(None, near)), None):
            found.setdefault(root, harness)
    if not found:
        kinds = (
            f"no {one.title} folder, which has `{one.tree_names[0]}/`" for one in registry.in_use()
        )
        raise GaugedError(
            f"{folder} is no backup or data folder of gauged's, which has `archive/`, and "
            f"{', and '.join(kinds)}. Nothing was imported."
        )
    return found
