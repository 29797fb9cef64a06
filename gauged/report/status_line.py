"""A session's status line: its context's size, the state of its cache, and its largest block."""

import re
from typing import NamedTuple

import msgspec

from gauged.core import words
from gauged.core.prices import SHORT_LIFE_MS, Tariff
from gauged.core.text import printable
from gauged.core.timeline import Label
from gauged.core.window import DAY_MS, moment_of
from gauged.gauges.measures.stacks import frames_of
from gauged.index.queries.costs import PriceList
from gauged.index.tables import Latest

_NAME_CHARS = 32
_CLAUDE = "claude-"


class StatusLine(NamedTuple):
    warm: str
    cold: str
    until_ms: int = 0
    """When the cache expires, and `cold` takes the place of `warm`."""
    model: str = ""
    """The start of the name of the model whose cache it is. Empty if a change cannot be told."""
    with_another_model: str = ""

    def at(self, now_ms: int, model: str) -> str:
        """`model` is the one that the next request will go to."""
        if model.startswith(_CLAUDE) and not model.startswith(self.model):
            return self.with_another_model
        return self.warm if now_ms < self.until_ms else self.cold


def status_line(latest: Latest, prices: PriceList) -> StatusLine:
    if latest.changed_by:
        unknown = f"context after {latest.changed_by}: size known at the next request"
        return StatusLine(unknown, unknown)

    def line(cache: str) -> str:
        return " · ".join([f"{words.short(latest.tokens)} context", cache, *_largest(latest)])

    if not (latest.life_ms and latest.at_ms):
        plain = line("cache expiry unknown" if latest.life_ms else "not cached")
        return StatusLine(plain, plain)
    terms = latest.model, latest.fast, latest.us_only, latest.longer_than
    cost = f"{words.short(latest.tokens)} tokens"
    if rates := prices.rates(Tariff(*terms, latest.at_ms // DAY_MS)):
        rate = rates.cache_write_1h if latest.life_ms > SHORT_LIFE_MS else rates.cache_write
        cost = words.dollars(latest.tokens * rate / 1e6)
    until_ms = latest.at_ms + latest.life_ms
    until = words.minute(moment_of(until_ms)).rpartition(" ")[2]
    undated = re.fullmatch(rf"({_CLAUDE}[a-z0-9-]+?)(-\d{{8}})?", latest.model or "")
    return StatusLine(
        line(f"cache warm until {until}, then {cost} to continue"),
        line(f"cache cold, {cost} to continue"),
        until_ms,
        undated[1] if undated else "",
        line("cache cold: the model has changed"),
    )


def _largest(latest: Latest) -> list[str]:
    if latest.largest is None:
        return []
    label = msgspec.msgpack.decode(latest.largest, type=Label)
    names = [words.last_part(frame.name) for frame in frames_of(label)]
    name = " ".join(" ".join(names or [label.source.replace("_", " ")]).split())
    shown = words.clipped(printable(name), _NAME_CHARS)
    return [f"largest: {shown} {words.short(latest.largest_tokens)}"]
