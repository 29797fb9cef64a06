"""Is everything being recorded? Each check says what is wrong and what fixes it."""

import os
import re
import shlex
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

import gauged
from gauged.capture import discovery, exclusions, health
from gauged.capture.survey import backlog, survey
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.core.steps import file_and_line
from gauged.core.text import clean
from gauged.daemon import control
from gauged.evidence import spool, verify
from gauged.evidence.stores import Stores, open_stores
from gauged.harnesses import registry
from gauged.harnesses.hooks import BLOCKED, SILENT, hooks_of
from gauged.harnesses.protocol import Harness
from gauged.index.queries import agreement, history
from gauged.install import setup
from gauged.system.home import Home

_LOW_DISK_BYTES = 500 << 20
_LATE_S = 600
_PATHS_SHOWN, _NAMES_SHOWN, _TYPES_SHOWN, _SESSIONS_SHOWN = 5, 10, 20, 3
_INSTALL, _SYNC, _VERIFY = "gauged install", "gauged sync", "gauged archive verify"
_UPGRADE = "upgrade gauged, then run: gauged sync (the archive keeps every byte meanwhile)"

Status = Literal["ok", "warn", "fail"]


class Check(Struct):
    name: str
    status: Status
    finding: str
    fix: str | None = None

    def __post_init__(self) -> None:
        self.finding, self.fix = clean(self.finding), self.fix and clean(self.fix)


def examine(home: Home) -> list[Check]:
    """It looks and does not sync, so that it sees what the daemon has left undone."""
    default = registry.default()
    current = default.current_root()
    if not (home.format.exists() or home.config.exists()):
        no_data = Check("data", "fail", f"Nothing in {home.path} yet.", _INSTALL)
        return [*_installed(home, setup.roots_at(setup.usual_roots())), no_data]
    try:
        with open_stores(home) as stores:
            stores.ledger.check()
            roots = setup.installed_roots(home)
            has_hooks = default in stores.trees.in_use()
            if has_hooks and current not in roots and (current.is_dir() or not roots):
                roots[current] = default
            return [
                *_hooks(stores, list(_installed(home, roots))),
                *_daemon(home, has_hooks=bool(roots)),
                *_spool(home),
                *_archive(stores),
                *_history(stores),
                *_config(stores),
                *(_check("privacy", one) for one in health.of_foreign_files(stores)),
                # Without a current index, the check of records asks for one.
                *(history.ask(stores, _overdue) or ()),
                *_disk(home),
                *_index(stores),
            ]
    except GaugedError as error:
        return [Check("data", "fail", str(error)), *_spool(home), *_disk(home)]


def _installed(home: Home, roots: dict[Path, Harness]) -> Iterator[Check]:
    """Are the hooks in each config folder's settings, and is their script in order?"""
    starting = not setup.starts_no_daemon(home)
    for hooks in hooks_of(roots):
        root, path, fix = hooks.root, hooks.file, _INSTALL
        fix += "" if root == hooks.harness.current_root() else f" --config-dir {_quoted(root)}"
        fix += "" if starting else " --no-daemon"
        try:
            missing = hooks.missing(home.hook)
        except GaugedError as error:
            yield Check("hooks", "fail", str(error), fix)
            continue
        if missing:
            yield Check("hooks", "fail", f"{path} lacks gauged's {', '.join(missing)}.", fix)
        elif outdated := setup.outdated_scripts(home, starting=starting):
            finding = f"{outdated[0]} is missing, cannot be run, or is from another gauged."
            yield Check("hooks", "fail", finding, fix)
        else:
            yield Check("hooks", "ok", f"All {len(hooks.events)} are in {path}.")


def _hooks(stores: Stores, installed: list[Check]) -> Iterator[Check]:
    """Hooks that are `installed` are reported as ok only if they also run."""
    changed = health.changed_since_install(stores, clock.now_ms(), survey(stores).changed)
    found = health.of_hooks(stores, changed)
    faults = [check for check in installed if check.status != "ok"]
    yield from faults if found else installed
    for finding in found:
        if finding.kind == BLOCKED:
            yield _check("settings", finding, status="fail")
        elif finding.kind == SILENT or not faults:
            yield _check("hooks", finding)
    for finding in health.of_daemon(stores, changed):
        fix = "gauged daemon" if setup.starts_no_daemon(stores.home) else _INSTALL
        yield _check("archive", finding, fix)


