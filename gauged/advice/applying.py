"""Applying advice to the user's settings, and taking just that change back."""

from collections import defaultdict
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
from gauged.harnesses.claude_code.settings import settings_edit, settings_file, switches
from gauged.harnesses.claude_code.settings.switches import Switch
from gauged.index.queries.starts import Start
from gauged.parsing.config_files import Settings


class Proposal(NamedTuple):
    by_file: dict[Path, list[Switch]]
    record: Applied
    """As the journal will have it, but for its files."""

    def edits(self) -> list[settings_edit.Edit]:
        return [
            settings_edit.preview(path, _setting(these)) for path, these in self.by_file.items()
        ]


def propose(chosen: Sequence[tuple[Advice, Plan]], what: str) -> Proposal:
    """Predicted together: in a listing over its budget, savings do not add up."""
    by_file: dict[Path, list[Switch]] = defaultdict(list)
    for _, plan in chosen:
        by_file[plan.line.file] += plan.switches
    plans = [plan for _, plan in chosen]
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
    for path, these in proposal.by_file.items():
        settings_edit.plan(path, _setting(these))
    files = proposal.record.files
    try:
        for path, these in proposal.by_file.items():
            changed, backup = settings_edit.apply(stores.home, path, _setting(these))
            if changed:
                before = settings_file.load(backup).settings if backup else {}
                done = switches.with_switches(before, these)[1]
                files.append(FileChange(str(path), done, created=backup is None))
    finally:
        if files:
            APPLIED.add(stores.ledger, clock.now_ms(), proposal.record)
    return bool(files)


def undoing(change: Applied) -> list[settings_edit.Edit]:
    return [settings_edit.preview(Path(file.path), _clearing(file)) for file in change.files]


def undo(stores: Stores, entry: Entry[Applied]) -> None:
    for file in entry.body.files:
        settings_edit.plan(Path(file.path), _clearing(file))
    for file in entry.body.files:
        path = Path(file.path)
        changed, _ = settings_edit.apply(stores.home, path, _clearing(file))
        is_left_empty = changed and not settings_file.load(path).settings
        if file.created and is_left_empty and not path.is_symlink():
            path.unlink()
    UNDONE.add(stores.ledger, clock.now_ms(), Undone(entry.id))


def _reaches(plan: Plan, start: Start) -> bool:
    return plan.line.project in (None, start.boot.project)


def _setting(these: list[Switch]) -> settings_edit.Change:
    def change(settings: Settings) -> Settings:
        return switches.with_switches(settings, these)[0]

    return change


def _clearing(file: FileChange) -> settings_edit.Change:
    return partial(switches.without_switches, switches=file.switches)
