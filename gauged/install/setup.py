"""Install and uninstall: the hooks, their scripts in the data folder, and the daemon."""

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path

import gauged
from gauged.capture import collect, health
from gauged.capture.sync import sync
from gauged.core import clock, words
from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.daemon import control
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.harnesses.hooks import Hooks, hooks_of
from gauged.harnesses.protocol import Harness, as_root
from gauged.index.store import Synced
from gauged.install import status_line
from gauged.system import disk
from gauged.system.home import Home

_Step = Callable[[Home, Listener], None]
_NO_LAUNCH = "#!/bin/sh\n# Written by `gauged install --no-daemon`: hooks start no daemon.\n"


def install(
    home: Home, roots: list[Path], listener: Listener, after_hooks: _Step, *, starting: bool
) -> None:
    """Without `starting`, the daemon is left to a container or a service manager."""
    from gauged.evidence import orm  # Slow to import, and doctor needs only `installed_roots`.

    def hooks_to_add(synced: Synced) -> list[Hooks]:
        stores = synced.stores
        stores.ledger.remember_roots(root for root in roots if registry.owner_of(root).hooks())
        if stores.archive.catalog.is_bare():
            collect.say_what_is_kept(stores, listener)
        return hooks_of({root: stores.trees.harness_of(root) for root in roots})

    # First of all, because Claude Code falls back to its default sweep when settings are broken.
    every = sync(home, roots, listener, hooks_to_add, discovering=True)
    edits = {hooks: hooks.adding(home.hook).checked() for hooks in every}
    moved = home.launcher in outdated_scripts(home)
    was_broken = not os.access(home.hook, os.X_OK)
    was_starting = not starts_no_daemon(home)
    for path in outdated_scripts(home, starting=starting):
        disk.write_atomically(path, _scripts(home, starting=starting)[path], mode=0o700)
    status_line.mend_script(home, every)
    for hooks, edit in edits.items():
        changed, backup = edit.apply(home)
        orm.mark_installed(home.ledger, hooks.root, clock.now_ms(), anew=changed or was_broken)
        kept = f" The file as it was: {backup}" if backup else ""
        listener.notice(f"Hooks {'added to' if changed else 'are already in'} {edit.path}.{kept}")
        disk.make_private_folders(hooks.harness.tree_of(hooks.root))
        for finding in health.of_settings(home, hooks):
            listener.warning(words.finding(finding))
    if edits:
        after_hooks(home, listener)
    else:
        listener.notice("No hooks are needed. Every command takes in what is new by itself.")
    if not starting:
        if was_starting and control.local_pid(home):
            control.stop(home)
        if edits:
            listener.notice("Hooks will start no daemon. Their events wait in the spool for yours.")
        return
    running = control.health(home)
    if moved or running is None or running.get("version") != gauged.__version__:
        control.stop(home)
    listener.notice(f"The daemon is running (process {control.start(home)['pid']}).")


def uninstall(home: Home, roots: dict[Path, Harness], listener: Listener) -> None:
    from gauged.evidence import orm

    edits = {hooks: hooks.removing(home.hook).checked() for hooks in hooks_of(roots)}
    status_line.remove(home, [one.checked() for one in status_line.removals(home, edits)], listener)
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
    # Sessions that are still open keep their hooks, and would start the daemon again.
    home.hook.unlink(missing_ok=True)
    home.launcher.unlink(missing_ok=True)
    home.status_script.unlink(missing_ok=True)
    if control.is_running(home) and not control.local_pid(home):
        listener.notice("A daemon still runs in a container. Stop it there.")
    elif control.stop(home):
        listener.notice("The daemon is stopped.")
    if home.path.exists():
        listener.notice(f"Your data stays in {home.path}.")


def usual_roots() -> list[Path]:
    """Where to install unless told: the default harness's folder, if it is in use."""
    return [registry.in_use()[0].current_root()]


def roots_at(folders: Sequence[Path]) -> dict[Path, Harness]:
    return {root: registry.owner_of(root) for root in map(as_root, folders)}


def named_or_installed(home: Home, folders: Sequence[Path]) -> dict[Path, Harness]:
    """These config folders, or else the current one and all that gauged is installed in."""
    installed = installed_roots(home)
    named = roots_at(folders or sorted({*usual_roots(), *installed}))
    return {root: installed.get(root, harness) for root, harness in named.items()}


def installed_roots(home: Home) -> dict[Path, Harness]:
    """Empty if the ledger cannot say: taking the hooks out must work whatever else is broken."""
    if not home.ledger.exists():
        return {}
    try:
        home.check_format()
        with contextlib.closing(Ledger.open(home)) as ledger:
            ledger.check()
            return {root: ledger.harness_of(root) for root in ledger.install_times_ms()}
    except GaugedError:
        return {}


def starts_no_daemon(home: Home) -> bool:
    return home.launcher.is_file() and home.launcher.read_bytes() == _NO_LAUNCH.encode()


def _scripts(home: Home, *, starting: bool) -> dict[Path, bytes]:
    """The hook, and the launcher that it runs to start the daemon."""
    kept = " ".join(f'${{{name}:+"{name}=${name}"}}' for name in control.KEPT_ENVIRONMENT)
    command = shlex.join([f"GAUGED_HOME={home.path}", *control.command("daemon", "--detached")])
    launcher = f"#!/bin/sh\n# Written by `gauged install`.\ncd / && exec env -i {kept} {command}\n"
    return {
        home.hook: (resources.files("gauged.hooks") / "hook.sh").read_bytes(),
        home.launcher: os.fsencode(launcher if starting else _NO_LAUNCH),
    }


def outdated_scripts(home: Home, *, starting: bool = True) -> list[Path]:
    wanted = _scripts(home, starting=starting)
    return [p for p in wanted if not (os.access(p, os.X_OK) and p.read_bytes() == wanted[p])]
