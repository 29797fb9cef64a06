"""How what a session would load differs between two states of a repository."""

from collections import Counter

from msgspec import Struct

from gauged.core.privacy import Own, Term
from gauged.core.steps import INSTRUCTION_KINDS
from gauged.gauges.startup.sizes import Row, SectionRow, rows_of
from gauged.harnesses.startup import Startup


class Change(Struct):
    kind: Own
    name: str
    path: str | None
    origin: Term | None
    change: Own
    """`added`, `removed`, `renamed` or `changed`."""
    path_before: str | None
    change_chars: int
    change_tokens: int
    sections: list[SectionRow]
    """By how much each part of a changed file grew. That is in `change_tokens` already."""


def between(before: Startup, now: Startup) -> list[Change]:
    """Largest first."""
    old, new = _by_identity(before), _by_identity(now)
    gone = {key: old[key] for key in old if key not in new}
    found = []
    for key, (row, text) in new.items():
        if key in old:
            if old[key] != (row, text):
                found.append(_change("changed", old[key][0], row))
        elif same := next((k for k, (_, was) in gone.items() if text and was == text), None):
            found.append(_change("renamed", gone.pop(same)[0], row))
        else:
            found.append(_change("added", None, row))
    found += [_change("removed", row, None) for row, _ in gone.values()]
    return sorted(found, key=lambda change: -abs(change.change_tokens))


def _by_identity(startup: Startup) -> dict[tuple[str, str | None], tuple[Row, str]]:
    """A file is known by its path, and a skill or an agent by its name."""
    return {
        ("file", row.path) if row.kind in INSTRUCTION_KINDS else (row.kind, row.name): (row, text)
        for row, text in zip(rows_of(startup), (s.item.text for s in startup.sent), strict=True)
    }


def _change(how: str, before: Row | None, now: Row | None) -> Change:
    row = now or before
    assert row
    signed = [(one, sign) for one, sign in ((now, 1), (before, -1)) if one]
    chars: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for one, sign in signed if how == "changed" else ():
        for section in one.sections:
            chars[section.name] += sign * section.chars
            tokens[section.name] += sign * section.tokens
    return Change(
        row.kind,
        row.name,
        row.path,
        row.origin,
        how,
        before.path if before else None,
        sum(sign * one.chars for one, sign in signed),
        sum(sign * one.tokens for one, sign in signed),
        [SectionRow(name, chars[name], tokens[name]) for name in chars if tokens[name]],
    )
