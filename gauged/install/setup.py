"""Install and uninstall."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import gauged
from gauged.capture import collect, discovery, hook_health
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.daemon import control
from gauged.evidence.ledger import Ledger
from gauged.evidence.stores import open_stores
from gauged.harnesses.hooks import hooks_of
from gauged.harnesses.protocol import Harness
from gauged.install import scripts
from gauged.system import disk
from gauged.system.home import Home


def install(
    home: Home,
    roots: Sequence[Path],
    listener: Listener,
    after_hooks: Callable[[Home, Listener], None],
    *,
    starting: bool,
) -> None:
    """Without `starting`, the daemon is left to a container or a service manager."""
    from gauged.evidence import orm  # Slow to import, and doctor needs only `installed_roots`.

    # First of all, because Claude Code falls back to its default sweep when settings are broken.
    with open_stores(home) as stores:
        stores.ledger.remember_roots(roots)
        discovery.discover(stores)
        if not collect.collect(stores, listener) and stores.archive.catalog.is_bare():
            listener.notice(collect.what_is_kept(stores))
        every = hooks_of({root: stores.trees.harness_of(root) for root in roots})
    edits = {hooks: hooks.adding(home.hook).checked() for hooks in every}
    moved = home.launcher in scripts.outdated(home)
    was_broken = not os.access(home.hook, os.X_OK)
    was_starting = not scripts.starts_no_daemon(home)
    scripts.write(home, starting=starting)
    for hooks, edit in edits.items():
        changed, backup = edit.apply(home)
        orm.mark_installed(home.ledger, hooks.root, clock.now_ms(), anew=changed or was_broken)
        kept = f" The file as it was: {backup}" if backup else ""
        listener.notice(f"Hooks {'added to' if changed else 'are already in'} {edit.path}.{kept}")
        disk.make_private_folders(hooks.harness.tree_of(hooks.root))
        for finding in hook_health.of_settings(home, hooks):
            listener.warning(words.finding(finding))
    after_hooks(home, listener)
    if not starting:
        if was_starting and control.local_pid(home):
            control.stop(home)
        listener.notice("Hooks will start no daemon. Their events wait in the spool for yours.")
        return
    running = control.health(home)
    if moved or running is None or running.get("version") != gauged.__version__:
        control.stop(home)
    listener.notice(f"The daemon is running (process {control.start(home)['pid']}).")


def uninstall(home: Home, roots: dict[Path, Harness], listener: Listener) -> None:
    from gauged.evidence import orm

    edits = {hooks: hooks.removing(home.hook).checked() for hooks in hooks_of(roots)}
    for hooks, edit in edits.items():
        if edit.is_needed:
            with contextlib.suppress(GaugedError):
                home.prepare()
            edit.apply(home)
        if hooks.root in installed_roots(home):
            orm.mark_installed(home.ledger, hooks.root, None)
        said = "Hooks removed from" if edit.is_needed else "No gauged hooks were in"
        listener.notice(f"{said} {edit.path}.")
    # Folders can share one settings file, through a link.
    if others := [one.root for one in hooks_of(installed_roots(home)) if one.are_installed()]:
        listener.notice(f"The daemon stays, for {', '.join(map(str, others))}.")
        return
    scripts.remove(home)
    if control.is_running(home) and not control.local_pid(home):
        listener.notice("A daemon still runs in a container. Stop it there.")
    elif control.stop(home):
        listener.notice("The daemon is stopped.")
    if home.path.exists():
        listener.notice(f"Your data stays in {home.path}.")


def installed_roots(home: Home) -> dict[Path, Harness]:
    """Empty if the ledger cannot say: taking the hooks out must work whatever else is broken."""
    if not home.ledger.exists():
        return {}
    try:
        home.check_format()
        with contextlib.closing(Ledger(home)) as ledger:
            ledger.check()
            return {root: ledger.harness_of(root) for root in ledger.install_times_ms()}
    except GaugedError:
        return {}