def _daemon(home: Home, *, has_hooks: bool) -> Iterator[Check]:
    state = control.health(home)
    if state is None and not (has_hooks or control.is_running(home)):
        finding = "Not running, so history is archived whenever a command runs."
        yield Check("daemon", "ok", finding)
    elif state is None and setup.starts_no_daemon(home):
        finding = "None answers, and hooks start none here. Events wait in the spool."
        yield Check("daemon", "warn", finding, "start your container, or run: gauged daemon")
    elif state is None and control.is_running(home):
        yield Check("daemon", "fail", "It runs but does not answer.", _INSTALL)
    elif state is None:
        finding = "Not running. Once installed, a new session starts it."
        yield Check("daemon", "warn", finding, _INSTALL)
    elif state["version"] != gauged.__version__:
        yield Check("daemon", "warn", f"It still runs version {state['version']}.", _INSTALL)
    elif state["error"]:
        yield Check("daemon", "fail", f"It cannot work: {state['error']}", _SYNC)
    else:
        yield Check("daemon", "ok", f"Running, process {state['pid']}.")
    for folder, reason in state["unwatched"].items() if state else ():
        finding = f"Cannot watch {folder} ({reason}), so it is scanned instead."
        fix = "sudo sysctl fs.inotify.max_user_watches=524288 fs.inotify.max_user_instances=512"
        yield Check("watcher", "warn", finding, fix)
    if state and state.get("metrics_error"):
        fix = f"change the port under [metrics] in {_quoted(home.config)}"
        yield Check("metrics", "warn", state["metrics_error"], f"{fix}, then: gauged daemon --stop")
    if state and (refused := state["posts"]["refused"]):
        finding = f"Posts refused since it started: {refused}."
        yield Check("daemon", "warn", finding, f"grep post_refused {_quoted(home.logs)}/daemon.log")


def _spool(home: Home) -> Iterator[Check]:
    if not home.spool.is_dir():
        return
    if not (os.access(home.spool, os.W_OK) and home.spool.stat().st_mode & 0o200):
        fix = f"chmod 700 {_quoted(home.spool)}"
        yield Check("spool", "fail", "Hooks cannot write to it.", fix)
        return
    waiting = spool.waiting(home)
    late = bool(waiting) and time.time() - waiting[0][1].st_mtime > _LATE_S
    finding = f"Events waiting: {len(waiting):,}."
    yield Check("spool", "warn", finding, _SYNC) if late else Check("spool", "ok", finding)
    if home.overflow.exists():
        lost = home.overflow.stat().st_size
        finding = f"Events dropped because the spool was over 1 GiB or unwritable: {lost:,}."
        yield Check("spool", "warn", finding, f"{_SYNC} && rm {_quoted(home.overflow)}")
    if refusals := spool.refusals(home):
        finding = f"Events set aside: {len(refusals):,} ({'; '.join(sorted(set(refusals)))})."
        yield Check("spool", "warn", finding, f"look at them, then: rm -r {_quoted(home.refused)}")


def _archive(stores: Stores) -> Iterator[Check]:
    ages, problems = backlog(stores)
    late = sum(age > _LATE_S for age in ages)
    for path, reason in list(problems.items())[:_PATHS_SHOWN]:
        fix = f"chmod u+rX {_quoted(path)}"
        yield Check("archive", "fail", f"Cannot read {path} ({reason}).", fix)
    try:
        found = verify.survey(stores.archive, _give_up)
    except BlockingIOError:
        yield Check("archive", "ok", "Being written to just now, so its copies were not counted.")
        return
    if damaged := sorted({*found.missing, *found.strays, *stores.archive.damaged()}):
        finding = f"Copies that are damaged or missing: {len(damaged):,}, such as {damaged[0]}."
        yield Check("archive", "fail", finding, _VERIFY)
    if late or (ages and stores.archive.catalog.is_bare()):
        yield Check("archive", "warn", f"Files not yet archived: {len(ages):,}.", _SYNC)
    elif not (problems or damaged):
        state = f"Files just changed: {len(ages):,}" if ages else "Up to date"
        yield Check("archive", "ok", f"{state}. Files held: {stores.trees.totals().files:,}.")


def _give_up() -> None:
    raise BlockingIOError


def _history(stores: Stores) -> Iterator[Check]:
    yield from (_check("history", finding) for finding in health.of_unread_history(stores))
    if waiting := stores.trees.places(discovery.undiscovered(stores)):
        said = f"Another host's history is not yet archived: {', '.join(waiting)}."
        yield Check("history", "warn", said, _SYNC)
    if places := [entry.body.place for entry in discovery.hosts_found(stores)]:
        yield Check("history", "ok", f"Another host's is archived too: {', '.join(places)}.")
    for harness in dict.fromkeys(stores.ledger.harnesses().values()):
        if not harness.hooks():
            is_ignored = harness.name in stores.settings.archive.ignore_harnesses
            state = (
                "is ignored, as config.toml says"
                if is_ignored
                else "is archived, and needs no hooks"
            )
            yield Check("history", "ok", f"{harness.title}'s {state}.")


def _config(stores: Stores) -> Iterator[Check]:
    edit = f"${{EDITOR:-vi}} {_quoted(stores.home.config)}"
    for cause in stores.config_mistakes:
        yield Check("config", "warn", f"Part of it is ignored: {cause}.", edit)
    for pattern in exclusions.unmatched_patterns(stores):
        yield Check("config", "warn", f"The exclusion {pattern!r} matches nothing.", edit)


def _overdue(db: sqlite3.Connection, stores: Stores) -> Iterator[Check]:
    """Sessions that are still held, though excluded or past their retention."""
    yield from (_check("privacy", one) for one in health.of_excluded_sessions(db, stores))
    yield from (_check("retention", one) for one in health.of_expiry(db, stores, clock.now_ms()))


