"""Is everything being recorded? Each check says what is wrong and what fixes it."""

import os
import shlex
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import gauged
from gauged.capture import collect
from gauged.core.errors import GaugedError
from gauged.daemon import control
from gauged.evidence import spool, verify
from gauged.evidence.stores import Stores, open_stores
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.payloads import EVENTS
from gauged.harnesses.claude_code.settings import settings_file
from gauged.install import coverage, index_checks, scripts, setup
from gauged.install.check import Check
from gauged.system.home import Home

_LOW_DISK_BYTES = 500 << 20
_LATE_S = 600
_EXAMPLES = 5
_INSTALL = "gauged install"
_SYNC = "gauged sync"


def examine(home: Home, current_root: Path) -> list[Check]:
    """It looks and does not sync, so that it sees what the daemon has left undone."""
    if not (home.format.exists() or home.config.exists()):
        return [
            *_hooks(home, current_root),
            Check("data", "fail", f"Nothing in {home.path} yet.", _INSTALL),
        ]
    try:
        with open_stores(home) as stores:
            stores.ledger.check()
            roots = setup.installed_roots(home)
            if current_root not in roots and (current_root.is_dir() or not roots):
                roots.append(current_root)
            installed = [check for root in roots for check in _hooks(home, root)]
            return [
                *coverage.hooks(stores, installed),
                *_daemon(home),
                *_spool(home),
                *_archive(stores),
                *coverage.history(stores),
                *coverage.config(stores),
                *coverage.kept(stores),
                *_disk(home),
                *index_checks.examine(stores),
            ]
    except GaugedError as error:
        return [Check("data", "fail", str(error)), *_spool(home), *_disk(home)]


def _hooks(home: Home, root: Path) -> Iterator[Check]:
    path = layout.settings_of(root)
    fix = _INSTALL if root == layout.current_root() else f"{_INSTALL} --config-dir {_quoted(root)}"
    fix += " --no-daemon" * scripts.starts_no_daemon(home)
    try:
        settings = settings_file.load(path).settings
    except GaugedError as error:
        yield Check("hooks", "fail", str(error), fix)
        return
    missing = [
        event
        for event in EVENTS
        if settings_file.our_commands(settings, event)
        != [settings_file.hook_command(home.hook, event)]
    ]
    if missing:
        yield Check("hooks", "fail", f"{path} lacks gauged's {', '.join(missing)}.", fix)
    elif outdated := scripts.outdated(home, starting=not scripts.starts_no_daemon(home)):
        finding = f"{outdated[0]} is missing, cannot be run, or is from another gauged."
        yield Check("hooks", "fail", finding, fix)
    else:
        yield Check("hooks", "ok", f"All {len(EVENTS)} are in {path}.")


def _daemon(home: Home) -> Iterator[Check]:
    health = control.health(home)
    if health is None and scripts.starts_no_daemon(home):
        finding = "None answers, and hooks start none here. Events wait in the spool."
        yield Check("daemon", "warn", finding, "start your container, or run: gauged daemon")
    elif health is None and control.is_running(home):
        yield Check("daemon", "fail", "It runs but does not answer.", _INSTALL)
    elif health is None:
        yield Check(
            "daemon", "warn", "Not running. Once installed, a new session starts it.", _INSTALL
        )
    elif health["version"] != gauged.__version__:
        yield Check("daemon", "warn", f"It still runs version {health['version']}.", _INSTALL)
    elif health["error"]:
        yield Check("daemon", "fail", f"It cannot work: {health['error']}", _SYNC)
    else:
        yield Check("daemon", "ok", f"Running, process {health['pid']}.")
    for folder, reason in health["unwatched"].items() if health else ():
        finding = f"Cannot watch {folder} ({reason}), so it is scanned instead."
        fix = "sudo sysctl fs.inotify.max_user_watches=524288 fs.inotify.max_user_instances=512"
        yield Check("watcher", "warn", finding, fix)
    if health and health.get("metrics_error"):
        fix = (
            f"change the port under [metrics] in {_quoted(home.config)}, then: gauged daemon --stop"
        )
        yield Check("metrics", "warn", health["metrics_error"], fix)
    if health and (refused := health["posts"]["refused"]):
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


def _quoted(path: str | Path) -> str:
    return shlex.quote(str(path))
