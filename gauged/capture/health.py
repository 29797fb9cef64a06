"""Whether gauged is seeing and keeping everything, and what to run if it is not."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator

from gauged.capture import discovery, hook_health, unwanted
from gauged.capture.hook_health import Changed
from gauged.core.findings import Finding
from gauged.core.text import clean
from gauged.core.window import DAY_MS
from gauged.evidence.copying import Source
from gauged.evidence.stores import Stores
from gauged.harnesses.hooks import hooks_of
from gauged.index.store import Synced
from gauged.system import locks
from gauged.system.home import Home

_NEWS_FOR_MS = 7 * DAY_MS
# Twice the time between two of the daemon's scans.
_STALLED_AFTER_MS = 600_000
# A file's time comes from a coarser clock, or from another machine's.
_CLOCK_SLACK_MS = 60_000


def has_hooks(synced: Synced) -> bool:
    return any(hooks.are_installed() for hooks in hooks_of(synced.stores.ledger.harnesses()))


def findings(synced: Synced, now_ms: int) -> list[Finding]:
    stores = synced.stores
    changed = changed_since_install(stores, now_ms)
    return [
        *hook_health.findings(stores, changed),
        *(of_daemon(stores, changed) if has_hooks(synced) else ()),
        *_dropped_events(stores.home),
        *of_config(stores),
        *of_expiry(synced.db, stores, now_ms),
        *of_foreign_files(stores),
        *of_excluded_sessions(synced.db, stores),
        *of_unread_history(stores),
        *_found_history(stores, now_ms),
    ]


def changed_since_install(
    stores: Stores, now_ms: int, unarchived: Iterable[Source] = ()
) -> list[Changed]:
    """The files written since the hooks were installed, the newest first."""
    since_ms = min(hook_health.installed_since_ms(stores).values(), default=None)
    if since_ms is None:
        return []
    until_ms = now_ms + _CLOCK_SLACK_MS
    held = stores.archive.catalog.changed_between(since_ms * 10**6, until_ms * 10**6)
    changed = [Changed(file.mtime_ns // 10**6, Source(file.tree, file.path)) for file in held]
    for source in unarchived:
        with contextlib.suppress(OSError):
            changed.append(Changed(os.stat(source.path).st_mtime_ns // 10**6, source))
    return sorted((one for one in changed if since_ms < one.at_ms <= until_ms), reverse=True)


def of_daemon(stores: Stores, changed: list[Changed]) -> Iterator[Finding]:
    """A daemon that is not running is no fault until something is written that it misses."""
    home = stores.home
    passed_ms, is_failing = _last_pass(home)
    missed_ms = changed[0].at_ms - passed_ms if changed else 0
    cause = None
    if (is_failing or missed_ms > 0) and locks.is_locked(home.lock("daemon")):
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


def _dropped_events(home: Home) -> Iterator[Finding]:
    if home.overflow.exists():
        message = "Some hook events were dropped, because the spool was full or unwritable."
        yield Finding("events_dropped", message, "gauged doctor")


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
        names = [
            clean(str(root)) for root in roots if not stores.trees.harness_of(root).is_task(root)
        ]
        yield Finding("windows_history", message, run, names or [clean(str(roots[0]))])


def _found_history(stores: Stores, now_ms: int) -> Iterator[Finding]:
    entries = discovery.FOUND.entries(stores.ledger)
    if places := [one.body.place for one in entries if one.at_ms > now_ms - _NEWS_FOR_MS]:
        message = "History of Cowork or another host was found, and is archived and counted too."
        yield Finding("found_history", message, None, places)


def _last_pass(home: Home) -> tuple[int, bool]:
    """When the daemon last looked for changes, and whether that failed."""
    try:
        status = home.last_pass.stat()
    except FileNotFoundError:
        return 0, False
    return status.st_mtime_ns // 10**6, bool(status.st_size)
