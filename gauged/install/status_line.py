"""Adding gauged's status line to a harness's settings, and taking it out."""

import contextlib
import os
import shlex
from collections.abc import Iterable
from importlib import resources

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.daemon import control
from gauged.harnesses.edits import Edit
from gauged.harnesses.hooks import Hooks
from gauged.system import disk
from gauged.system.home import Home

_HOW_TO_JOIN = """\
{file} already sets a status line, so it was not changed.
To show gauged's beside yours, have your script keep its stdin and pass it on:

  input=$(cat)
  printf '%s' "$input" | {script}
"""


def additions(home: Home, every: Iterable[Hooks]) -> list[Edit]:
    settings = (one.status_line() for one in every)
    return [one.adding(home.status_script) for one in settings if one]


def removals(home: Home, every: Iterable[Hooks]) -> list[Edit]:
    """Only those that change something."""
    edits = (one.removing(home.status_script) for hooks in every if (one := hooks.status_line()))
    return [edit for edit in edits if edit.is_needed]


def add(home: Home, every: list[Hooks], listener: Listener) -> None:
    settings = [one for hooks in every if (one := hooks.status_line())]
    edits = [one.others() or one.adding(home.status_script).checked() for one in settings]
    home.prepare()
    disk.write_atomically(home.status_script, _script(), mode=0o700)
    for edit in edits:
        if isinstance(edit, str):
            script = shlex.quote(os.fspath(home.status_script))
            listener.notice(_HOW_TO_JOIN.format(file=edit, script=script))
        else:
            changed, backup = edit.apply(home)
            kept = f" The file as it was: {backup}" if backup else ""
            listener.notice(
                f"Status line {'added to' if changed else 'is already in'} {edit.path}.{kept}"
            )
    if not control.is_running(home) and not all(hooks.are_installed() for hooks in every):
        listener.warning("It stays empty until the daemon runs. Run: gauged install")


def remove(home: Home, edits: list[Edit], listener: Listener) -> None:
    for edit in edits:
        with contextlib.suppress(GaugedError):
            home.prepare()
        if edit.apply(home)[0]:
            listener.notice(f"Status line removed from {edit.path}.")


def upgrade_script(home: Home) -> None:
    if home.status_script.exists() and home.status_script.read_bytes() != _script():
        disk.write_atomically(home.status_script, _script(), mode=0o700)


def _script() -> bytes:
    return (resources.files("gauged.hooks") / "statusline.sh").read_bytes()
