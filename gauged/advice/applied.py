"""The changes that were made through gauged, as the journal keeps them."""

from msgspec import Struct

from gauged.evidence.journal import Entry, Journal
from gauged.evidence.ledger import Ledger
from gauged.harnesses.claude_code.settings.switches import Switch


class Saving(Struct, frozen=True):
    """In each boot."""

    chars: int
    tokens: int


class FileChange(Struct):
    path: str
    switches: list[Switch]
    created: bool


class Applied(Struct):
    what: str
    """In words, with no name in it."""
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


class Undone(Struct):
    change: int
    """The id of the entry that it reverts."""


APPLIED = Journal("applied", Applied)
UNDONE = Journal("undone", Undone)


def standing(ledger: Ledger) -> dict[int, Entry[Applied]]:
    """Those that have not been undone, each by its number among all that were ever applied."""
    undone = {entry.body.change for entry in UNDONE.entries(ledger)}
    numbered = enumerate(APPLIED.entries(ledger), 1)
    return {number: entry for number, entry in numbered if entry.id not in undone}
