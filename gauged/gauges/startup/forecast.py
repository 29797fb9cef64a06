"""All that `gauged boot` says of a folder."""

from msgspec import Struct

from gauged.core.text import clean
from gauged.gauges.measures.instructions import Repeat
from gauged.gauges.startup import built_in, sizes
from gauged.gauges.startup.built_in import BuiltIn
from gauged.gauges.startup.changes import Change, between
from gauged.harnesses.protocol import Harness
from gauged.harnesses.startup import Omission, Sent, Startup
from gauged.system.checkouts import AtCommit, Shared, WorkTree
from gauged.system.files import Files


class Forecast(Struct):
    folder: str
    project_only: bool
    rows: list[sizes.Row]
    total_chars: int
    total_tokens: int
    """The sum of the rows. Built-in parts are not in it."""
    cut: list[Omission]
    waiting: list[Omission]
    left_out: list[Omission]
    garbled: list[str]
    loaded_twice: list[Repeat]
    built_in: BuiltIn
    harness: str
    max_tokens: int | None = None
    against: str | None = None
    commit: str | None = None
    change_chars: int | None = None
    change_tokens: int | None = None
    changes: list[Change] | None = None

    @property
    def is_over(self) -> bool:
        return self.max_tokens is not None and self.total_tokens > self.max_tokens


def of(
    harness: Harness, folder: str, against: str | None, *, project_only: bool
) -> tuple[Forecast, Startup]:
    """Its built-in parts are unknown, since it reads no history."""
    tree = WorkTree(folder) if project_only or against is not None else None
    files = Shared(tree) if tree and project_only else Files()

    def load(source: Files) -> Startup:
        root = str(harness.current_root())
        found = harness.boots.startup(root, folder, source, is_shared=project_only)
        if tree and project_only:
            # Where a clone lies must not change its count.
            top = clean(f"{tree.top}/")
            found.sent = [Sent(item, framing.replace(top, "")) for item, framing in found.sent]
        return found

    now = load(files)
    rows = sizes.rows_of(now)
    totals = sum(row.chars for row in rows), sizes.total_tokens(rows)
    notes = now.cut, now.waiting, now.left_out
    found = Forecast(
        clean(folder),
        project_only,
        rows,
        *totals,
        *notes,
        now.garbled,
        sizes.loaded_twice(now),
        built_in.unknown(),
        harness.name,
    )
    if tree and against is not None:
        before = AtCommit(tree, against, files)
        found.against, found.commit = clean(against), before.commit
        found.changes = between(load(before), now)
        found.change_chars = sum(change.change_chars for change in found.changes)
        found.change_tokens = sum(change.change_tokens for change in found.changes)
    return found, now
