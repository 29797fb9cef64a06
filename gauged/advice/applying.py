"""Applying advice to the user's settings, and taking just that change back."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gauged.advice.adviser import Advice, Plan
from gauged.advice.applied import APPLIED, UNDONE, Applied, FileChange, Saving, Undone
from gauged.core import clock
from gauged.core.text import key_of
from gauged.evidence.journal import Entry
from gauged.evidence.stores import Stores
from gauged.harnesses.edits import Edit, SettingsFile
from gauged.harnesses.switches import Switch, Switches, with_switches, without_switches
from gauged.index.queries.starts import Start


class Proposal(NamedTuple):
    by_file: dict[Path, tuple[Switches, list[Switch]]]
    record: Applied
    """As the journal will have it, except that `files` is still empty."""

    def edits(self) -> list[Edit]:
        return [
            _setting(switches.load(path), these) for path, (switches, these) in self.by_file.items()
        ]


def propose(chosen: Sequence[tuple[Advice, Plan]], what: str) -> Proposal:
    """The saving is predicted for all at once: in a listing over its budget, they do not add up."""
    plans = [plan for _, plan in chosen]
    by_file: dict[Path, tuple[Switches, list[Switch]]] = {}
    for plan in plans:
        _, these = by_file.setdefault(plan.line.file, (plan.offers.switches, []))
        these += plan.switches
    savings: dict[str, Saving] = {}
    for offers in {plan.offers: None for plan in plans}:
        for start in {start.place_key: start for start in offers.starts}.values():
            here = [plan for plan in plans if plan.offers is offers and _reaches(plan, start)]
            saving, _ = offers.saving(start, {entry for plan in here for entry in plan.entries})
            savings |= {start.place_key: saving} if saving.chars else {}
    latest = max((p.offers.latest(one) for p in plans for one in p.chosen), key=lambda s: s.at_ms)
    projects = {plan.line.project for plan in plans}
    record = Applied(
        what=what,
        names=[item.name for advice, _ in chosen for item in advice.items],
        kinds=sorted({entry.kind for plan in plans for entry in plan.entries}),
        items=sorted({key_of(*entry.key) for plan in plans for entry in plan.entries}),
        project=projects.pop() if len(projects) == 1 else None,
        files=[],
        predicted=savings.get(latest.place_key) or chosen[0][0].saving,
        predicted_by_place=savings,
    )
    return Proposal(by_file, record)


def apply(stores: Stores, proposal: Proposal) -> bool:
    """False if every value was set already. What was written is journalled even if more fails."""
    edits = [edit.checked() for edit in proposal.edits()]
    files = proposal.record.files
    try:
        for edit in edits:
            switches, these = proposal.by_file[edit.path]
            changed, backup = edit.apply(stores.home)
            if changed:
                _, done = with_switches(switches.load(backup).settings if backup else {}, these)
                files.append(FileChange(str(edit.path), done, created=backup is None))
    finally:
        if files:
            APPLIED.add(stores.ledger, clock.now_ms(), proposal.record)
    return bool(files)


def undoing(file: FileChange) -> Edit:
    _, switches = file.owner()
    return Edit(switches.load(Path(file.path)), partial(without_switches, switches=file.switches))


def denies(file: FileChange) -> bool:
    _, switches = file.owner()
    return any(map(switches.denies, file.switches))


def undo(stores: Stores, entry: Entry[Applied]) -> None:
    for file, edit in [(file, undoing(file).checked()) for file in entry.body.files]:
        changed, _ = edit.apply(stores.home)
        is_left_empty = changed and not edit.before.reread().settings
        if file.created and is_left_empty and not edit.path.is_symlink():
            edit.path.unlink()
    UNDONE.add(stores.ledger, clock.now_ms(), Undone(entry.id))


def _reaches(plan: Plan, start: Start) -> bool:
    return plan.line.project in (None, start.boot.project)


def _setting(file: SettingsFile, these: list[Switch]) -> Edit:
    return Edit(file, lambda settings: with_switches(settings, these)[0])
