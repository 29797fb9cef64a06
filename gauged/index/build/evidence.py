"""What is known of one session before it is read: its files, its hook events and its forks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gauged.core import machines
from gauged.evidence import segments
from gauged.evidence.segments import DamagedError, Segment
from gauged.evidence.snapshots import SnapshotStore
from gauged.harnesses.boots import Taken
from gauged.harnesses.memory import Subjects
from gauged.harnesses.payloads import HookEvent
from gauged.harnesses.protocol import Harness
from gauged.harnesses.reader import Reader
from gauged.index import tables
from gauged.index.tracking import Tracking


class Part(NamedTuple):
    """One generation of one of the session's files."""

    agent: str
    file: int
    size: int
    segments: Sequence[Segment] = ()
    """Those that a checkpoint has wholly read can be left out."""
    inherited_until: int | None = None
    """For a file of the session that a fork goes on from: see `Base.records`."""


class Evidence(NamedTuple):
    name: str
    harness: Harness
    archive: str
    snapshot_store: SnapshotStore
    parts: list[Part]
    """Its own transcripts, then those of its subagents."""
    subjects: Subjects
    tracking: Tracking
    path: str | None = None
    """That of its own first transcript."""
    changed_ns: int = 0
    metadata: Sequence[Part] = ()
    events: Sequence[HookEvent] = ()
    snapshots: Sequence[Taken] = ()
    """With `events`: for a checkpoint, only those that it has not seen."""
    inherited: frozenset[int] = frozenset()
    """The keys of the acts that it only copied from another session."""
    copied_sizes: Mapping[int, int] = {}
    """For the inherited replies whose usage was zeroed, the size of the original's request."""
    machine: str | None = None
    bases: Sequence[tables.Base] = ()
    disk_facts: Mapping[int, Any] = {}

    def prepare(self, reader: Reader) -> Reader:
        """Tell a reader of this session what lies outside its files."""
        root = self.subjects.tree and self.harness.root_of(self.subjects.tree)
        reader.root = machines.plain(str(root)) if root else None
        reader.disk_facts.known = self.disk_facts
        return reader


OnDamage = Callable[[Segment], None]
Opener = Callable[[Part, int, OnDamage], Iterator[bytes]]
"""Gives a part's bytes from an offset on."""


def from_archive(archive: str) -> Opener:
    def chunks(part: Part, offset: int, on_damage: OnDamage) -> Iterator[bytes]:
        """A damaged segment counts as one line, so that every reader numbers the lines alike."""
        for segment in part.segments:
            # The daemon may have archived more since the part's size was taken.
            if offset < segment.end and segment.offset < part.size:
                try:
                    data = segments.read(archive, segment)
                except DamagedError:
                    on_damage(segment)
                    yield b"\n"
                else:
                    yield data[max(0, offset - segment.offset) : part.size - segment.offset]

    return chunks
