"""Archiving the source files that have changed."""

import functools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from gauged.capture.exclusions import SourceFilter
from gauged.capture.survey import Survey, Watched, survey
from gauged.capture.twins import without_twins
from gauged.core import machines
from gauged.core.listener import Listener
from gauged.core.text import clean
from gauged.evidence import agent_stores
from gauged.evidence.archive import Archive
from gauged.evidence.copying import NewSession, Source
from gauged.evidence.masks import Masks
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.protocol import Role
from gauged.index.store import session_id
from gauged.system import locks

SCANNED_ANYWAY = 2000
"""So few files are scanned as quickly as a daemon is asked."""
_SHOWN_PROBLEMS = 5
_SOON_SWEPT_NS = 29 * 24 * 3600 * 10**9


class Collector:
    """Archives what changed. Wholly new sessions are held back, to be read as they are copied."""

    def __init__(self, stores: Stores, listener: Listener, *, quick: bool = False) -> None:
        self.checked = 0
        self.unreadable: set[str] = set()
        self.has_held_back = False
        self._stores, self._listener, self._quick = stores, listener, quick
        self._new: dict[str, NewSession] = {}
        self._found = Survey([], [], {}, {}, set(), [])

    @property
    def new(self) -> Collection[NewSession]:
        return self._new.values()

    @property
    def links(self) -> list[tuple[str, str]]:
        return self._found.links

    def gather(self, ask_daemon: Callable[[], Watched | None] = lambda: None) -> None:
        stores, catalog = self._stores, self._stores.archive.catalog
        with stores.ledger.db:
            for root, harness in stores.ledger.harnesses().items():
                if not harness.is_task(root) and (folder := harness.memory.configured_folder(root)):
                    stores.ledger.remember_memory_folder(
                        clean(folder), clean(harness.tree_of(root))
                    )
        agent_stores.discover(stores.ledger)
        watched = ask_daemon() if catalog.has_more_sources_than(SCANNED_ANYWAY) else None
        found = self._found = survey(stores, watched)
        found.changed[:] = without_twins(stores, found.changed)
        _warn(found.problems, self._listener)
        self.unreadable.update(found.problems)
        if found.changed:
            _announce_if_first(stores, self._listener)
        self._new = self._new_sessions(found)
        self.has_held_back |= bool(self._new)
        held_back = {source.path for session in self.new for source in session.sources}
        self._keep([source for source in found.changed if source.path not in held_back])
        if found.gone:
            with stores.archive.writing():
                catalog.lost(path for path in found.gone if not os.path.exists(path))

    def admitted(self) -> list[NewSession]:
        """Call it under the index lock, so that nothing slips in behind a forget."""
        admits, now_ns = SourceFilter(self._stores).admits, time.time_ns()

        def order(session: NewSession) -> tuple[int, int]:
            """What the harness will delete first. Then as in the index, which is quickest."""
            age_ns = now_ns - self._found.states[session.sources[0].path].mtime_ns
            return -min(3, age_ns // _SOON_SWEPT_NS), session_id(session.name)

        return sorted((one for one in self.new if all(map(admits, one.sources))), key=order)

    def note_taken(self, session: NewSession) -> None:
        self.checked += len(self._new.pop(session.name).sources)

    def archive_the_rest(self, *, unless_taken: bool = False) -> None:
        """With `unless_taken`, they are left to another gauged that is taking sessions in."""
        if not (unless_taken and locks.is_locked(self._stores.home.lock("intake"))):
            new, self._new = self._new, {}
            self._keep([source for session in new.values() for source in session.sources])

    def _new_sessions(self, found: Survey) -> dict[str, NewSession]:
        trees, by_name, has_transcript, known = self._stores.trees, defaultdict(list), set(), set()
        is_held = self._stores.archive.catalog.latest
        for source in found.changed:
            role, name, _ = trees.identify(source.tree, source.path, source.chunks())
            if name is not None:
                by_name[name := clean(name)].append(source)
                if is_held(source.path):
                    known.add(name)
                elif role is Role.TRANSCRIPT:
                    has_transcript.add(name)
        return {
            name: NewSession(name, some, sum(found.states[one.path].size for one in some))
            for name, some in by_name.items()
            if name in has_transcript and name not in known
        }

    def _keep(self, sources: list[Source]) -> None:
        stores, found = self._stores, self._found
        turned_away, problems = _keep(stores, sources, self._listener, quick=self._quick)
        self.unreadable.update(problems)
        self.checked += len(sources) - len(turned_away)
        if turned_away:
            found.skipped.update(found.states[path].hash for path in turned_away)
            with stores.archive.writing():
                stores.archive.catalog.set_skipped(found.skipped)


def collect(stores: Stores, listener: Listener) -> Collector:
    """Scan every tree and archive what changed, with no index."""
    collector = Collector(stores, listener, quick=True)
    collector.gather()
    collector.archive_the_rest(unless_taken=True)
    return collector


def keep(stores: Stores, sources: Sequence[Source], listener: Listener) -> None:
    """Archive the files that a watcher saw change."""
    sources = [source for source in sources if stores.trees.keeps(source.tree, source.path)]
    if sources := without_twins(stores, sources):
        _announce_if_first(stores, listener)
    _keep(stores, sources, listener, quick=True)


def _keep(
    stores: Stores, sources: Sequence[Source], listener: Listener, *, quick: bool
) -> tuple[set[str], dict[str, str]]:
    """Return those that must stay out, and those that could not be read."""
    archive, turned_away, problems = stores.archive, set[str](), {}

    def admit(batch: list[Source]) -> list[Source]:
        allowed = SourceFilter(stores)
        turned_away.update(source.path for source in batch if not allowed.admits(source))
        return [source for source in batch if source.path not in turned_away]

    if sources:
        with listener.progress("Archiving", len(sources)) as advance:
            masking = functools.partial(Masks.of, stores.ledger)
            problems = archive.add(
                sources, admit=admit, masking=masking, quick=quick, advance=advance
            )
        _warn(problems, listener)
    return turned_away, problems


def _announce_if_first(stores: Stores, listener: Listener) -> None:
    if stores.archive.catalog.is_bare() and not stores.ledger.tombstones():
        say_what_is_kept(stores, listener)


def say_what_is_kept(stores: Stores, listener: Listener) -> None:
    """Of the default harness. Any other is announced when it is found."""
    if (harness := registry.default()) not in stores.trees.in_use():
        return
    places = [*stores.trees.places(stores.ledger.roots(harness)), *stores.ledger.memory_folders()]
    places = [place for place in places if not machines.is_imported(place)]
    listener.notice(
        f"gauged keeps a private copy of every {harness.what_is_archived} in "
        f"{', '.join(places)}, and of agents' memories in your projects. "
        f"The copies go to {stores.archive.folder} and outlive {harness.title}'s own retention, "
        f"which by default deletes transcripts after {harness.days_kept} days."
    )


def behind(archive: Archive, folders: Sequence[str], named: str) -> Source | None:
    """The file that a hook named, if it lies in a tree and the archive holds another length."""
    for tree in folders:
        try:
            inner = os.path.relpath(os.path.realpath(named), os.path.realpath(tree))
            size = os.stat(named).st_size
        except (OSError, ValueError):
            return None
        if not inner.startswith("../"):
            held = archive.catalog.latest(f"{tree}/{inner}")
            return None if held and held.size == size else Source(tree, f"{tree}/{inner}")
    return None


def _warn(problems: dict[str, str], listener: Listener) -> None:
    for path, reason in list(problems.items())[:_SHOWN_PROBLEMS]:
        listener.warning(f"Not archived: {path} ({reason}).")
    if len(problems) > _SHOWN_PROBLEMS:
        more = len(problems) - _SHOWN_PROBLEMS
        listener.warning(f"Not archived: {more} more. Run: gauged doctor")
