"""Adding gauged's status line to a harness's settings, and taking it out."""

import contextlib
import os
import shlex
from collections.abc import Iterable
from importlib import resources

from gauged.core import words
from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.harnesses.edits import Edit
from gauged.harnesses.hooks import Hooks
from gauged.system import disk
from gauged.system.home import Home

_HOW_TO_JOIN = """\
{file} already sets a status line, so it was not changed.
To show gauged's beside yours, have your script keep its stdin and pass it on:

  input=$(cat)
  printf '%s' "$input" | {script} 2>/dev/null || true
"""


def additions(home: Home, every: Iterable[Hooks], listener: Listener) -> list[Edit]:
    """Where the user has a status line, this says how to join the two instead."""
    edits = []
    for setting in filter(None, (hooks.status_line() for hooks in every)):
        if file := setting.others():
            script = shlex.quote(os.fspath(home.status_script))
            listener.notice(_HOW_TO_JOIN.format(file=file, script=script))
        else:
            edits.append(setting.adding(home.status_script))
    return edits


def removals(home: Home, every: Iterable[Hooks]) -> list[Edit]:
    """Only those that change something."""
    edits = (one.removing(home.status_script) for hooks in every if (one := hooks.status_line()))
    return [edit for edit in edits if edit.is_needed]


def add(home: Home, every: list[Hooks], listener: Listener) -> None:
    edits = [edit.checked() for edit in additions(home, every, listener)]
    home.prepare()
    disk.write_atomically(home.status_script, _script(), mode=0o700)
    for edit in edits:
        changed, backup = edit.apply(home)
        kept = f" The file as it was: {backup}" if backup else ""
        listener.notice(
            f"Status line {'added to' if changed else 'is already in'} {edit.path}.{kept}"
        )
    for hooks in every:
        if not hooks.are_installed():
            command = shlex.join(["gauged", "install", "--config-dir", str(hooks.root)])
            listener.warning(f"It needs gauged's hooks, which start the daemon. Run: {command}")
        for finding in hooks.blockers():
            listener.warning(words.finding(finding))


def remove(home: Home, edits: list[Edit], listener: Listener) -> None:
    for edit in edits:
        with contextlib.suppress(GaugedError):
            home.prepare()
        if edit.apply(home)[0]:
            listener.notice(f"Status line removed from {edit.path}.")


def mend_script(home: Home, every: Iterable[Hooks]) -> None:
    """If it is in use: write it again where it is old or gone."""
    if home.status_script.exists() or removals(home, every):
        disk.write_atomically(home.status_script, _script(), mode=0o700)


def _script() -> bytes:
    return (resources.files("gauged.hooks") / "statusline.sh").read_bytes()
