"""Spans of time, as people type them, in the user's own time zone."""

import math
import re
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from gauged.core.errors import GaugedError

DAY_MS = 86_400_000
NEVER_MS = 1 << 62
"""Stands for an open end in a query."""
_AGO = re.compile(r"(\d{1,5})\s*(h|hours?|d|days?|w|weeks?|mo|months?|y|years?)(?:\s+ago)?")
_DAYS = {"d": 1, "w": 7, "m": 30, "y": 365}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WITH_YEAR = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


class Window(NamedTuple):
    """From `since_ms` up to, but without, `until_ms`. None leaves that end open."""

    since_ms: int | None = None
    until_ms: int | None = None

    @property
    def end_ms(self) -> int:
        """A span "to now" allows a day for clocks that differ, and leaves out dates beyond."""
        if self.until_ms is not None:
            return self.until_ms
        return NEVER_MS if self.since_ms is None else ms_of(datetime.now(UTC)) + DAY_MS

    def holds(self, at_ms: float) -> bool:
        return (self.since_ms or 0) <= at_ms < self.end_ms

    def widened(self, days: int) -> "Window":
        """The same window, beginning this many days earlier."""
        return self._replace(since_ms=self.since_ms and self.since_ms - days * DAY_MS)

    def previous(self, now_ms: int) -> "Window | None":
        """The window to compare with: as many days before, ending at the same time of day."""
        if self.since_ms is None or self.since_ms >= now_ms:
            return None
        until_ms = min(self.until_ms or now_ms, now_ms)
        since, until = (datetime.fromtimestamp(ms / 1000) for ms in (self.since_ms, until_ms))  # noqa: DTZ006
        days = timedelta(math.ceil((until - since) / timedelta(1)))
        try:
            return Window(ms_of(since - days), ms_of(until - days))
        except (ValueError, OverflowError):
            return None


def last_days(count: int, now: datetime) -> Window:
    """Today and the days before it."""
    return Window(_start_of(now.astimezone().date() - timedelta(days=count - 1)))


def parse_window(since: str | None, until: str | None, now: datetime) -> Window:
    """A day named as `until` is included."""
    window = Window(
        None if since is None else parse_moment(since, now, "--since"),
        None if until is None else parse_moment(until, now, "--until", end=True),
    )
    if window.since_ms is not None and window.until_ms is not None:  # noqa: SIM102
        if window.since_ms >= window.until_ms:
            raise GaugedError(f"--since {since} is not before --until {until}. Swap them.")
    return window


def parse_moment(typed: str, now: datetime, option: str, *, end: bool = False) -> int:
    """The moment that was typed. For a day, its start; with `end`, the start of the next."""
    try:
        moment = _parse(typed.strip().lower(), now.astimezone())
        if isinstance(moment, datetime):
            return ms_of(moment)
        return _start_of(moment + timedelta(days=end))
    except (ValueError, OverflowError):
        unclear = re.fullmatch(r"\d{1,2}[/.-]\d{1,2}([/.-]\d{2,4})?", typed.strip())
        why = "could be day first or month first" if unclear else "is not a date that gauged knows"
        raise GaugedError(
            f"{option} {typed!r} {why}. "
            "Write it like 2026-03-14, '14 Mar', yesterday, monday or 30d."
        ) from None


def _parse(typed: str, now: datetime) -> date:
    today = now.date()
    if typed in ("today", "yesterday"):
        return today - timedelta(days=typed == "yesterday")
    if typed == "now":
        return now
    if typed in ("this week", "this month"):
        return today - timedelta(today.weekday() if "week" in typed else today.day - 1)
    if ago := _AGO.fullmatch(re.sub(r"^(last|an?) (?=hour|day|week|month|year)", "1 ", typed)):
        count, unit = int(ago[1]), ago[2][0]
        return (
            now - timedelta(hours=count) if unit == "h" else today - timedelta(count * _DAYS[unit])
        )
    for number, weekday in enumerate(_WEEKDAYS):
        if typed.removeprefix("last ") in (weekday, weekday[:3]):
            back = (today.weekday() - number) % 7
            return today - timedelta(back or 7 * typed.startswith("last "))
    if ":" in typed:
        return datetime.fromisoformat(typed.upper())
    if re.fullmatch(r"\d{8}", typed):
        return date.fromisoformat(typed)
    words = " ".join(re.findall(r"\d+|[a-z]{3,}", re.sub(r"\bsept\b", "sep", typed)))
    for text in (words, f"{words} {today.year}", f"{words} {today.year - 1}"):
        for layout in _WITH_YEAR:
            try:
                day = datetime.strptime(text, layout).date()  # noqa: DTZ007
            except ValueError:
                continue
            if text == words or day <= today:
                return day
    raise ValueError(typed)


def _start_of(day: date) -> int:
    return ms_of(datetime.combine(day, time.min))


def ms_of(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def moment_of(at_ms: int | None) -> datetime | None:
    return None if at_ms is None else datetime.fromtimestamp(at_ms / 1000, UTC)


def day_of(at_ms: int) -> date:
    """In the user's time zone."""
    return datetime.fromtimestamp(at_ms / 1000, UTC).astimezone().date()
