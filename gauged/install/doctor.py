"""Is everything being recorded? Each check says what is wrong and what fixes it."""

import os
import re
import shlex
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

import gauged
from gauged.capture import collect, discovery, exclusions, health, hook_health
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.daemon import control
from gauged.evidence import spool, verify
from gauged.evidence.stores import Stores, open_stores
from gauged.harnesses import registry
from gauged.harnesses.hooks import BLOCKED, SILENT, hooks_of
from gauged.harnesses.protocol import Harness
from gauged.index.queries.history import ask
from gauged.install import index_checks, scripts, setup
from gauged.install.check import Check, Status
from gauged.system.home import Home

_LOW_DISK_BYTES = 500 << 20
_LATE_S = 600
_EXAMPLES = 5
_NAMES_SHOWN = 10
_INSTALL = "gauged install"
_SYNC = "gauged sync"


def examine(home: Home) -> list[Check]:
    """It looks and does not sync, so that it sees what the daemon has left undone."""
    default = registry.default()
    current = default.current_root()
    if not (home.format.exists() or home.config.exists()):
        no_data = Check("data", "fail", f"Nothing in {home.path} yet.", _INSTALL)
        return [*_installed(home, {current: default}), no_data]
    try:
        with open_stores(home) as stores:
            stores.ledger.check()
            roots = setup.installed_roots(home)
            if current not in roots and (current.is_dir() or not roots):
                roots[current] = default
            return [
                *_hooks(stores, list(_installed(home, roots))),
                *_daemon(home),
                *_spool(home),
                *_archive(stores),
                *_history(stores),
                *_config(stores),
                *(_check("privacy", one) for one in health.of_foreign_files(stores)),
                # Without a current index, the check of records asks for one.
                *(ask(stores, _overdue) or ()),
                *_disk(home),
                *index_checks.examine(stores),
            ]
    except GaugedError as error:
        return [Check("data", "fail", str(error)), *_spool(home), *_disk(home)]


def _installed(home: Home, roots: dict[Path, Harness]) -> Iterator[Check]:
    """Are the hooks in each config folder's settings, and is their script in order?"""
    starting = not scripts.starts_no_daemon(home)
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
        elif outdated := scripts.outdated(home, starting=starting):
            finding = f"{outdated[0]} is missing, cannot be run, or is from another gauged."
            yield Check("hooks", "fail", finding, fix)
        else:
            yield Check("hooks", "ok", f"All {len(hooks.events)} are in {path}.")


def _hooks(stores: Stores, installed: list[Check]) -> Iterator[Check]:
    """Hooks that are `installed` are reported as ok only if they also run."""
    changed = health.changed_since_install(stores, clock.now_ms(), collect.survey(stores).changed)
    found = hook_health.findings(stores, changed)
    faults = [check for check in installed if check.status != "ok"]
    yield from faults if found else installed
    for finding in found:
        if finding.kind == BLOCKED:
            yield _check("settings", finding, status="fail")
        elif finding.kind == SILENT or not faults:
            yield _check("hooks", finding)
    for finding in health.of_daemon(stores, changed):
        fix = "gauged daemon" if scripts.starts_no_daemon(stores.home) else _INSTALL
        yield _check("archive", finding, fix)


def _daemon(home: Home) -> Iterator[Check]:
    state = control.health(home)
    if state is None and scripts.starts_no_daemon(home):
        finding = "None answers, and hooks start none here. Events wait in the spool."
        yield Check("daemon", "warn", finding, "start your container, or run: gauged daemon")
    elif state is None and control.is_running(home):
        yield Check("daemon", "fail", "It runs but does not answer.", _INSTALL)
    elif state is None:
        yield Check(
            "daemon", "warn", "Not running. Once installed, a new session starts it.", _INSTALL
        )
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
        fix = (
            f"change the port under [metrics] in {_quoted(home.config)}, then: gauged daemon --stop"
        )
        yield Check("metrics", "warn", state["metrics_error"], fix)
    if state and (refused := state["posts"]["refused"]):
        finding = f"Posts refused since it started: {refused}."
        yield Check("daemon", "warn", finding, f"grep post_refused {_quoted(home.logs)}/daemon.log")


