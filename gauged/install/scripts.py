"""The two scripts in the data folder: the hook, and what it runs to start the daemon."""

import os
import shlex
from importlib import resources
from pathlib import Path

from gauged.daemon import control
from gauged.system import disk
from gauged.system.home import Home

_NO_LAUNCH = "#!/bin/sh\n# Written by `gauged install --no-daemon`: hooks start no daemon.\n"


def starts_no_daemon(home: Home) -> bool:
    return home.launcher.is_file() and home.launcher.read_bytes() == _NO_LAUNCH.encode()


def wanted(home: Home, *, starting: bool) -> dict[Path, bytes]:
    kept = " ".join(f'${{{name}:+"{name}=${name}"}}' for name in control.KEPT_ENVIRONMENT)
    command = shlex.join([f"GAUGED_HOME={home.path}", *control.command("daemon", "--detached")])
    launcher = f"#!/bin/sh\n# Written by `gauged install`.\ncd / && exec env -i {kept} {command}\n"
    return {
        home.hook: (resources.files("gauged.hooks") / "hook.sh").read_bytes(),
        home.launcher: os.fsencode(launcher if starting else _NO_LAUNCH),
    }


def outdated(home: Home, *, starting: bool = True) -> list[Path]:
    return [
        path
        for path, script in wanted(home, starting=starting).items()
        if not (os.access(path, os.X_OK) and path.read_bytes() == script)
    ]


def write(home: Home, *, starting: bool) -> None:
    scripts = wanted(home, starting=starting)
    for path in outdated(home, starting=starting):
        disk.write_atomically(path, scripts[path], mode=0o700)


def remove(home: Home) -> None:
    """Sessions that are still open keep their hooks, and would start the daemon again."""
    home.hook.unlink(missing_ok=True)
    home.launcher.unlink(missing_ok=True)
