"""Each cache rewrite, priced."""

from datetime import datetime

from msgspec import Struct

from gauged.core.costs import known_sum
from gauged.core.prices import Tariff
from gauged.core.privacy import Model, Own
from gauged.core.steps import Cause
from gauged.core.window import DAY_MS, moment_of
from gauged.index import tables
from gauged.index.queries.sessions import subagent_names
from gauged.index.queries.trail import Spot, Trail
from gauged.index.queries.view import View


class RewriteRow(Struct):
    at: datetime | None
    session: str
    title: str | None
    subagent: str | None
    model: Model | None
    tokens: int
    dollars: float | None
    """What was paid for those tokens."""
    extra_dollars: float | None
    """That, less what reading them from the cache would have cost."""
    fresh_start_dollars: float | None
    """What the boot alone would have cost at the same rate, with nothing of it cached."""
    cause: Own
    evidence: Own
    detail: str | None
    idle_seconds: int | None
    """From the request before."""
    was_cold: bool
    """The cache had expired, whatever else changed."""
    follows_prompt: bool
    """If not, the pause was in the middle of a turn."""
    file: str | None
    line: int | None
    place: int


def rewrites(view: View) -> list[RewriteRow]:
    """Oldest first."""
    rows, subagents, trail = [], subagent_names(view.scope), Trail(view.db, view.stores)
    for key, row in view.scope.facts(tables.Rewrite):
        day = None if row.at_ms is None else row.at_ms // DAY_MS
        tariff = Tariff(row.model, row.fast, row.us_only, row.longer_than, day)
        paid = view.meter.per_token(tariff, (row.fresh, row.written, row.written_1h, 0)).dollars
        read = view.meter.per_token(tariff, (0, 0, 0, row.tokens)).dollars or 0
        line = trail.line(Spot(row.at_ms, key, row.place))
        rows.append(
            RewriteRow(
                at=moment_of(row.at_ms),
                session=line.session,
                title=line.title,
                subagent=subagents.get((key, row.context)),
                model=row.model,
                tokens=row.tokens,
                dollars=paid and round(paid, 9),
                extra_dollars=paid and round(paid - read, 9),
                fresh_start_dollars=paid and round(paid * row.boot_tokens / row.tokens, 9),
                cause=row.cause,
                evidence="recorded" if row.is_recorded else "inferred",
                detail=row.detail or None,
                idle_seconds=row.idle_ms and round(row.idle_ms / 1000),
                was_cold=bool(row.was_cold) or row.cause == Cause.EXPIRED,
                follows_prompt=bool(row.follows_prompt),
                file=line.file,
                line=line.line,
                place=row.place,
            )
        )
    return rows


class CauseRow(Struct):
    cause: Own
    rewrites: int
    tokens: int
    extra_dollars: float | None
    unpriced: int
    """The tokens that `extra_dollars` leaves out."""


def by_cause(view: View) -> list[CauseRow]:
    """The most tokens first."""
    found: dict[str, CauseRow] = {}
    for row in view.once(rewrites):
        total = found.setdefault(row.cause, CauseRow(row.cause, 0, 0, None, 0))
        total.rewrites += 1
        total.tokens += row.tokens
        total.extra_dollars = known_sum((total.extra_dollars, row.extra_dollars))
        if row.extra_dollars is None:
            total.unpriced += row.tokens
    return sorted(found.values(), key=lambda total: (-total.tokens, total.cause))
