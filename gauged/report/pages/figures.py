"""The few large figures that lead the overview, each of every harness in the selection."""

from typing import NamedTuple

from gauged.core import words
from gauged.gauges import Report
from gauged.gauges.measures.boot_size import BootBill
from gauged.gauges.measures.memory_summary import MemorySummary
from gauged.gauges.profile import Share, shares
from gauged.index.queries.spend import Spend

_SOURCES = 5


class Figure(NamedTuple):
    label: str
    value: str
    meaning: str
    page: str
    """The one that has more about it."""


def sources(report: Report) -> list[Share]:
    return shares(report, _SOURCES)


def headline(report: Report) -> list[Figure]:
    return [_cost(report), _start_up(report), _memory(report), _sessions(report)]


def _cost(report: Report) -> Figure:
    cost: Spend = report.figures["cost"]
    before: Spend | None = report.previous.get("cost")
    is_floor = bool(cost.unpriced or report.corpus.not_on_record)
    meaning = "or more, at list prices" if is_floor else "at list prices"
    if cost.dollars is None:
        meaning = "no request has both a token count and a price"
    elif before and before.dollars is not None and not (cost.unpriced or before.unpriced):
        period = "week" if report.selection.is_week else "period"
        meaning += f"; {words.dollars(before.dollars)} the {period} before"
    return Figure("Cost", report.dollars, meaning, "profile")


def _start_up(report: Report) -> Figure:
    bills: list[BootBill] = [its.figures["boot"].carried for its in report.by_harness]
    sent = sum(bill.of_input.out_of for bill in bills)
    loaded = sum(bill.of_input.hits for bill in bills)
    if not (sent and loaded):
        return Figure("Start-up", words.UNKNOWN, "no first request has a known size", "boot")
    share = words.percent(loaded / sent) + "+" * any(bill.boots_unsized for bill in bills)
    return Figure("Start-up", share, "of input tokens were start-up text", "boot")


def _memory(report: Report) -> Figure:
    found: list[MemorySummary] = [its.figures["memory"] for its in report.by_harness]
    if not (files := sum(one.files for one in found)):
        return Figure("Memory", "None", "no memory file is on record", "memory")
    back = f"{sum(one.came_back for one in found):,} of {files:,}"
    return Figure("Memory", back, "memories were read or reused", "memory")


def _sessions(report: Report) -> Figure:
    corpus = report.corpus
    tokens = corpus.tokens.described(corpus.not_on_record)
    meaning = f"{words.count(corpus.requests, 'request')}, {tokens} tokens"
    return Figure("Sessions", words.number(corpus.sessions), meaning, "sessions")
