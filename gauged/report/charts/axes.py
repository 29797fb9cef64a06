"""Scales for the charts. Positions are in percent, so a chart fits any width."""

import math
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from gauged.core import words
from gauged.core.window import day_of, ms_of

_TICKS = 4
_MONTHS_FROM_DAYS = 250


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(100 * min(1.0, max(0.0, share)), 2)


def amounts(least: float, most: float) -> Axis:
    """It starts near the least value, not at zero: a change of a twentieth should show."""
    rough = max(most - least, most / 10, 4) / _TICKS
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first, last = math.floor(least / step), math.floor(most / step) + 1
    ticks = [(float(n * step), words.short(n * step)) for n in range(first, last + 1)]
    return Axis(first * step, last * step, ticks)


def days(first_ms: int, last_ms: int) -> Axis:
    first, last = day_of(first_ms), day_of(last_ms)
    count = (last - first).days + 1
    step = math.ceil(count / _TICKS)
    marked = (noon_of(first + timedelta(n)) for n in range(step // 2, count, step))
    label = "{0:%b %Y}" if count > _MONTHS_FROM_DAYS else "{0.day} {0:%b}"
    ticks = [(float(ms_of(noon)), label.format(noon)) for noon in marked]
    half_day_ms = 43_200_000
    return Axis(ms_of(noon_of(first)) - half_day_ms, ms_of(noon_of(last)) + half_day_ms, ticks)


def noon_of(day: date) -> datetime:
    return datetime.combine(day, time(12)).astimezone()


def apart(places: list[float], gap: float) -> list[float]:
    """Rising percentages, moved just so far that no two are within `gap`."""
    moved: list[float] = []
    for number, place in enumerate(places):
        room = 100 - gap * (len(places) - 1 - number)
        moved.append(round(min(room, max(place, moved[-1] + gap if moved else 0)), 2))
    return moved
