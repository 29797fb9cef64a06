"""A session's status line: its context's size, the state of its cache, and its largest block."""

from typing import NamedTuple

import msgspec

from gauged.core import words
from gauged.core.prices import Tariff
from gauged.core.text import printable
from gauged.core.timeline import Label
from gauged.core.window import moment_of
from gauged.gauges.measures.stacks import frames_of
from gauged.index.queries.costs import PriceList
from gauged.index.tables import Latest

_SHORT_LIFE_MS = 300_000
_NAME_CHARS = 32


class StatusLine(NamedTuple):
    warm: str
    cold: str
    until_ms: int
    """When the cache expires, and `cold` takes the place of `warm`."""

    def at(self, now_ms: int) -> str:
        return self.warm if now_ms < self.until_ms else self.cold


def status_line(latest: Latest, prices: PriceList) -> StatusLine:
    if latest.changed_by:
        unknown = f"context after {latest.changed_by}: size known at the next request"
        return StatusLine(unknown, unknown, 0)

    def line(cache: str) -> str:
        return " · ".join([f"{words.short(latest.tokens)} context", cache, *_largest(latest)])

    if not (latest.life_ms and latest.at_ms):
        plain = line("cache expiry unknown" if latest.life_ms else "not cached")
        return StatusLine(plain, plain, 0)
    rates = prices.rates(Tariff(latest.model, latest.fast, latest.us_only, latest.longer_than))
    cost = f"{words.short(latest.tokens)} tokens"
    if rates:
        rate = rates.cache_write_1h if latest.life_ms > _SHORT_LIFE_MS else rates.cache_write
        cost = words.dollars(latest.tokens * rate / 1e6)
    until_ms = latest.at_ms + latest.life_ms
    until = words.minute(moment_of(until_ms)).rpartition(" ")[2]
    warm, cold = (
        f"cache warm until {until}, then {cost} to restart",
        f"cache cold, {cost} to restart",
    )
    return StatusLine(line(warm), line(cold), until_ms)


def _largest(latest: Latest) -> list[str]:
    if latest.largest is None:
        return []
    label = msgspec.msgpack.decode(latest.largest, type=Label)
    names = [words.last_part(frame.name) for frame in frames_of(label)]
    name = " ".join(" ".join(names or [label.source.replace("_", " ")]).split())
    shown = words.clipped(printable(name), _NAME_CHARS)
    return [f"largest: {shown} {words.short(latest.largest_tokens)}"]
