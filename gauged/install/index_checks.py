"""Was every record read, and do the totals equal Claude Code's own?"""

import sqlite3
from collections.abc import Iterator

from gauged.core import words
from gauged.core.steps import file_and_line
from gauged.evidence.stores import Stores
from gauged.index.queries import agreement, history
from gauged.index.queries.agreement import Compared
from gauged.install.check import Check

_EXAMPLES = 3
_TYPES = 20
_UPGRADE = "upgrade gauged, then run: gauged sync (the archive keeps every byte meanwhile)"


def examine(stores: Stores) -> list[Check]:
    checks = history.ask(stores, lambda db, _: (*_records(db, stores), *_totals(db)))
    finding = "The index is missing, damaged or out of date."
    return [Check("records", "warn", finding, "gauged sync")] if checks is None else checks


def _records(db: sqlite3.Connection, stores: Stores) -> Iterator[Check]:
    notes = history.notes(db)
    unknown = {one.name: f"{one.name} ({one.times:,})" for one in notes if one.kind == "unknown"}
    with_lost_tokens = {one.name for one in notes if one.kind == "unexplained"}
    if unexplained := [said for name, said in unknown.items() if name in with_lost_tokens]:
        finding = "Tokens go unexplained at record types that this version does not know"
        types = words.listing(unexplained, _TYPES)
        yield Check("records", "warn", f"{finding}: {types}.", _UPGRADE)
    for kind, name, count, file_id, place in notes:
        file = stores.archive.catalog.file(file_id)
        if kind == "unparsed" and file:
            example = f"{file.path}:{file_and_line(place)[1]}"
            finding = f"Lines not read: {count:,} ({name}), such as {example}."
            yield Check("records", "warn", finding, _UPGRADE)
        elif kind == "failed":
            finding = f"A bug in gauged stopped it reading session {name}."
            yield Check("records", "fail", finding, _UPGRADE)
        elif kind == "damaged":
            finding = f"The copy of {name} is damaged."
            yield Check("archive", "fail", finding, "gauged archive verify")
    if skipped := [said for name, said in unknown.items() if name not in with_lost_tokens]:
        finding = "Record types that this version skips, with no sign of tokens lost"
        yield Check("records", "ok", f"{finding}: {words.listing(skipped, _TYPES)}.")
    elif not any(one.kind in ("unknown", "unparsed", "failed") for one in notes):
        yield Check("records", "ok", "Every indexed line was read, and every record type is known.")


def _totals(db: sqlite3.Connection) -> Iterator[Check]:
    compared, forks = agreement.compared(db), agreement.not_compared(db)
    differing = sorted(
        (one for one in compared if not one.agrees),
        key=lambda one: -abs(one.own_tokens - one.tokens),
    )
    have = f"{words.count(len(compared), 'session')} with such a count (cost-state)"
    unpriced = sum(not one.has_dollars for one in compared)
    apart = f" Dollars were not compared in {unpriced:,}, for lack of a price." if unpriced else ""
    apart += f" Not compared: {words.count(forks, 'fork')}." if forks else ""
    if differing:
        finding = f"gauged and Claude Code disagree in {len(differing):,} of the {have}."
        examples = " ".join(map(_difference, differing[:_EXAMPLES]))
        yield Check("totals", "warn", f"{finding} {examples}{apart}", _cause(differing[0]))
    elif compared:
        what = "Tokens" if unpriced == len(compared) else "Tokens and dollars"
        finding = f"{what} equal Claude Code's own count, within 1%, in the {have}.{apart}"
        yield Check("totals", "ok", finding)


def _difference(one: Compared) -> str:
    return (
        f"Session {one.name}: {one.tokens:,} tokens and {words.dollars(one.dollars)} on record, "
        f"against its {one.own_tokens:,} and {words.dollars(one.own_dollars)}."
    )


def _cause(one: Compared) -> str:
    if one.tokens < one.own_tokens:
        return (
            "gauged sync. If it stays, those requests are not on record: web searches, hooks that "
            "ask a model, or files that are gone, such as a subagent's or a fork's parent's"
        )
    if one.tokens > one.own_tokens:
        return "nothing, if a run was killed: Claude Code's count then lacks that run"
    if one.has_long_context:
        return "nothing: Claude Code leaves out the surcharge on a long context"
    return "the list prices differ: upgrade gauged and genai-prices"
