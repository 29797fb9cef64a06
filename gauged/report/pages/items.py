"""What the page of one item shows: the same thing that its link named, in each harness."""

from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.steps import Kind
from gauged.gauges.measures import boot_items
from gauged.gauges.why import inquiry
from gauged.gauges.why.inquiry import Why
from gauged.gauges.why.subjects import label_of
from gauged.harnesses.protocol import Harness
from gauged.index.queries.view import View, each_that_can
from gauged.index.scope import Filter

_LINES = 10


class Answer(NamedTuple):
    harness: Harness
    why: Why
    bodies: list[boot_items.ItemRow]
    """For a skill, the rows that its body has in the table of all that was loaded."""


def answers(view: View, typed: str) -> tuple[Why, list[Answer]]:
    """What is meant, and its answers. There are none if only other sessions have it."""
    is_narrowed = view.scope.filter != Filter()
    try:
        here = _answers(view, typed, _LINES)
    except GaugedError:
        if not is_narrowed:
            raise
        here = []
    if is_narrowed and not (here and (here[0].why.advice or _is_exactly(here[0].why, typed))):
        elsewhere = _answers(view.of(Filter()), typed, 0)[0].why
        if not here or _is_exactly(elsewhere, typed):
            return elsewhere, []
    return here[0].why, here


def _answers(view: View, typed: str, lines: int) -> list[Answer]:
    """A part of a name will do only where nothing has the whole of it."""
    found = each_that_can(lambda its: inquiry.ask(its, typed, lines), view.by_harness)
    found = [(its, why) for its, why in found if _is_exactly(why, typed)] or found
    return [Answer(its.harness, why, _bodies(its, why, typed)) for its, why in found]


def _is_exactly(why: Why, typed: str) -> bool:
    return label_of(why.kind, why.name, why.path) == typed


def _bodies(view: View, why: Why, typed: str) -> list[boot_items.ItemRow]:
    names = why.name, typed.removeprefix(f"{Kind.SKILL}:")
    rows = boot_items.items(view) if why.kind == Kind.SKILL else []
    return [row for row in rows if row.kind == Kind.SKILL_BODY and row.name in names]
