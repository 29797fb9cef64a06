"""A manifest's evidence, read from the archive: what the measures are worked out from."""

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.core.text import clean, key_of
from gauged.evidence.snapshots import SnapshotStore
from gauged.index import store
from gauged.index.build import sources
from gauged.index.build.evidence import Evidence, Part
from gauged.parsing import frontmatter
from gauged.research import agent_stores
from gauged.research.studies import manifest, spec_file, traces
from gauged.research.studies.manifest import FrozenSession, Manifest
from gauged.research.studies.measures import Family, Value, Values, families_of
from gauged.research.studies.memories import Memory, Ripeness
from gauged.research.studies.traces import Job, Listing, Trace, trace_of
from gauged.system.workers import Workers

_NEED_TRACES = {Family.TIERS, Family.CATALOG, Family.REREADS, Family.REUSE}
Origin = tuple[Memory, int]
"""The memory that holds some words, and since when: an edit can copy a reply into a memory."""


class Reading(NamedTuple):
    """One family's measures of some sessions."""

    values: Values
    details: Mapping[str, Mapping[str, Value]]
    """Under each heading, names with their figures. They are shown, and never stored or shared."""


class Corpus:
    def __init__(self, synced: store.Synced, frozen: Manifest, listener: Listener) -> None:
        self._db, self._stores = synced.db, synced.stores
        self.manifest = frozen
        self.families = families_of(spec_file.measures_of(frozen.spec))
        self.ripeness = Ripeness(frozen.spec.population, frozen.since_ms)
        self._tracking = agent_stores.tracking_without(self._stores)
        self.subjects = self._tracking.subjects(None)
        self.projects = {key_of(path): path for path in self._stores.ledger.projects().values()}
        self.traces: dict[int, Trace] = {}
        self._read(listener)

    def _read(self, listener: Listener) -> None:
        archive, sessions = self._stores.archive, self.manifest.sessions
        for held in self.manifest.memory_files:
            list(manifest.read(archive.folder, manifest.segments_of(archive, held), held))
        if not self.families & _NEED_TRACES:
            return
        total_bytes = sum(held.length for held in self.manifest.files)
        listings: dict[Listing | None, Listing | None] = {}
        with (
            contextlib.closing(Workers()) as workers,
            listener.progress("Reading", len(sessions)) as advance,
        ):
            traces = workers.map(trace_of, map(self._job, sessions), total_bytes=total_bytes)
            for session, trace in zip(sessions, traces, strict=True):
                # Thousands of sessions share a listing.
                trace.listing = listings.setdefault(trace.listing, trace.listing)
                self.traces[session.member.session] = trace
                advance(1)

    def text(self, key: int) -> str:
        if not self._db.execute("SELECT 1 FROM texts WHERE hash = ?", (key,)).fetchone():
            raise GaugedError("A memory in this run was forgotten, so it cannot be run again.")
        return store.text(self._db, key)

    @functools.cached_property
    def fingerprints(self) -> dict[int, Origin]:
        """Each run of words that stands in the body of exactly one memory file."""
        found: dict[int, Origin] = {}
        holders = Counter[int]()
        for memory in self.manifest.memories if Family.REUSE in self.families else ():
            own: dict[int, Origin] = {}
            for since_ms, text in reversed(memory.versions):
                body = frontmatter.split(self.text(text))[1]
                own |= dict.fromkeys(traces.fingerprints(body), (memory, since_ms))
            found |= own
            holders.update(own.keys())
        return {key: one for key, one in found.items() if holders[key] == 1}

    @functools.cached_property
    def _by_folder(self) -> dict[int, frozenset[int]]:
        keys = defaultdict(list)
        for key, (memory, _) in self.fingerprints.items():
            keys[memory.folder].append(key)
        return {folder: frozenset(some) for folder, some in keys.items()}

    def _job(self, session: FrozenSession) -> Job:
        stores, member = self._stores, session.member
        stored = [manifest.segments_of(stores.archive, held) for held in session.parts]
        files = [file for held in session.parts if (file := stores.archive.catalog.file(held.file))]
        harness = stores.trees.harness_in(files[0].tree)
        snapshots = SnapshotStore(stores.ledger.path)
        agents = [sources.agent_of(stores, file) for file in files]
        evidence = Evidence(
            name=sources.session_of(stores, files[0]) or "",
            harness=harness,
            archive=stores.archive.folder,
            snapshot_store=snapshots,
            parts=[
                Part(agent, held.file, held.length, some)
                for agent, held, some in zip(agents, session.parts, stored, strict=True)
            ],
            inherited=frozenset(session.inherited),
            subjects=self._tracking.subjects(clean(files[-1].tree), harness),
            tracking=self._tracking,
        )
        folders = [self._by_folder[scope] for scope in member.scopes if scope in self._by_folder]
        sought = folders[0] if len(folders) == 1 else frozenset().union(*folders)
        snapshot = snapshots.stored(session.snapshot) if session.snapshot else None
        return Job(
            evidence, session.parts, snapshot, self.projects.get(member.project or 0), sought
        )
