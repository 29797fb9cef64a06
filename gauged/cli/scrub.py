"""`gauged archive scrub`."""

import json
import os
import sys
import termios
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click

from gauged.capture.scrub_preview import Finder, Preview
from gauged.cli.shared import console, options
from gauged.cli.shared.source import ask
from gauged.core import clock
from gauged.core.errors import GaugedError
from gauged.core.text import clean, printable
from gauged.core.words import count
from gauged.evidence import masks
from gauged.evidence import scrub as scrubbing
from gauged.evidence.masks import Masks
from gauged.evidence.stores import open_stores
from gauged.index.store import Synced
from gauged.system import locks
from gauged.system.home import Home

_SHOWN = 10
_HOW = "Give the strings on standard input, one a line, so that they stay out of your history."
_SIGNED = (
    "Warning: this changes signed thinking, which the real API may refuse if you resume a restored "
    "copy of these sessions:"
)
_NAMES = "These paths hold it in their names, which cannot be masked. Forget them to be rid of it:"
_DAMAGED = (
    "These copies are damaged and cannot be checked. Run `gauged archive verify`, or forget them:"
)
_STILL_HELD = "{}'s own files still hold it. gauged leaves these to you:"
_WHAT_TO_DO = (
    "After the scrub, delete a transcript and run `gauged archive restore ID` to get it back "
    "masked. Edit the other files."
)
_NOT_LOOKED_AT = "Not looked at: {}, which holds the account, and your other files."
_ROTATE = (
    "A secret that was in a session went to the model's provider, so rotate it: revoke it and make "
    "a new one."
)
_DONE = (
    "Scrubbed. Whatever is archived or imported from now on is masked too, but for a copy that is "
    "cut short at a new place. So scrub again if you paste it again, or import more that holds it."
)
_BACKUPS = "A backup holds it until you next run: gauged archive backup FOLDER"


@click.command(context_settings={"allow_extra_args": True})
@options.dry_run
@options.yes
@click.pass_context
def scrub(context: click.Context, dry_run: bool, yes: bool) -> None:
    """Mask secrets in everything that gauged holds, for good.

    Reads the strings from standard input, one a line, shows where they stand, and asks. The rest of
    each session stays. A harness's own files are not touched, and those that hold one are named.
    """
    if context.args:
        raise GaugedError(f"{_HOW} Nothing was changed.")
    strings = _read_strings()
    finder = Finder(strings)

    def say(lines: Iterator[str] | list[str]) -> None:
        print("\n".join(printable(clean(Masks([new]).text(line))) for line in lines))

    def look(synced: Synced) -> tuple[Preview, list[str]]:
        stores = synced.stores
        preview, on_disk = finder.preview(stores, console.Terminal()), finder.still_held(stores)
        held = _still_held(on_disk, len(strings), stores.trees.owners_of(on_disk))
        accounts = " or ".join(filter(None, (one.account_file for one in stores.trees.in_use())))
        return preview, [*held, _NOT_LOOKED_AT.format(accounts), _ROTATE]

    preview, left_to_do = ask(look)
    new = masks.scrub_of(strings, finder.cut_copies)
    if preview.structural:
        raise GaugedError(
            f"String {min(preview.structural) + 1} is part of how records are built, such as a "
            "field's name, an id or a count. Masking it would break sessions. Nothing was changed."
        )
    say([*_described(preview, strings), *(left_to_do if dry_run else ())])
    if not console.agreed("Mask these for good?", yes=yes, dry_run=dry_run):
        return
    home = Home.locate()
    with open_stores(home) as stores, locks.locked(home.lock("index")):
        masks.SCRUBS.add(stores.ledger, clock.now_ms(), new)
        with locks.locked(home.lock("reading")):
            scrubbing.carry_out(stores, console.Terminal())
    say([_DONE, *left_to_do, _BACKUPS])
    sys.stdout.flush()
    ask(lambda _: None)


def _read_strings() -> list[str]:
    data = _typed_unseen(sys.stdin.fileno()) if sys.stdin.isatty() else sys.stdin.buffer.read()
    try:
        lines = data.decode(json.detect_encoding(data)).replace("\r", "\n").split("\n")
    except UnicodeDecodeError as error:
        raise GaugedError("The input is not UTF-8 text. Nothing was changed.") from error
    strings = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    if not strings:
        raise GaugedError(f"There is nothing to scrub. {_HOW}")
    for number, one in enumerate(strings, 1):
        if len(one.encode()) < masks.MIN_BYTES:
            raise GaugedError(
                f"String {number} is under {masks.MIN_BYTES} bytes long, and would be found in ids "
                "and counts by chance. Leave it out, or add some of the text beside it. Nothing "
                "was changed."
            )
    return strings


def _typed_unseen(terminal: int) -> bytes:
    """Up to an empty line that is no part of a paste. `getpass` drops a paste's later lines."""
    usual, by_line, at_once = (termios.tcgetattr(terminal) for _ in range(3))
    by_line[3] &= ~termios.ECHO
    at_once[3] &= ~(termios.ECHO | termios.ICANON)
    at_once[6][termios.VMIN], at_once[6][termios.VTIME] = 0, 1

    def read(mode: list[Any]) -> bytes:
        termios.tcsetattr(terminal, termios.TCSANOW, mode)
        return os.read(terminal, 1 << 16)

    data = b"\n"
    try:
        termios.tcsetattr(terminal, termios.TCSANOW, by_line)
        console.tell("Type or paste the strings, one a line, then an empty line. None is shown.")
        while not data.endswith(b"\n\n") and (line := read(by_line)):
            data += line
            # The rest of a paste may be waiting, and may lack a line break.
            while data.endswith(b"\n\n") and (rest := read(at_once)):
                data += rest
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, usual)
    return data


def _still_held(on_disk: dict[str, set[int]], strings: int, owners: str) -> Iterator[str]:
    if on_disk:
        yield _STILL_HELD.format(owners)
        for path, held in on_disk.items():
            numbers = ", ".join(str(number + 1) for number in sorted(held))
            yield f"  {path} (string {numbers})" if strings > 1 else f"  {path}"
        yield _WHAT_TO_DO


def _described(preview: Preview, strings: list[str]) -> Iterator[str]:
    for number, one in enumerate(strings):
        times = preview.times[number]
        found = f"found {count(times, 'time')}" if times else "not found in what gauged holds now"
        found += f", {preview.cut[number]:,} of them cut short" if preview.cut[number] else ""
        yield f"String {number + 1}, of {count(len(one), 'character')}: {found}."
        if masks.is_number(one.encode()):
            yield "  It is a number, so it becomes nines or eights, where others become stars."
    yield from _counted(f"In {count(len(preview.sessions), 'session')}:", preview.sessions)
    yield from _counted("In these memories and other files:", preview.files)
    if preview.elsewhere:
        places = "hook events, snapshots, logs and copies of settings"
        yield f"In {places}: {count(preview.elsewhere, 'time')}."
    yield from _counted(_SIGNED, preview.signed)
    for heading, paths in ((_NAMES, preview.names), (_DAMAGED, preview.unreadable)):
        yield from _counted(heading, Counter(dict.fromkeys(sorted(paths), 0)))


def _counted(heading: str, counts: Counter[str]) -> Iterator[str]:
    if counts:
        yield heading
        for name, times in counts.most_common(_SHOWN):
            yield f"  {name} ({count(times, 'time')})" if times else f"  {name}"
        if len(counts) > _SHOWN:
            yield f"  and {len(counts) - _SHOWN:,} more"
