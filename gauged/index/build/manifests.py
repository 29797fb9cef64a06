"""A session's boots as rows: its loads, how they were carried, and their items by hash."""

from collections.abc import Iterator

import msgspec

from gauged.core.boots import Boot, HeldResult
from gauged.core.steps import UNKNOWN, Bundle, Kind
from gauged.core.text import key_of
from gauged.core.timeline import Source, boot_tokens
from gauged.core.tokens import pieces_of
from gauged.evidence import segments
from gauged.index import tables
from gauged.index.build.load_costs import LoadCosts, rough_tokens
from gauged.index.build.sizing import LEAST_TOKENS, Sized
from gauged.index.tables import Row


class SharedRows:
    """Bundles and texts are shared between sessions, so one run of a process emits each once."""

    def __init__(self) -> None:
        self._bundles: set[int] = set()
        self._texts: set[int] = set()

    def bundle(self, bundle: Bundle) -> Iterator[Row]:
        if bundle.key in self._bundles:
            return
        self._bundles.add(bundle.key)
        for position, item in enumerate(bundle.items):
            text = None if item.form == UNKNOWN else key_of(item.text)
            described = (item.kind, item.name, item.path, item.form, item.origin, item.owner)
            yield tables.BundleItem(bundle.key, position, *described, text)
            yield from () if text is None else self.text(item.text)

    def text(self, text: str) -> Iterator[Row]:
        if (key := key_of(text)) not in self._texts:
            self._texts.add(key)
            pieces = msgspec.msgpack.encode(pieces_of(text))
            yield tables.Text(key, len(text), pieces, segments.compress(text.encode()))


def boot_rows(
    number: int,
    boot: Boot,
    sized: Sized,
    carried: LoadCosts,
    numbers: Iterator[int],
    shared: SharedRows,
) -> Iterator[Row]:
    assert boot.start
    context, first = sized.context.number, boot.requests[0] if boot.requests else None
    blocks = sized.context.held_by(sized.indexes[first]) if first in sized.indexes else []
    loaded = [held for held in boot.held if held.bundle.items]
    loaded_at = {held.place for held in loaded if held.since == 0}
    said = [block for block in blocks if block.label.source is not Source.BOOT]
    yield tables.Boot(
        number=number,
        place=boot.start.place,
        context=context,
        at_ms=boot.start.at_ms,
        cause=boot.cause,
        version=boot.version,
        model=first.model if first else None,
        first_tokens=_first_tokens(boot, first.size if first else 0),
        tokens=boot_tokens(blocks),
        said_tokens=sum(block.tokens for block in said if block.place not in loaded_at),
        requests=len(boot.requests),
        bundles=msgspec.msgpack.encode([held.bundle.key for held in loaded if held.since == 0]),
        evidence=_evidence(boot),
        unknown=" ".join(boot.unknown),
        last_tokens=(boot.requests[-1].size + boot.requests[-1].output or None) if first else None,
        carried_tokens=sum(request.size for request in boot.requests),
        repeated_chars=_needless_chars(boot, boot.repeated),
        superseded_chars=_needless_chars(boot, boot.superseded),
    )
    for held in loaded:
        load = next(numbers)
        where, at_boot = (load, held.place, context, held.at_ms), held.since == 0
        yield tables.Load(*where, number, held.bundle.key, held.evidence, at_boot, held.pushed)
        yield from shared.bundle(held.bundle)
        of_boot = at_boot and not held.came_later
        for stretch in carried.stretches(boot, held):
            yield tables.Carried(next(numbers), *stretch, load, held.bundle.key, of_boot)


def _needless_chars(boot: Boot, results: list[HeldResult]) -> int:
    """Times the requests that carried them for nothing."""
    end = len(boot.requests)
    return sum(
        r.chars * ((end if r.until is None else r.until) - r.needless_since) for r in results
    )


def _first_tokens(boot: Boot, size: int) -> int | None:
    """The first request's size. None where a gateway reported far less than it must have held."""
    listed = [held for held in boot.held if held.since == 0 and held.evidence == "observed"]
    return size if size >= max(LEAST_TOKENS, rough_tokens(listed) / 10) else None


def _evidence(boot: Boot) -> str:
    """Were the boot's instruction files observed, reconstructed or unknown?"""
    if any(held.evidence == "reconstructed" and held.since == 0 for held in boot.held):
        return "reconstructed"
    return UNKNOWN if Kind.INSTRUCTION in boot.unknown else "observed"
