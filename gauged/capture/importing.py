"""Taking in another machine's history. It only adds, and is safe to repeat after a crash."""

import functools
from pathlib import Path

from msgspec import Struct

from gauged.capture import events, forget
from gauged.capture.exclusions import session_tombstone
from gauged.capture.import_filter import ImportFilter
from gauged.capture.import_machines import names_for
from gauged.capture.incoming import Incoming
from gauged.capture.merging import Merged, Merger, Offer
from gauged.core import clock, machines
from gauged.core.listener import Listener
from gauged.core.text import clean, key_of
from gauged.evidence import agent_stores, masks, repositories, scrub, snapshots, verify
from gauged.evidence.catalog import File
from gauged.evidence.masks import Masks
from gauged.evidence.stores import Stores
from gauged.index import tracking
from gauged.index.build.sources import session_of
from gauged.system import locks


class Imported(Struct):
    machine: str
    files: Merged
    sessions: int
    """Those that were not held."""
    events: int
    repaired: int
    excluded: int
    forgotten: int
    """With `excluded`: the sessions that stayed out."""
    forgotten_there: list[str]
    """Sessions and files that are held here, though the other side has forgotten them."""


class Importer:
    """The caller holds the index lock. The ledger comes first, since it says what a file is."""

    def __init__(self, stores: Stores, incoming: Incoming, name: str | None) -> None:
        self._stores, self._incoming = stores, incoming
        self._ledger, self._theirs = stores.ledger, incoming.stores.ledger
        self._names = names_for(stores, incoming, name)
        # A config folder can be reached by another path each time.
        roots = map(str, self._ledger.harnesses_of_all_machines())
        earlier = [root for root in roots if machines.split(root)[0] == self._names[None]]
        self._root = earlier[0] if len(earlier) == 1 and not incoming.is_archive else None

    def run(self, listener: Listener) -> Imported:
        stores, incoming = self._stores, self._incoming
        held = {file: session_of(stores, file) for file in stores.archive.catalog.files()}
        self._take_folders()
        self._take_scrubs(listener)
        held_as = {file: self._as_held(file) for file in incoming.files}
        allowed, masking = ImportFilter(stores, incoming, held_as), Masks.of(self._ledger)
        forgotten_there = self._take_tombstones(held)
        self._take_projects(allowed, masking)
        latest = {file.path: file for file in incoming.files}
        offers = [
            Offer(
                held_as[file],
                functools.partial(incoming.content, file, masking),
                latest[file.path] == file,
                # This machine's own folders say what it still has.
                file.path in incoming.present
                and machines.machine_of(held_as[file].path) is not None,
            )
            for file in allowed.admitted
        ]
        merger = Merger(stores, mirror=False)
        with listener.progress("Importing", len(offers)) as advance:
            merger.add(offers, advance)
        with listener.progress("Verifying", len(stores.archive.catalog.sizes())) as advance:
            checked = verify.verify(stores.archive, advance, merger.original)
        merger.merged.damaged += map(clean, incoming.unreadable)
        sessions = {incoming.sessions[file] for file in allowed.admitted}
        return Imported(
            self._names[None],
            merger.merged,
            len(sessions - {None, *held.values()}),
            self._take_events(allowed, masking),
            sum(one.repaired for one in checked.damage),
            len(allowed.excluded),
            len(allowed.forgotten),
            forgotten_there,
        )

    def _path(self, path: str) -> str:
        if self._root:
            return self._root + path.removeprefix(str(self._incoming.folder))
        return machines.on(self._names[machines.machine_of(path)], path)

    def _as_held(self, file: File) -> File:
        path = self._path(file.path)
        return file._replace(
            id=key_of(path, file.generation), tree=self._path(file.tree), path=path
        )

    def _take_folders(self) -> None:
        ledger, theirs, trees = self._ledger, self._theirs, self._incoming.stores.trees
        for tree in {file.tree for file in self._incoming.files}:
            root = trees.root_with_stores(tree) or trees.harness_in(tree).root_of(tree)
            if root and not trees.is_users_own(tree):
                ledger.remember_roots([Path(self._path(str(root)))], trees.harness_in(tree))
            if trees.holds_stores(tree):
                for project in agent_stores.parents(theirs)[tree] or [None]:
                    agent_stores.remember(ledger, self._path(tree), project and self._path(project))
            elif trees.holds_memories(tree):
                with ledger.db:
                    for owner in theirs.owners_of_memory_folder(tree) or [tree]:
                        ledger.remember_memory_folder(self._path(tree), self._path(owner))
        tracking.import_links(theirs, ledger, self._path)
        self._stores.trees.of_all_machines()

    def _take_scrubs(self, listener: Listener) -> None:
        """They apply to what was imported before, too: it is the same history."""
        own = Masks.of(self._ledger).scrubs
        for one in Masks.of(self._theirs).scrubs:
            if one not in own:
                masks.SCRUBS.add(self._ledger, clock.now_ms(), one)
        if masks.are_pending(self._ledger, self._stores.home):
            with locks.locked(self._stores.home.lock("reading")):
                scrub.carry_out(self._stores, listener)

    def _take_tombstones(self, held: dict[File, str | None]) -> list[str]:
        """Those for anything that is held here are not taken, since an import removes nothing."""
        stores, new = self._stores, self._theirs.tombstones() - self._ledger.tombstones()
        if not new:
            return []
        names = {*filter(None, held.values()), *self._ledger.event_counts()}
        ours = {session_tombstone(name): name for name in names}
        ours |= {forget.tombstone_of(stores, f): name or clean(f.path) for f, name in held.items()}
        self._ledger.add_tombstones(new - ours.keys())
        return sorted({ours[one] for one in new & ours.keys()})

    def _take_projects(self, allowed: ImportFilter, masking: Masks) -> None:
        ledger, theirs = self._ledger, self._theirs
        worked = {("", cwd): project for cwd, project in theirs.projects().items()}
        marks = repositories.marks(theirs)
        with ledger.db:
            for (machine, cwd), project in (
                worked | repositories.imported_projects(theirs)
            ).items():
                name = self._names.get(machine or None, machines.THIS)
                if name == machines.THIS or allowed.covers(cwd) or allowed.covers(project):
                    continue
                found, path = marks.get((machine, project)), masking.text(project)
                repositories.remember_imported(ledger, name, masking.text(cwd), path)
                if found:
                    repositories.remember_marks(ledger, name, path, found)

    def _take_events(self, allowed: ImportFilter, masking: Masks) -> int:
        ledger, theirs, count = self._ledger, self._theirs, 0
        copy = functools.cache(lambda one: snapshots.copy(theirs, one, ledger, masking))
        for session in filter(allowed.admits_session, theirs.event_counts()):
            new = theirs.events_with_origins(session, ledger.event_keys(session))
            if not new:
                continue
            with ledger.writing():
                for event, machine, manifest in new:
                    name = self._names.get(machine, self._names[None])
                    origin = None if name == machines.THIS else name
                    if not allowed.covers(event.interpreted().cwd):
                        is_new = ledger.add_event(events.masked(event, masking), origin)
                        count += is_new
                        if is_new and manifest:
                            snapshots.attach(ledger, event.key, copy(manifest))
        return count
