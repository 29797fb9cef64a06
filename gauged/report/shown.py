"""The advice that was last shown, so that `apply 2` means the line that the user saw.

Ranks shift with every session and every applied line. Only hashes are kept.
"""

import contextlib

import msgspec
from msgspec import Struct

from gauged import disk
from gauged.errors import GaugedError
from gauged.gauges.advice import Advice, Adviser, Plan
from gauged.home import Home
from gauged.text import key_of


class Shown(Struct):
    plan: int
    names: set[int]


def remember(home: Home, adviser: Adviser) -> None:
    """Number the lines afresh, by rank."""
    _write(home, _lines(adviser))


def keep_numbers(home: Home, adviser: Adviser) -> None:
    """Give the lines the numbers that they had, and new ones the next: a report may go unseen."""
    lines = {line.plan: line for line in (*_read(home), *_lines(adviser))}
    numbers = {plan: number for number, plan in enumerate(lines, 1)}
    for advice, plan in zip(adviser.counsel.rows, adviser.plans, strict=True):
        advice.number = numbers[plan.key]
    _write(home, list(lines.values()))


def recall(home: Home, adviser: Adviser, number: int) -> Shown:
    """If none was ever shown, the numbers are those that `advise` would print now."""
    lines = _read(home) or _lines(adviser)
    if not 0 < number <= len(lines):
        raise GaugedError(f"There is no advice {number}. To see what there is, run: gauged advise")
    return lines[number - 1]


def find(adviser: Adviser, shown: Shown, number: int) -> tuple[Advice, Plan]:
    for advice, plan in zip(adviser.counsel.rows, adviser.plans, strict=True):
        if plan.key == shown.plan:
            advice.number = number
            return advice, plan
    raise GaugedError(
        f"Advice {number} no longer holds: it was applied, something in it has been used since, or "
        "too little of it is left. Nothing was changed. Run: gauged advise"
    )


def _lines(adviser: Adviser) -> list[Shown]:
    return [
        Shown(plan.key, {key_of(offer.key[1]) for offer in plan.chosen}) for plan in adviser.plans
    ]


def _read(home: Home) -> list[Shown]:
    try:
        return msgspec.json.decode(home.shown_advice.read_bytes(), type=list[Shown])
    except (OSError, msgspec.DecodeError):
        return []


def _write(home: Home, lines: list[Shown]) -> None:
    """A report must not fail for want of this."""
    with contextlib.suppress(OSError):
        disk.write_if_different(home.shown_advice, msgspec.json.encode(lines))