def _disk(home: Home) -> Iterator[Check]:
    free, folder = shutil.disk_usage(home.path).free, _quoted(home.path)
    finding = f"{free / 1e9:,.1f} GB free."
    if free < _LOW_DISK_BYTES:
        yield Check("disk", "fail", finding, f"free some space, see: df -h {folder}")
    else:
        yield Check("disk", "ok", finding)
    if home.path.stat().st_mode & 0o077:
        yield Check("privacy", "warn", f"Others can list {home.path}.", f"chmod 700 {folder}")


def _index(stores: Stores) -> list[Check]:
    """Was every record read, and do the totals equal Claude Code's own?"""
    checks = history.ask(stores, lambda db, _: (*_records(db, stores), *_totals(db)))
    finding = "The index is missing, damaged or out of date."
    return [Check("records", "warn", finding, _SYNC)] if checks is None else checks


def _records(db: sqlite3.Connection, stores: Stores) -> Iterator[Check]:
    notes = history.notes(db)
    unknown = {one.name: f"{one.name} ({one.times:,})" for one in notes if one.kind == "unknown"}
    with_lost_tokens = {one.name for one in notes if one.kind == "unexplained"}
    if unexplained := [said for name, said in unknown.items() if name in with_lost_tokens]:
        finding = "Tokens go unexplained at record types that this version does not know"
        types = words.listing(unexplained, _TYPES_SHOWN)
        yield Check("records", "warn", f"{finding}: {types}.", _UPGRADE)
    for kind, name, count, file_id, place in notes:
        file = stores.archive.catalog.file(file_id)
        if kind == "unparsed" and file:
            example = f"{file.path}:{file_and_line(place)[1]}"
            finding = f"Lines not read: {count:,} ({name}), such as {example}."
            yield Check("records", "warn", finding, _UPGRADE)
        elif kind == "failed":
            finding = f"A bug in gauged stopped it reading session {name}."
            yield Check("records", "fail", finding, _UPGRADE)
        elif kind == "damaged":
            yield Check("archive", "fail", f"The copy of {name} is damaged.", _VERIFY)
    if skipped := [said for name, said in unknown.items() if name not in with_lost_tokens]:
        finding = "Record types that this version skips, with no sign of tokens lost"
        yield Check("records", "ok", f"{finding}: {words.listing(skipped, _TYPES_SHOWN)}.")
    elif not any(one.kind in ("unknown", "unparsed", "failed") for one in notes):
        yield Check("records", "ok", "Every indexed line was read, and every record type is known.")


def _totals(db: sqlite3.Connection) -> Iterator[Check]:
    compared, forks = agreement.compared(db), agreement.not_compared(db)
    differing = [one for one in compared if not one.agrees]
    differing.sort(key=lambda one: -abs(one.own_tokens - one.tokens))
    have = f"{words.count(len(compared), 'session')} with such a count (cost-state)"
    unpriced = sum(None in (one.dollars, one.own_dollars) for one in compared)
    apart = f" Dollars were not compared in {unpriced:,}, for lack of a price." if unpriced else ""
    apart += f" Not compared: {words.count(forks, 'fork')}." if forks else ""
    if differing:
        finding = f"gauged and Claude Code disagree in {len(differing):,} of the {have}."
        for one in differing[:_SESSIONS_SHOWN]:
            ours, its = words.dollars(one.dollars), words.dollars(one.own_dollars)
            finding += f" Session {one.name}: {one.tokens:,} tokens and {ours} on record, "
            finding += f"against its {one.own_tokens:,} and {its}."
        yield Check("totals", "warn", f"{finding}{apart}", _cause(differing[0]))
    elif compared:
        what = "Tokens" if unpriced == len(compared) else "Tokens and dollars"
        finding = f"{what} equal Claude Code's own count, within 1%, in the {have}.{apart}"
        yield Check("totals", "ok", finding)


def _cause(one: agreement.Compared) -> str:
    if one.tokens < one.own_tokens:
        return (
            "gauged sync. If it stays, those requests are not on record: web searches, hooks that "
            "ask a model, or files that are gone, such as a subagent's or a fork's parent's"
        )
    if one.tokens > one.own_tokens:
        return "nothing, if a run was killed: Claude Code's count then lacks that run"
    if one.has_long_context:
        return "nothing: Claude Code leaves out the surcharge on a long context"
    return "the list prices differ: upgrade gauged and genai-prices"


def _check(name: str, finding: Finding, fix: str | None = None, status: Status = "warn") -> Check:
    """Doctor's output is not for sharing, so its fix can name the file."""
    names = f" ({words.listing(finding.names, _NAMES_SHOWN)})" if finding.names else ""
    fix = fix or finding.run
    if fix and finding.names:
        fix = re.sub(r"\b(FILE|FOLDER)\b", lambda _: shlex.quote(finding.names[0]), fix)
    return Check(name, status, f"{finding.message.removesuffix('.')}{names}.", fix)


def _quoted(path: str | Path) -> str:
    return shlex.quote(str(path))
