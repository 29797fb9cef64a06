"""Whether gauged is seeing and keeping everything, and what to run if it is not."""

import contextlib
import functools
import os
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gauged.capture import discovery, events, unwanted
from gauged.capture.exclude_patterns import Exclusions
from gauged.capture.exclusions import SourceFilter
from gauged.core import machines
from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.core.text import clean
from gauged.core.window import DAY_MS
from gauged.evidence import spool
from gauged.evidence.copying import Source
from gauged.evidence.ledger import Event
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.hooks import NO_EVENTS, SILENT, TAIL_BYTES, Hooks, Work, hooks_of
from gauged.harnesses.payloads import HookEvent, PayloadError
from gauged.index.store import Synced
from gauged.system import locks
from gauged.system.home import TRIAL_PREFIX, Home

_NEWS_FOR_MS = 7 * DAY_MS
# Twice the time between two of the daemon's scans.
_STALLED_AFTER_MS = 600_000
# A file's time comes from a coarser clock, or from another machine's.
_CLOCK_SLACK_MS = 60_000
_RECENT_MS = 7 * DAY_MS


class Changed(NamedTuple):
    """A file in a tree, archived or not."""

    at_ms: int
    source: Source


class _Silence(NamedTuple):
    """Work in a transcript of which no hook event arrived."""

    hooks: Hooks
    cwd: str | None
    folder: str
    """The transcript's folder, which stands for its project."""
    at_ms: int


class _Events:
    """The events so far. The spool is read first, since the daemon moves them to the ledger."""

    def __init__(self, stores: Stores) -> None:
        self._ledger, payloads = stores.ledger, registry.default().payloads
        self._spooled: dict[str, int] = {}
        self._spooled_calls: set[str] = set()
        self._spooled_starts: list[Event] = []
        for at_ms, head in spool.heads(stores.home):
            for session in payloads.sessions_named_in(head):
                self._spooled[session] = max(at_ms, self._spooled.get(session, 0))
            self._spooled_calls.update(payloads.calls_named_in(head))
            if payloads.start_event.encode() in head:
                with contextlib.suppress(PayloadError):
                    self._spooled_starts.append(events.parse(spool.unwrap(head), at_ms))

    def last_ms(self, session: str) -> int:
        """0 if it has no event."""
        return max(self._spooled.get(session, 0), self._ledger.last_event_ms(session))

    def has_call(self, session: str, call_id: str) -> bool:
        return call_id in self._spooled_calls or any(
            event.interpreted().call_id == call_id for event in self._ledger.events(session)
        )

    def has_resume(self, cwd: str | None, after_ms: int, before_ms: int) -> bool:
        """Older versions announce a fork as a resume of its parent."""
        starts = (one for one in self._starts if after_ms <= one.at_ms <= before_ms)
        return any((one.start, one.cwd) == ("resume", cwd) for one in starts)

    @functools.cached_property
    def _starts(self) -> list[HookEvent]:
        start_event = registry.default().payloads.start_event
        recorded = self._ledger.latest_events(start_event)
        return [event.interpreted() for event in (*self._spooled_starts, *recorded)]


def has_hooks(synced: Synced) -> bool:
    return any(hooks.are_installed() for hooks in hooks_of(synced.stores.ledger.harnesses()))


def findings(synced: Synced, now_ms: int) -> Iterator[Finding]:
    stores, changed = synced.stores, changed_since_install(synced.stores, now_ms)
    yield from of_hooks(stores, changed)
    if has_hooks(synced):
        yield from of_daemon(stores, changed)
    if stores.home.overflow.exists():
        message = "Some hook events were dropped, because the spool was full or unwritable."
        yield Finding("events_dropped", message, "gauged doctor")
    yield from of_config(stores)
    yield from of_expiry(synced.db, stores, now_ms)
    yield from of_foreign_files(stores)
    yield from of_excluded_sessions(synced.db, stores)
    yield from of_unread_history(stores)
    entries = discovery.hosts_found(stores)
    if places := [one.body.place for one in entries if one.at_ms > now_ms - _NEWS_FOR_MS]:
        message = "History of Cowork or another host was found, and is archived and counted too."
        yield Finding("found_history", message, None, places)


