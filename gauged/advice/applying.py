"""Applying advice to the user's settings, and taking just that change back."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gauged.advice.adviser import Advice, Plan
from gauged.advice.applied import APPLIED, UNDONE, Applied, FileChange, Saving, Undone
from gauged.core import clock
from gauged.core.text import key_of
from gauged.evidence.journal import Entry
from gauged.evidence.stores import Stores
from gauged.harnesses.edits import Edit
from gauged.harnesses.switches import Switch, with_switches, without_switches
from gauged.index.queries.starts import Start


def propose(chosen: Sequence[tuple[Advice, Plan]], what: str) -> Applied:
    """The change to make. In a full listing savings do not add up, so it is predicted whole."""
    plans = [plan for _, plan in chosen]
    by_file: dict[Path, list[Switch]] = defaultdict(list)
    for plan in plans:
        by_file[plan.line.file] += plan.switches
    savings: dict[str, Saving] = {}
    for offers in {plan.offers: None for plan in plans}:
        for start in {start.place_key: start for start in offers.starts}.values():
            here = [plan for plan in plans if plan.offers is offers and _reaches(plan, start)]
            saving, _ = offers.saving(start, {entry for plan in here for entry in plan.entries})
            if saving.chars:
                savings[start.place_key] = saving
    latest = max((p.offers.latest(one) for p in plans for one in p.chosen), key=lambda s: s.at_ms)
    projects = {plan.line.project for plan in plans}
    return Applied(
        what=what,
        names=[item.name for advice, _ in chosen for item in advice.items],
        kinds=sorted({entry.kind for plan in plans for entry in plan.entries}),
        items=sorted({key_of(*entry.key) for plan in plans for entry in plan.entries}),
        project=projects.pop() if len(projects) == 1 else None,
        files=[FileChange(str(path), these, created=False) for path, these in by_file.items()],
        predicted=savings.get(latest.place_key) or chosen[0][0].saving,
        predicted_by_place=savings,
    )


def setting(file: FileChange) -> Edit:
    return Edit(file.load(), lambda settings: with_switches(settings, file.switches)[0])


def clearing(file: FileChange) -> Edit:
    return Edit(file.load(), lambda settings: without_switches(settings, file.switches))


def apply(stores: Stores, change: Applied) -> bool:
    """False if every value was set already. What was written is journalled even if more fails."""
    written = []
    try:
        for file, edit in [(file, setting(file).checked()) for file in change.files]:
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
    for file, edit in [(file, clearing(file).checked()) for file in entry.body.files]:
        changed, _ = edit.apply(stores.home)
        is_left_empty = changed and not file.load().settings
        if file.created and is_left_empty and not edit.path.is_symlink():
            edit.path.unlink()
    UNDONE.add(stores.ledger, clock.now_ms(), Undone(entry.id))


def _reaches(plan: Plan, start: Start) -> bool:
    return plan.line.project in (None, start.boot.project)
