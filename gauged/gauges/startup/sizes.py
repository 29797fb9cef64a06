"""The size of each thing that a new session would load from the disk."""

from collections.abc import Callable

from msgspec import Struct

from gauged.core import tokens
from gauged.core.privacy import Own, Term
from gauged.core.steps import INSTRUCTION_KINDS
from gauged.gauges.measures import instructions
from gauged.harnesses.startup import Sent, Startup
from gauged.parsing import outline


class SectionRow(Struct):
    name: str
    chars: int
    tokens: int


class Row(Struct):
    kind: Own
    name: str
    path: str | None
    chars: int
    """All that it adds to a request, with `framing_chars`."""
    tokens: int
    framing_chars: int
    origin: Term | None
    form: Term | None
    sections: list[SectionRow]
    """The parts of its text. They are in `chars` and `tokens` already."""


def rows_of(startup: Startup) -> list[Row]:
    """By default weights, since fitted ones would differ from machine to machine."""
    fit = tokens.fit([], startup.model)
    return [
        _row(sent, lambda text: round(fit.tokens(tokens.pieces_of(text)))) for sent in startup.sent
    ]


def total_tokens(rows: list[Row]) -> int:
    return sum(row.tokens for row in rows)


def loaded_twice(startup: Startup) -> list[instructions.Repeat]:
    files = [item for item, _ in startup.sent if item.kind in INSTRUCTION_KINDS]
    found = instructions.repeats_in((f.path or "", instructions.long_lines(f.text)) for f in files)
    return sorted(found, key=lambda repeat: -repeat.chars)


def _row(sent: Sent, count: Callable[[str], int]) -> Row:
    item, framing = sent
    parts = outline.sections(item.text) if item.kind in INSTRUCTION_KINDS else []
    sections = [SectionRow(part.name, len(part.text), count(part.text)) for part in parts]
    own_tokens = sum(section.tokens for section in sections) or count(item.text)
    size = len(item.text) + len(framing), own_tokens + count(framing), len(framing)
    return Row(item.kind.value, item.name, item.path, *size, item.origin, item.form, sections)
