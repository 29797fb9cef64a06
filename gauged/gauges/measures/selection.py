"""Which sessions a report or a table is about."""

from datetime import datetime, time, timedelta

from msgspec import Struct

from gauged.core import machines, words
from gauged.core.privacy import Own
from gauged.core.window import day_of, last_days, moment_of, ms_of
from gauged.harnesses import registry
from gauged.index.queries.sessions import title_of
from gauged.index.queries.view import View

UNUSED_AFTER_DAYS = 30


class Selection(Struct):
    since: datetime | None
    until: datetime | None
    time_zone: Own
    project: str | None
    session: str | None
    mode: Own | None
    is_week: bool
    """Seven days of the user's calendar."""
    redacted: bool = False
    """Names, paths and ids are stand-ins, here and in all that goes with this."""
    title: str | None = None
    """That of `session`."""
    machine: str | None = None
    """`this`, or an imported one."""
    harness: Own | None = None

    def lately(self, now: datetime) -> str:
        """What counts as used: the last 30 days, or the window if that is longer."""
        if self.since is None:
            return "used so far" if self.until else "ever used"
        return f"used in {max(UNUSED_AFTER_DAYS, ((self.until or now) - self.since).days)} days"

    def options(self, now: datetime) -> str:
        """Those that select the same days. A project or a session would be the user's text."""
        since_ms, until_ms = (ms_of(one) if one else None for one in (self.since, self.until))
        if (since_ms, until_ms) == last_days(7, now):
            return ""
        since = f" --since {day_of(since_ms)}" if since_ms is not None else ""
        return since + (f" --until {day_of(until_ms - 1)}" if until_ms else "") or " --all"

    def described(self) -> str:
        until = self.until and words.day(self.until - timedelta(milliseconds=1))
        if self.since and self.is_week:
            span = f"week to {words.day(self.since + timedelta(days=6.5))} ({self.time_zone})"
        elif self.since:
            span = f"{words.day(self.since)} to {until or 'now'} ({self.time_zone})"
        else:
            span = f"up to {until} ({self.time_zone})" if until else "all history"
        project = self.project and f"project {words.path(self.project)}"
        session = self.session and f"session {self.session}"
        session = f"{session} ({words.clipped(self.title, 50)})" if self.title else session
        mode = self.mode and f"{self.mode} only"
        is_this = self.machine == machines.THIS
        machine = self.machine and ("this machine" if is_this else f"machine {self.machine}")
        harness = self.harness and registry.by_name()[self.harness].title
        redacted = "redacted" if self.redacted else None
        return ", ".join(filter(None, (span, project, session, mode, machine, harness, redacted)))


def selection_of(view: View) -> Selection:
    window, project, session, mode, machine, harness = view.scope.filter
    since, until = map(moment_of, window)
    last = (until - timedelta(milliseconds=1) if until else view.now).astimezone()
    first = since and since.astimezone()
    is_week = bool(first and first.time() == time.min and (last.date() - first.date()).days == 6)
    zone, title = last.tzname() or "UTC", session and title_of(view.db, session)
    return Selection(
        since,
        until,
        zone,
        project,
        session,
        mode,
        is_week,
        title=title,
        machine=machine,
        harness=harness,
    )
