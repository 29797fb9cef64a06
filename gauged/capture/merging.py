"""Adding files from another folder to an archive, with nothing doubled and nothing overwritten."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from gauged.capture.twins import link_if_memory
from gauged.core import machines
from gauged.core.text import clean
from gauged.evidence import segments
from gauged.evidence.catalog import File
from gauged.evidence.content import Content, Span
from gauged.evidence.copying import Captured
from gauged.evidence.masks import Masks
from gauged.evidence.places import Places
from gauged.evidence.segments import DamagedError, Segment
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import Role

_BATCH_FILES, _BATCH_BYTES = 500, 256 << 20


class Offer(NamedTuple):
    file: File
    """With the tree and path that it is to have here."""
    content: Callable[[], Content]
    is_latest: bool
    is_present: bool
    """Its source was still there."""


class Merged(Struct):
    new_files: int = 0
    """Generations that were not held."""
    grown_files: int = 0
    already_held: int = 0
    new_bytes: int = 0
    damaged: list[str] = []
    """The files of which a part could not be read."""


class Merger:
    """A `mirror` keeps each path and generation. Otherwise a copy from anywhere will do."""

    def __init__(self, stores: Stores, *, mirror: bool) -> None:
        self.merged = Merged()
        self._stores, self._archive, self._is_mirror = stores, stores.archive, mirror
        self._places, self._offers = Places(stores), dict[int, Offer]()
        self._masks = Masks.of(stores.ledger)
        self._copies: dict[str, list[File]] = defaultdict(list)
        for file in () if mirror else stores.archive.catalog.files():
            self._copies[self._places.identity(file.tree, file.path)].append(file)

    def add(self, offers: Sequence[Offer], advance: Callable[[int], None]) -> None:
        """Give the generations of each path in order."""
        archive, catalog = self._archive, self._archive.catalog
        for batch in _batches(offers):
            with archive.writing(), archive.staging("batch") as folder:
                captured = [one for offer in batch if (one := self._stage(folder, offer))]
                archive.enter(captured)
                for one in captured:
                    catalog.part_twins(one.path)
            advance(len(batch))
        with archive.writing():
            for file, _, is_latest, is_present in offers:
                if is_latest and not is_present:
                    catalog.lost([file.path])
                elif is_latest and not catalog.is_present(file.path) and catalog.latest(file.path):
                    catalog.saw(file.path, None)

    def original(self, file: File) -> Content | None:
        """What was offered for a file that is held, to repair it from."""
        return offer.content() if (offer := self._offers.get(file.id)) else None

    def _stage(self, folder: str, offer: Offer) -> Captured | None:
        file, content = offer.file, offer.content()
        own = self._archive.catalog.generations(file.path)
        for shorter in (one for one in own if self._masks and one.size < file.size):
            self._mask_end(shorter, content)
        if held := self._match(offer, content, own):
            self._offers[held.id], target = offer, held
            is_own = machines.have_one_origin(held.path, file.path)
            spans = list(content.lacking_in(self._archive.content(held))) if is_own else []
            if held.path != file.path and file.size:
                link_if_memory(self._stores, file.tree, file.path, held.tree, held.path)
        else:
            taken = [one.generation for one in own]
            is_free = file.generation not in taken and (self._is_mirror or not own)
            target = file._replace(generation=file.generation if is_free else max(taken) + 1)
            spans = list(content.pieces)
        staged = [
            segments.stage(folder, Segment(*_label(target, start, data), file.mtime_ns), data)
            for start, data in self._read(file, content, spans)
        ]
        self.merged.new_files += bool(staged and not held)
        self.merged.grown_files += bool(staged and held)
        self.merged.already_held += not spans
        self.merged.new_bytes += sum(one.segment.length for one in staged)
        return Captured(target.path, staged, None) if staged else None

    def _mask_end(self, held: File, longer: Content) -> None:
        """It can end in the start of a scrubbed string, which only the rest showed to be one."""
        archive, start = self._archive, max(0, held.size - self._masks.margin_bytes)
        for segment in archive.catalog.segments(held, from_byte=start):
            with contextlib.suppress(DamagedError):
                data = longer.read(Span(segment.offset, segment.end))
                if self._masks.may_have_covered_end(segments.read(archive.folder, segment), data):
                    archive.write(segment._replace(xxh128=segments.digest(data)), data)

    def _read(self, file: File, content: Content, spans: list[Span]) -> Iterator[tuple[int, bytes]]:
        is_whole = sum(end - start for start, end in content.pieces) >= file.size
        for span in spans:
            with contextlib.suppress(DamagedError):
                yield span.start, content.read(span)
                continue
            is_whole = False
        if spans and not is_whole:
            self.merged.damaged.append(clean(file.path))

    def _match(self, offer: Offer, content: Content, own: list[File]) -> File | None:
        """A held file that has these bytes, or that this machine's copy of them can complete."""
        file, trees = offer.file, self._stores.trees
        if self._is_mirror and file.generation not in (one.generation for one in own):
            return None
        copies = self._copies.get(self._places.identity(file.tree, file.path), ())
        others = [one for one in copies if one.path != file.path]
        is_transcript = trees.role(file) is Role.TRANSCRIPT
        # Those that have all of it come first, and of those the likeliest.
        for held in sorted(
            (*own, *others),
            key=lambda one: (one.size < file.size and not self._is_mirror, one.id != file.id),
        ):
            is_same_machine = machines.have_one_origin(held.path, file.path)
            if held.size != file.size:
                fits = not segments.is_document(file.path)
                fits &= held.size > file.size or held in own or (is_transcript and is_same_machine)
            else:
                # A text that comes back after another is a version of its own.
                is_current = offer.is_latest and held == self._archive.catalog.latest(held.path)
                is_its_copy = held.mtime_ns == file.mtime_ns or is_current or held not in own
                fits = is_transcript or is_its_copy
            agrees = fits and self._archive.content(held).agrees_with(content)
            if agrees or (agrees is None and held.id == file.id):
                return held
        return None


def _label(file: File, offset: int, data: bytes) -> tuple[str, str, int, int, int, str]:
    return file.tree, file.path, file.generation, offset, len(data), segments.digest(data)


def _batches(offers: Sequence[Offer]) -> Iterator[list[Offer]]:
    """No batch names a path twice: the second must see what the first wrote."""
    rounds: dict[int, list[Offer]] = defaultdict(list)
    turns: dict[str, int] = {}
    for offer in offers:
        turn = turns[offer.file.path] = turns.get(offer.file.path, -1) + 1
        rounds[turn].append(offer)
    for some in rounds.values():
        batch, size = [], 0
        for offer in some:
            batch.append(offer)
            size += offer.file.size
            if len(batch) == _BATCH_FILES or size > _BATCH_BYTES or offer is some[-1]:
                yield batch
                batch, size = [], 0
