"""The changes that were made through gauged, as the journal keeps them."""

from pathlib import Path

from msgspec import Struct

from gauged.evidence.journal import Entry, Journal
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.harnesses.edits import SettingsFile
from gauged.harnesses.switches import Switch, Switches


class Saving(Struct, frozen=True):
    """What a change saves in each boot."""

    chars: int
    tokens: int


class FileChange(Struct):
    path: str
    switches: list[Switch]
    created: bool

    def owner(self) -> Switches:
        """The journal has only the path. The default harness, asked last, owns all the rest."""
        every = filter(None, (harness.switches() for harness in reversed(registry.every())))
        return next(switches for switches in every if switches.owns(Path(self.path)))

    def load(self) -> SettingsFile:
        return self.owner().load(Path(self.path))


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