def _spool(home: Home) -> Iterator[Check]:
    if not home.spool.is_dir():
        return
    if not (os.access(home.spool, os.W_OK) and home.spool.stat().st_mode & 0o200):
        yield Check(
            "spool", "fail", "Hooks cannot write to it.", f"chmod 700 {_quoted(home.spool)}"
        )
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
    catalog = stores.archive.catalog
    ages, problems = collect.backlog(stores)
    late = sum(age > _LATE_S for age in ages)
    for path, reason in list(problems.items())[:_EXAMPLES]:
        yield Check(
            "archive", "fail", f"Cannot read {path} ({reason}).", f"chmod u+rX {_quoted(path)}"
        )
    try:
        found = verify.survey(stores.archive, _give_up)
    except BlockingIOError:
        yield Check("archive", "ok", "Being written to just now, so its copies were not counted.")
        return
    if damaged := sorted({*found.missing, *found.strays, *stores.archive.damaged()}):
        finding = f"Copies that are damaged or missing: {len(damaged):,}, such as {damaged[0]}."
        yield Check("archive", "fail", finding, "gauged archive verify")
    if late or (ages and catalog.is_bare()):
        yield Check("archive", "warn", f"Files not yet archived: {len(ages):,}.", _SYNC)
    elif not (problems or damaged):
        state = f"Files just changed: {len(ages):,}" if ages else "Up to date"
        yield Check("archive", "ok", f"{state}. Files held: {stores.trees.totals().files:,}.")


def _give_up() -> None:
    raise BlockingIOError


def _history(stores: Stores) -> Iterator[Check]:
    for finding in health.of_unread_history(stores):
        yield _check("history", finding)
    if waiting := stores.trees.places(discovery.undiscovered(stores)):
        said = f"Another host's history is not yet archived: {', '.join(waiting)}."
        yield Check("history", "warn", said, _SYNC)
    if places := [entry.body.place for entry in discovery.FOUND.entries(stores.ledger)]:
        yield Check("history", "ok", f"Another host's is archived too: {', '.join(places)}.")


def _config(stores: Stores) -> Iterator[Check]:
    edit = f"${{EDITOR:-vi}} {_quoted(stores.home.config)}"
    for cause in stores.config_mistakes:
        yield Check("config", "warn", f"Part of it is ignored: {cause}.", edit)
    for pattern in exclusions.unmatched_patterns(stores):
        yield Check("config", "warn", f"The exclusion {pattern!r} matches nothing.", edit)


def _overdue(db: sqlite3.Connection, stores: Stores) -> Iterator[Check]:
    """Sessions that are still held, though excluded or past their retention."""
    for finding in health.of_excluded_sessions(db, stores):
        yield _check("privacy", finding)
    for finding in health.of_expiry(db, stores, clock.now_ms()):
        yield _check("retention", finding)


def _disk(home: Home) -> Iterator[Check]:
    free = shutil.disk_usage(home.path).free
    finding = f"{free / 1e9:,.1f} GB free."
    if free < _LOW_DISK_BYTES:
        yield Check("disk", "fail", finding, f"free some space, see: df -h {_quoted(home.path)}")
    else:
        yield Check("disk", "ok", finding)
    if home.path.stat().st_mode & 0o077:
        yield Check(
            "privacy", "warn", f"Others can list {home.path}.", f"chmod 700 {_quoted(home.path)}"
        )


def _check(name: str, finding: Finding, fix: str | None = None, status: Status = "warn") -> Check:
    """Doctor's output is not for sharing, so its fix can name the file."""
    names = f" ({words.listing(finding.names, _NAMES_SHOWN)})" if finding.names else ""
    fix = fix or finding.run
    if fix and finding.names:
        fix = re.sub(r"\b(FILE|FOLDER)\b", lambda _: shlex.quote(finding.names[0]), fix)
    return Check(name, status, f"{finding.message.removesuffix('.')}{names}.", fix)


def _quoted(path: str | Path) -> str:
    return shlex.quote(str(path))
