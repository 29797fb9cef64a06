"""The user's terminal. Data goes to stdout; progress and warnings go to stderr."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from msgspec import to_builtins

from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.core.output import Block, Style, Table
from gauged.core.text import printable
from gauged.report import tables, text
from gauged.report.json_csv import SCHEMA_VERSION, as_csv, as_json
from gauged.report.tables import Listing
from gauged.report.text import Page

DEMO = "DEMO, generated data\n\n"
_WORTH_A_BAR = 20
_WHOLE = Listing(limit=0, explain=True)


def page() -> Page:
    if not sys.stdout.isatty():
        return Page()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Page(shutil.get_terminal_size().columns, colour)


def print_json(**fields: object) -> None:
    print(as_json({"schema_version": SCHEMA_VERSION, **fields}))


def print_blocks(blocks: Iterable[Block], *, demo: bool = False) -> None:
    print((DEMO if demo else "") + text.layout(blocks, page()))


def print_result(output: str, blocks: Iterable[Block], /, **fields: object) -> None:
    """Print the fields if `--format` is json, and otherwise the blocks."""
    if output == "json":
        print_json(**fields)
    else:
        print_blocks(blocks)


def print_table(table: Table, output: str, listing: Listing = _WHOLE, **fields: Any) -> None:
    """Without a `listing`, it is whole and has its method."""
    print_tables({"": table}, output, listing, **fields)


def print_tables(
    by_harness: Mapping[str, Table],
    output: str,
    listing: Listing,
    *,
    redacted: bool = False,
    **fields: Any,
) -> None:
    """One for each harness. Where there are several, each row names its own."""
    if output == "text":
        print(tables.as_text([*by_harness.values()], listing, page()))
        return
    table, *others = every = tables.as_asked([*by_harness.values()], listing)
    if others:
        named = dict(zip(by_harness, every, strict=True))
        rows = [{**to_builtins(row), "harness": n} for n, one in named.items() for row in one.rows]
        extras = {name: to_builtins(one.extra or {}) for name, one in named.items()}
        lead = next(iter(named))
        extra = {**extras[lead], "harness": lead, "by_harness": extras}
        table = table._replace(rows=rows, extra=extra)  # type: ignore[arg-type]
    if output == "json":
        print_json(**fields, method=table.method, rows=table.rows, **to_builtins(table.extra or {}))
    else:
        lines = (as_csv(table, redacted=True) if redacted else as_csv(table)).split("\r\n")
        sys.stdout.write("\r\n".join(map(printable, lines) if sys.stdout.isatty() else lines))


def print_diff(lines: list[str]) -> None:
    styles: dict[str, Style] = {"+": "added", "-": "alert"}
    for line in lines:
        shown = "\t".join(map(printable, line.split("\t")))
        print(page().styled(shown, styles.get(line[:1])), flush=True)


def print_dry_run(diffs: Iterable[list[str]]) -> None:
    for diff in diffs:
        print_diff(diff)
    tell("Dry run: nothing was changed.")


def tell(message: str) -> None:
    lines = [printable(line) for line in message.split("\n")]
    if sys.stderr.isatty() and len(lines) == 1:
        lines = Page(shutil.get_terminal_size().columns).wrap(lines[0])
    print("\n".join(lines), file=sys.stderr)


def confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        raise GaugedError(
            "Nothing was changed: there is no terminal to ask on. To go ahead, add --yes."
        )
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def agreed(question: str, *, yes: bool, dry_run: bool = False) -> bool:
    """Whether to go ahead with a change. If not, it tells the user that nothing was changed."""
    sys.stdout.flush()
    if dry_run or not (yes or confirm(question)):
        tell("Nothing was changed.")
        return False
    return True


class Terminal(Listener):
    def notice(self, message: str) -> None:
        tell(message)

    def warning(self, message: str) -> None:
        tell(f"Warning: {message}")

    @contextlib.contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        if total < _WORTH_A_BAR or not sys.stderr.isatty():
            yield lambda _: None
            return
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        columns = (f"{label:<10}", BarColumn(), MofNCompleteColumn())
        remaining = TimeRemainingColumn(elapsed_when_finished=True)
        with Progress(*columns, remaining, console=Console(stderr=True)) as bar:
            task = bar.add_task(label, total=total)
            yield lambda done: bar.advance(task, done)