def changed_since_install(
    stores: Stores, now_ms: int, unarchived: Iterable[Source] = ()
) -> list[Changed]:
    """The files written since the hooks were installed, the newest first."""
    since_ms = min(_installed_since_ms(stores).values(), default=None)
    if since_ms is None:
        return []
    until_ms = now_ms + _CLOCK_SLACK_MS
    held = stores.archive.catalog.changed_between(since_ms * 10**6, until_ms * 10**6)
    own = (file for file in held if not machines.is_imported(file.path))
    changed = [Changed(file.mtime_ns // 10**6, Source(file.tree, file.path)) for file in own]
    for source in unarchived:
        with contextlib.suppress(OSError):
            changed.append(Changed(os.stat(source.path).st_mtime_ns // 10**6, source))
    return sorted((one for one in changed if since_ms < one.at_ms <= until_ms), reverse=True)


def of_daemon(stores: Stores, changed: list[Changed]) -> Iterator[Finding]:
    """A daemon that is not running is no fault until something is written that it misses."""
    passed_ms, is_failing = 0, False
    # The daemon rewrites this file as it works, and leaves it empty unless it is failing.
    with contextlib.suppress(FileNotFoundError):
        status = stores.home.last_pass.stat()
        passed_ms, is_failing = status.st_mtime_ns // 10**6, bool(status.st_size)
    missed_ms = changed[0].at_ms - passed_ms if changed else 0
    cause = None
    if (is_failing or missed_ms > 0) and locks.is_locked(stores.home.lock("daemon")):
        if is_failing or (passed_ms and missed_ms > _STALLED_AFTER_MS):
            cause = "is failing or stuck"
    elif missed_ms > 0:
        cause = "is not running"
    if cause:
        message = (
            f"Archiving has stopped, except while a command runs, because the daemon {cause}. "
            "What Claude Code deletes meanwhile is lost."
        )
        yield Finding("archiving_stopped", message, "gauged doctor")


def of_config(stores: Stores) -> Iterator[Finding]:
    if stores.config_mistakes:
        message = "Part of config.toml is ignored, because of a mistake."
        yield Finding("config_mistake", message, "gauged doctor", stores.config_mistakes)


def of_expiry(db: sqlite3.Connection, stores: Stores, now_ms: int) -> Iterator[Finding]:
    if stores.settings.archive.retention_days is None:
        return
    from gauged.capture import retention

    if (overdue := retention.due(db, stores, now_ms)) and overdue.hold:
        message = f"{overdue.described()}. The expiry waits for a yes, because {overdue.hold}."
        yield Finding("expiry_waits", message, "gauged archive expire", overdue.memories)


def of_foreign_files(stores: Stores) -> Iterator[Finding]:
    if paths := sorted({clean(file.path) for file in unwanted.foreign_files(stores)}):
        message = "An earlier release archived files from a memory folder that are not memories."
        yield Finding("foreign_files", message, "gauged archive forget --foreign", paths)


def of_excluded_sessions(db: sqlite3.Connection, stores: Stores) -> Iterator[Finding]:
    if names := unwanted.excluded_sessions(db, stores):
        message = "The archive holds sessions that worked in an excluded folder."
        yield Finding("excluded_sessions", message, "gauged archive forget --excluded", names)


def of_unread_history(stores: Stores) -> Iterator[Finding]:
    if roots := discovery.unread(stores):
        message = "Another config folder holds history that is neither archived nor counted."
        run = "gauged install --config-dir FOLDER"
        yield Finding("unread_history", message, run, [clean(str(root)) for root in roots])
    if roots := discovery.unread_on_windows(stores):
        message = "The Windows side holds history that is neither archived nor counted."
        run = "CLAUDE_CONFIG_DIR=FOLDER gauged sync"
        # One folder of a profile brings in its other tasks.
        named = [root for root in roots if not stores.trees.harness_of(root).is_task(root)]
        yield Finding("windows_history", message, run, [clean(str(r)) for r in named or roots[:1]])


def of_hooks(stores: Stores, changed: Iterable[Changed]) -> list[Finding]:
    """One finding for each cause that keeps hook events from arriving."""
    every = hooks_of(stores.ledger.harnesses())
    every = [hooks for hooks in every if not hooks.harness.is_task(hooks.root)]
    certain = {one: list(of_settings(stores.home, one)) for one in every if one.are_installed()}
    if not certain and not any(one.hooks() for one in stores.trees.in_use()):
        return []
    if not certain:
        absent = Finding("no_hooks", "The hooks are not installed.", "gauged install")
        return list(filter(None, map(_unreadable, every))) or [absent]
    found = [finding for some in certain.values() for finding in some]
    unexplained = [hooks for hooks in every if not certain.get(hooks)]
    causes = {one: _cause(one.hooks, one.cwd) for one in _silent_work(stores, unexplained, changed)}
    found += filter(None, causes.values())
    if unknown := [work for work, cause in causes.items() if not cause]:
        found.append(_of_unknown_cause(unknown))
    merged: dict[str, Finding] = {}
    for finding in found:
        first = merged.setdefault(finding.message, finding)
        first.names = list(dict.fromkeys(map(clean, (*first.names, *finding.names))))
    return list(merged.values())


def of_settings(home: Home, hooks: Hooks) -> Iterator[Finding]:
    """What in a config folder's settings is sure to stop the record, in every project."""
    yield from hooks.blockers()
    scripts = hooks.scripts()
    runnable = (script for script in scripts if os.access(script, os.X_OK))
    if scripts and not (home.hook.exists() and any(map(home.hook.samefile, runnable))):
        message = (
            "No hook event arrives: the hooks' script is missing or in another data folder, as "
            "when that was moved."
        )
        yield Finding("hooks_elsewhere", message, _install(hooks), [str(hooks.root)])


def _installed_since_ms(stores: Stores) -> dict[Path, int]:
    """When each config folder got the hooks. A new ledger goes by the script's age."""
    times = stores.ledger.install_times_ms()
    first_ms = min(times.values(), default=None)
    if first_ms is None and stores.home.hook.exists():
        first_ms = stores.home.hook.stat().st_mtime_ns // 10**6
    return {root: times.get(root, first_ms) for root in stores.ledger.roots()} if first_ms else {}


def _silent_work(stores: Stores, among: list[Hooks], changed: Iterable[Changed]) -> list[_Silence]:
    """Of each project in recent use, the latest work if no hook told of it.

    So one session with events ends the warning. Work is dated by its records, since a restore
    gives an old file today's time.
    """
    installed_ms = _installed_since_ms(stores)
    trees = {one.harness.tree_of(one.root): one for one in among if one.root in installed_ms}
    arrived, sources, newest_ms = _Events(stores), SourceFilter(stores), None
    covered_ms: dict[str, int] = {}
    silent: dict[str, _Silence] = {}
    for at_ms, source in changed:
        hooks, folder = trees.get(source.tree), os.path.dirname(source.path)
        judged_ms = max(covered_ms.get(folder, 0), silent[folder].at_ms if folder in silent else 0)
        if not hooks or at_ms <= judged_ms:
            continue
        harness, since_ms = hooks.harness, installed_ms[hooks.root]
        if source.path != next(harness.transcripts_of(source.tree, source.path), None):
            continue
        newest_ms = newest_ms or at_ms
        if at_ms < newest_ms - _RECENT_MS:
            break
        session = clean(harness.classify(source.tree, source.path).session or "")
        tail = b"".join(source.chunks(last_bytes=TAIL_BYTES))
        first, turn, call = hooks.activity(source.chunks(), tail)
        event_ms, worked_ms = arrived.last_ms(session), min(turn.at_ms or at_ms, at_ms)
        is_new, cwd = not event_ms and first.at_ms > since_ms, first.cwd
        is_silent = (
            (is_new and not arrived.has_resume(cwd, first.at_ms, at_ms))
            or (since_ms < event_ms < call.at_ms and _missed(stores, session, call))
            # A turn without a tool raises no event anyway, so only a setting can show its silence.
            or (since_ms < turn.at_ms and event_ms < hooks.blocked_since_ms(cwd) < turn.at_ms)
        )
        if is_silent and TRIAL_PREFIX not in (cwd or ""):
            if worked_ms > max(judged_ms, newest_ms - _RECENT_MS) and sources.admits(source):
                silent[folder] = _Silence(hooks, cwd, folder, worked_ms)
        elif event_ms or is_new:
            covered_ms[folder] = max(covered_ms.get(folder, 0), event_ms, worked_ms)
    return [one for folder, one in silent.items() if one.at_ms > covered_ms.get(folder, 0)]


def _missed(stores: Stores, session: str, call: Work) -> bool:
    """The events are read again, since the call may be newer than the last look at them."""
    if Exclusions(stores.settings.archive.exclude).cover(call.cwd):
        return False
    arrived, call_id = _Events(stores), call.call_id or ""
    return arrived.last_ms(session) < call.at_ms and not arrived.has_call(session, call_id)


def _cause(hooks: Hooks, cwd: str | None) -> Finding | None:
    if hooks.are_installed():
        return hooks.why_silent(cwd)
    message = f"{NO_EVENTS}: their config folder lacks the hooks."
    return _unreadable(hooks) or Finding(SILENT, message, _install(hooks), [str(hooks.root)])


def _of_unknown_cause(silent: list[_Silence]) -> Finding:
    last = datetime.fromtimestamp(max(one.at_ms for one in silent) / 1000, UTC).astimezone()
    message = (
        f"{NO_EVENTS}, last on {last:%Y-%m-%d at %H:%M}, and gauged sees nothing that stops them "
        "now. If the cause has been removed, this warning goes with the next session there. If it "
        "stays, look for an invalid setting, a policy, --bare or the SDK."
    )
    folders = [one.cwd or one.folder for one in silent]
    return Finding(SILENT, message, silent[0].hooks.doctor_command, folders)


def _unreadable(hooks: Hooks) -> Finding | None:
    try:
        hooks.missing()
    except GaugedError:
        message = f"No hook runs, because {hooks.harness.title}'s settings cannot be read."
        return Finding("no_hooks", message, "gauged doctor", [clean(str(hooks.file))])
    return None


def _install(hooks: Hooks) -> str:
    is_current = hooks.root == hooks.harness.current_root()
    return "gauged install" if is_current else "gauged install --config-dir FOLDER"
