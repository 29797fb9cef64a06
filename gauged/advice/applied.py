"""Applying advice to the user's settings, keeping that in the journal, and taking it back."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gauged.advice.adviser import Plan
from gauged.advice.offers import Saving
from gauged.core import clock
from gauged.core.text import key_of
from gauged.evidence.journal import Entry, Journal
from gauged.evidence.ledger import Ledger
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.edits import Edit
from gauged.harnesses.switches import Switch, Switches, with_switches, without_switches


class FileChange(Struct):
    path: str
    switches: list[Switch]
    created: bool

    def owner(self) -> Switches:
        """The journal has only the path. The default harness, asked last, owns all the rest."""
        every = filter(None, (harness.switches() for harness in reversed(registry.every())))
        return next(switches for switches in every if switches.owns(Path(self.path)))

    def setting(self) -> Edit:
        file = self.owner().load(Path(self.path))
        return Edit(file, lambda settings: with_switches(settings, self.switches)[0])

    def clearing(self) -> Edit:
        file = self.owner().load(Path(self.path))
        return Edit(file, lambda settings: without_switches(settings, self.switches))


class Applied(Struct):
    what: str
    """The change in words, with no item's name in it."""
    names: list[str]
    kinds: list[str]
    items: list[int]
    """With `kinds`: the items that it takes out, as hashes of their keys."""
    project: str | None
    """Set if it changed one project's settings only."""
    files: list[FileChange]
    predicted: Saving
    predicted_by_place: dict[str, Saving]
    """Under `Start.place_key`, so that the measurement meets the same project's prediction."""

    def denies(self) -> bool:
        return any(file.owner().denies(one) for file in self.files for one in file.switches)


class Undone(Struct):
    change: int
    """The id of the entry that it reverts."""


APPLIED = Journal("applied", Applied)
UNDONE = Journal("undone", Undone)


def standing(ledger: Ledger) -> dict[int, Entry[Applied]]:
    """The changes not undone, each by its number among all that were ever applied."""
    undone = {entry.body.change for entry in UNDONE.entries(ledger)}
    numbered = enumerate(APPLIED.entries(ledger), 1)
    return {number: entry for number, entry in numbered if entry.id not in undone}


def propose(plans: Sequence[Plan], what: str) -> Applied:
    """The change to make. In a full listing savings do not add up, so it is predicted whole."""
    by_file: dict[Path, list[Switch]] = defaultdict(list)
    for plan in plans:
        by_file[plan.file] += plan.switches
    savings: dict[str, Saving] = {}
    for offers in {plan.offers: None for plan in plans}:
        own = [plan for plan in plans if plan.offers is offers]
        for start in {start.place_key: start for start in offers.starts}.values():
            here = [plan for plan in own if plan.project in (None, start.boot.project)]
            saving, _ = offers.saving(start, {entry for plan in here for entry in plan.entries})
            if saving.chars:
                savings[start.place_key] = saving
    latest = max((one.latest for plan in plans for one in plan.chosen), key=lambda s: s.at_ms)
    projects = {plan.project for plan in plans}
    return Applied(
        what=what,
        names=[item.name for plan in plans for item in plan.advice.items],
        kinds=sorted({entry.kind for plan in plans for entry in plan.entries}),
        items=sorted({key_of(*entry.key) for plan in plans for entry in plan.entries}),
        project=projects.pop() if len(projects) == 1 else None,
        files=[FileChange(str(path), these, created=False) for path, these in by_file.items()],
        predicted=savings.get(latest.place_key) or plans[0].advice.saving,
        predicted_by_place=savings,
    )


def apply(stores: Stores, change: Applied) -> bool:
    """False if every value was set already. What was written is journalled even if more fails."""
    written = []
    try:
        for file, edit in [(file, file.setting().checked()) for file in change.files]:
            changed, backup = edit.apply(stores.home)
            if changed:
                before = file.owner().load(backup).settings if backup else {}
                _, done = with_switches(before, file.switches)
                written.append(FileChange(file.path, done, created=backup is None))
    finally:
        if written:
            APPLIED.add(stores.ledger, clock.now_ms(), replace(change, files=written))
    return bool(written)


def undo(stores: Stores, entry: Entry[Applied]) -> None:
    for file, edit in [(file, file.clearing().checked()) for file in entry.body.files]:
        changed, _ = edit.apply(stores.home)
        is_left_empty = changed and not file.owner().load(edit.path).settings
        if file.created and is_left_empty and not edit.path.is_symlink():
            edit.path.unlink()
    UNDONE.add(stores.ledger, clock.now_ms(), Undone(entry.id))
