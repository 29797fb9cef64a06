"""A session's boots as rows: its loads, how they were carried, and their items by hash."""

import itertools
from collections.abc import Iterator, Sequence

import msgspec

from gauged.core.boots import BilledRequest, Boot, HeldBundle
from gauged.core.prices import longer_than
from gauged.core.steps import UNKNOWN, Bundle, Kind
from gauged.core.text import key_of
from gauged.core.tokens import pieces_of
from gauged.evidence import segments
from gauged.index import tables
from gauged.index.tables import Row

# Only for placing an item within the cached prefix. No reported size uses it.
_CHARS_PER_TOKEN = 3.5
_LEAST_TOKENS = 20
_FRONT = (Kind.TOOL, Kind.MCP_TOOL, Kind.SYSTEM_PROMPT)
_HOUR_MS = 3_600_000
_Paid = tuple[int | None, str | None, bool, bool, int, float, float, float, float]
"""Time, price terms, and how often the tokens were fresh, written, written for 1h and read."""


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
    number: int, context: int, boot: Boot, numbers: Iterator[int], shared: SharedRows
) -> Iterator[Row]:
    assert boot.start
    first = boot.requests[0] if boot.requests else None
    said = "\n".join(boot.conversation)
    scale = max(1.0, boot.conversation_chars / (len(said) or 1))
    conversation = [round(count * scale) for count in pieces_of(said)]
    first_size = first.size if first else 0
    # About where in its context the boot ends and what was said begins.
    boot_end = max(1.0, first_size - boot.conversation_chars / _CHARS_PER_TOKEN)
    positions = list(_positions(boot, boot_end))
    yield tables.Boot(
        number=number,
        place=boot.start.place,
        context=context,
        at_ms=boot.start.at_ms,
        cause=boot.cause,
        version=boot.version,
        model=first.model if first else None,
        first_tokens=_first_tokens(boot, first_size),
        first_key=boot.first_key,
        copied_key=boot.copied_key,
        requests=len(boot.requests),
        conversation=msgspec.msgpack.encode(conversation),
        bundles=msgspec.msgpack.encode([h.bundle.key for h, *_ in positions if h.since == 0]),
        evidence=_evidence(boot),
        unknown=" ".join(boot.unknown),
        last_tokens=(boot.requests[-1].size + boot.requests[-1].output or None) if first else None,
        carried_tokens=sum(request.size for request in boot.requests),
        repeated_chars=sum((len(boot.requests) - since) * n for since, n in boot.repeated),
        superseded_chars=sum((len(boot.requests) - since) * n for since, n in boot.superseded),
    )
    for held, start, end in positions:
        load = next(numbers)
        where, at_boot = (load, held.place, context, held.at_ms), held.since == 0
        yield tables.Load(*where, number, held.bundle.key, held.evidence, at_boot, held.pushed)
        yield from shared.bundle(held.bundle)
        of_boot = at_boot and not held.came_later
        for stretch in _stretches(boot.requests[held.since : held.until], start, end):
            yield tables.Carried(next(numbers), *stretch, load, held.bundle.key, of_boot)
    for stretch in _stretches(boot.requests, 0, boot_end):
        yield tables.BootCarried(next(numbers), *stretch, number)


def _first_tokens(boot: Boot, size: int) -> int | None:
    """The first request's size. None where a gateway reported far less than it must have held."""
    listed = [held for held in boot.held if held.since == 0 and held.evidence == "observed"]
    return size if size >= max(_LEAST_TOKENS, _tokens(listed) / 10) else None


def _evidence(boot: Boot) -> str:
    """Were the boot's instruction files observed, reconstructed or unknown?"""
    if any(held.evidence == "reconstructed" and held.since == 0 for held in boot.held):
        return "reconstructed"
    return UNKNOWN if Kind.INSTRUCTION in boot.unknown else "observed"


def _positions(boot: Boot, boot_end: float) -> Iterator[tuple[HeldBundle, float, float]]:
    """Where each bundle lies in the context: tools and system prompt first, then messages."""
    sizes: Sequence[int] = [request.size for request in boot.requests]
    loaded = [held for held in boot.held if held.bundle.items]
    firsts = {held: held.bundle.items[0] for held in loaded}
    front = [held for held, item in firsts.items() if item.kind in _FRONT and not item.form]
    rest = [held for held in loaded if held.since == 0 and held not in front]
    front_end = max(1.0, _tokens([held for held in front if held.since == 0]))
    rest_start = max(0.0, boot_end - _tokens(rest))
    for held in loaded:
        if held in front:
            yield held, 0, front_end
        elif held.since == 0 or held.since >= len(sizes) or held.evidence == "reconstructed":
            yield held, rest_start, boot_end
        else:
            yield held, sizes[held.since - 1], max(1, sizes[held.since])


def _tokens(loads: list[HeldBundle]) -> float:
    return sum(len(item.text) for held in loads for item in held.bundle.items) / _CHARS_PER_TOKEN


def _stretches(requests: Sequence[BilledRequest], start: float, end: float) -> Iterator[_Paid]:
    """How these requests paid for the context's tokens from `start` to `end`.

    A cache holds a prefix: a request reads the first tokens, writes the next and sends the rest.
    Each hour of the clock has rows of its own, so that a cost lands in the right day and week.
    """
    sized = (request for request in requests if request.size)
    for _, alike in itertools.groupby(sized, lambda r: ((r.at_ms or 0) // _HOUR_MS, _terms(r))):
        stretch = list(alike)
        fresh = written = long = read = 0.0
        for request in stretch:
            if request.read >= end:
                read += 1
                continue
            high = min(end, request.size)
            low = min(start, high - 1)
            was_read = min(1.0, max(0.0, (request.read - low) / (high - low)))
            cached = min(1.0, max(0.0, (request.read + request.written - low) / (high - low)))
            read += was_read
            long += (cached - was_read) * request.long_share
            written += (cached - was_read) * (1 - request.long_share)
            fresh += 1 - cached
        at_ms, terms = stretch[0].at_ms, _terms(stretch[0])
        yield at_ms, *terms, _short(fresh), _short(written), _short(long), _short(read)


def _terms(request: BilledRequest) -> tuple[str | None, bool, bool, int]:
    return request.model, request.fast, request.us_only, longer_than(request.size)


def _short(times: float) -> float:
    """SQLite stores a small whole number in one byte and a fraction in eight."""
    return round(times) if abs(times - round(times)) < 1e-4 else round(times, 4)
