"""The numbers of advice, so that `apply 2` means the line that the user saw, however long ago.

Ranks shift with every session and every applied line, so a number is given out once, to one change
of one set of items. Only hashes are kept.
"""

import contextlib
from pathlib import Path

import msgspec
from msgspec import Struct

from gauged.advice.adviser import Adviser, Plan
from gauged.core.errors import GaugedError
from gauged.core.text import key_of
from gauged.harnesses.dependencies import UNREADABLE
from gauged.system import disk, locks


class Shown(Struct, frozen=True):
    """A line of advice that was given a number: the hashes of its plan and its items' names."""

    plan: int
    names: frozenset[int]


def keep_numbers(adviser: Adviser) -> None:
    """Give the lines the numbers that they had, and new ones the next."""
    home = adviser.contents.stores.home
    # A report must not fail for want of this. The dashboard and a command can be here at once.
    with contextlib.suppress(OSError), locks.locked(home.lock("advice")):
        known, current = _read(home.shown_advice) or [], _lines(adviser)
        known += [line for line in current if line not in known]
        for advice, line in zip(adviser.ranking.rows, current, strict=True):
            advice.number = known.index(line) + 1
        disk.write_if_different(home.shown_advice, msgspec.json.encode(known, order="sorted"))


def recall(adviser: Adviser, number: int) -> Shown:
    """If none was ever shown, the numbers are those that `advise` would print now."""
    path = adviser.contents.stores.home.shown_advice
    if (lines := _read(path)) is None:
        raise GaugedError(
            f"{path} cannot be read, so what advice {number} was is unknown. "
            "Nothing was changed. Run: gauged advise"
        )
    if not lines:
        keep_numbers(adviser)
        lines = _lines(adviser)
    if not 0 < number <= len(lines):
        problem = f"There is no advice {number}.{_unreadable(adviser)}"
        raise GaugedError(f"{problem} To see what there is, run: gauged advise")
    return lines[number - 1]


def find(adviser: Adviser, shown: Shown, number: int) -> Plan:
    for plan in adviser.plans:
        if plan.key == shown.plan:
            plan.advice.number = number
            return plan
    raise GaugedError(
        f"Advice {number} no longer holds: it was applied, or what is left of it is used, needed "
        f"or too small.{_unreadable(adviser)} Nothing was changed. Run: gauged advise"
    )


def _unreadable(adviser: Adviser) -> str:
    causes = [one.causes[0] for one in adviser.ranking.withheld if one.reason == UNREADABLE]
    return f" Advice is withheld because of this: {causes[0]}." if causes else ""


def _lines(adviser: Adviser) -> list[Shown]:
    return [
        Shown(plan.key, frozenset(key_of(offer.key[1]) for offer in plan.chosen))
        for plan in adviser.plans
    ]


def _read(path: Path) -> list[Shown] | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Shown])
    except FileNotFoundError:
        return []
    except (OSError, msgspec.DecodeError):
        return None
