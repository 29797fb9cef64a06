"""Install and uninstall."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path

import gauged
from gauged.capture import collect, discovery, hook_health
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.daemon import control
from gauged.evidence import orm
from gauged.evidence.ledger import Ledger
from gauged.evidence.models import Root
from gauged.evidence.stores import open_stores
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.settings import settings_edit, settings_file
from gauged.install import scripts
from gauged.research.studies import registry, spec_file
from gauged.system import disk, locks
from gauged.system.home import Home


def adding_hooks(home: Home) -> settings_edit.Change:
    return functools.partial(settings_file.with_hooks, script=home.hook)


def install(home: Home, roots: Sequence[Path], listener: Listener, *, starting: bool) -> None:
    """Without `starting`, the daemon is left to a container or a service manager."""
    # First of all, because Claude Code falls back to its default sweep when settings are broken.
    with open_stores(home) as stores:
        stores.ledger.remember_roots(roots)
        discovery.discover(stores)
        if not collect.collect(stores, listener) and stores.archive.catalog.is_bare():
            listener.notice(collect.what_is_kept(stores))
    edits = [settings_edit.plan(layout.settings_of(root), adding_hooks(home)) for root in roots]
    moved = home.launcher in scripts.outdated(home)
    was_broken = not os.access(home.hook, os.X_OK)
    was_starting = not scripts.starts_no_daemon(home)
    scripts.write(home, starting=starting)
    for root, planned in zip(roots, edits, strict=True):
        path = planned.before.path
        changed, backup = settings_edit.apply(home, path, adding_hooks(home))
        _mark(home, root, installed=True, anew=changed or was_broken)
        kept = f" The file as it was: {backup}" if backup else ""
        listener.notice(f"Hooks {'added to' if changed else 'are already in'} {path}.{kept}")
        disk.make_private_folders(layout.tree_of(root))
        for finding in hook_health.of_settings(home, root):
            listener.warning(words.finding(finding))
    _register_studies(home, listener)
    if not starting:
        if was_starting and control.local_pid(home):
            control.stop(home)
        listener.notice("Hooks will start no daemon. Their events wait in the spool for yours.")
        return
    running = control.health(home)
    if moved or running is None or running.get("version") != gauged.__version__:
        control.stop(home)
    listener.notice(f"The daemon is running (process {control.start(home)['pid']}).")


def uninstall(home: Home, roots: Sequence[Path], listener: Listener) -> None:
    edits = [
        settings_edit.plan(layout.settings_of(root), settings_file.without_hooks) for root in roots
    ]
    for root, planned in zip(roots, edits, strict=True):
        if planned.is_needed:
            with contextlib.suppress(GaugedError):
                home.prepare()
            settings_edit.apply(
                home, planned.before.path, settings_file.without_hooks, adding_hooks(home)
            )
        if root in installed_roots(home):
            _mark(home, root, installed=False)
        said = "Hooks removed from" if planned.is_needed else "No gauged hooks were in"
        listener.notice(f"{said} {planned.before.path}.")
    # Folders can share one settings file, through a link.
    if others := [
        r for r in installed_roots(home) if settings_file.has_hooks(layout.settings_of(r))
    ]:
        listener.notice(f"The daemon stays, for {', '.join(map(str, others))}.")
        return
    scripts.remove(home)
    if control.is_running(home) and not control.local_pid(home):
        listener.notice("A daemon still runs in a container. Stop it there.")
    elif control.stop(home):
        listener.notice("The daemon is stopped.")
    if home.path.exists():
        listener.notice(f"Your data stays in {home.path}.")


def installed_roots(home: Home) -> list[Path]:
    """Empty if the ledger cannot say: taking the hooks out must work whatever else is broken."""
    if not home.ledger.exists():
        return []
    try:
        home.check_format()
        with contextlib.closing(Ledger(home)) as ledger:
            ledger.check()
            return list(ledger.install_times_ms())
    except GaugedError:
        return []


def _register_studies(home: Home, listener: Listener) -> None:
    """Once the hooks are in, so that the sessions which count are covered by them."""
    with contextlib.closing(Ledger(home)) as ledger, locks.locked(home.lock("studies")):
        now_ms = clock.now_ms()
        if added := registry.register_missing(ledger, spec_file.shipped().values(), now_ms):
            listener.notice(f"Studies registered: {', '.join(added)}. See: gauged study status")


def _mark(home: Home, root: Path, *, installed: bool, anew: bool = False) -> None:
    """With `anew`, sessions until now could not have had hook events."""
    with orm.transaction(home.ledger) as session:
        if row := session.get(Root, os.fsencode(root)):
            since_ms = clock.now_ms() if anew else row.installed_at_ms or clock.now_ms()
            row.installed_at_ms = since_ms if installed else None
