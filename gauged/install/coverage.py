"""The checks on what gauged misses or keeps, most of which the report gives as findings."""

import contextlib
import re
import shlex
import sqlite3
from collections.abc import Iterator

from gauged.capture import collect, discovery, exclusions, health, hook_health
from gauged.core import clock, words
from gauged.core.findings import Finding
from gauged.evidence.stores import Stores
from gauged.index.store import index_version
from gauged.index.tracking import tracking_of
from gauged.install import scripts
from gauged.install.check import Check, Status

_NAMES_SHOWN = 10


def hooks(stores: Stores, installed: list[Check]) -> Iterator[Check]:
    """`installed` say whether they are in the settings, which is not ok unless they also run."""
    changed = health.changed_since_install(stores, clock.now_ms(), collect.survey(stores).changed)
    found = hook_health.findings(stores, changed)
    faults = [check for check in installed if check.status != "ok"]
    yield from faults if found else installed
    for finding in found:
        if finding.kind == hook_health.BLOCKED:
            yield _check("settings", "fail", finding)
        elif finding.kind == hook_health.SILENT or not faults:
            yield _check("hooks", "warn", finding)
    for finding in health.of_daemon(stores, changed):
        fix = "gauged daemon" if scripts.starts_no_daemon(stores.home) else "gauged install"
        yield _check("archive", "warn", finding, fix)


def history(stores: Stores) -> Iterator[Check]:
    for finding in health.of_unread_history(stores):
        yield _check("history", "warn", finding)
    if waiting := stores.trees.places(discovery.undiscovered(stores)):
        said = f"Another host's history is not yet archived: {', '.join(waiting)}."
        yield Check("history", "warn", said, "gauged sync")
    if places := [entry.body.place for entry in discovery.FOUND.entries(stores.ledger)]:
        yield Check("history", "ok", f"Another host's is archived too: {', '.join(places)}.")


def config(stores: Stores) -> Iterator[Check]:
    edit = f"${{EDITOR:-vi}} {shlex.quote(str(stores.home.config))}"
    for cause in stores.config_mistakes:
        yield Check("config", "warn", f"Part of it is ignored: {cause}.", edit)
    for pattern in exclusions.unmatched_patterns(stores):
        yield Check("config", "warn", f"The exclusion {pattern!r} matches nothing.", edit)


def kept(stores: Stores) -> Iterator[Check]:
    """What is held and should not be, or no longer."""
    for finding in health.of_foreign_files(stores):
        yield _check("privacy", "warn", finding)
    # Without a current index, the check of records asks for one.
    if not stores.home.index.exists():
        return
    with (
        contextlib.closing(sqlite3.connect(stores.home.index, timeout=60)) as db,
        contextlib.suppress(sqlite3.DatabaseError),
    ):
        if db.execute("PRAGMA user_version").fetchone()[0] == index_version(tracking_of(stores)):
            for finding in health.of_excluded_sessions(db, stores):
                yield _check("privacy", "warn", finding)
            for finding in health.of_expiry(db, stores, clock.now_ms()):
                yield _check("retention", "warn", finding)


def _check(name: str, status: Status, finding: Finding, fix: str | None = None) -> Check:
    """Doctor's output is not for sharing, so its fix can name the file."""
    names = f" ({words.listing(finding.names, _NAMES_SHOWN)})" if finding.names else ""
    fix = fix or finding.run
    if fix and finding.names:
        fix = re.sub(r"\b(FILE|FOLDER)\b", lambda _: shlex.quote(finding.names[0]), fix)
    return Check(name, status, f"{finding.message.removesuffix('.')}{names}.", fix)
