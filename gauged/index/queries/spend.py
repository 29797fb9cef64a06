"""What did the requests cost, at the list prices that applied to each?"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct, field

from gauged.core.prices import SEARCH_DOLLARS, Tariff
from gauged.core.privacy import Model, Own
from gauged.index.queries.corpus import corpus
from gauged.index.queries.costs import TARIFF, PriceList
from gauged.index.queries.view import View
from gauged.index.scope import IN_WINDOW, Scope, within

BILLED = (
    f"{TARIFF}, count(*), total(input), total(cache_creation - written_1h), total(written_1h),"
    " total(cache_read), total(output), total(searches)"
)
"""The columns of requests `t`, grouped by `TARIFF`."""
_PARTS = ("input", "cache_write", "cache_write", "cache_read", "output")


class Spend(Struct):
    dollars: float | None = None
    """The cost of all that has a price. None if nothing has."""
    unpriced: int = 0
    """The tokens that `dollars` leaves out."""
    requests: int = 0
    by_part: dict[Own, float] = field(default_factory=dict)
    """The dollars, by what they paid for."""
    requests_at_other_rates: dict[Own, int] = field(default_factory=dict)
    """Requests, by why the standard rate did not apply: `fast`, `us_only` or `long_context`."""

    def add(self, prices: PriceList, billed: Sequence[Any]) -> None:
        """Take in a row of `BILLED`."""
        tariff, (requests, *tokens, searches) = Tariff._make(billed[:5]), billed[5:]
        rates = prices.rates(tariff)
        self.requests += requests
        for part, count, rate in zip(_PARTS, tokens, rates or [None] * 5, strict=True):
            if rate is None:
                self.unpriced += round(count)
            else:
                self._pay(part, count * rate / 1e6)
        if searches:
            self._pay("web_search", searches * SEARCH_DOLLARS)
        is_long = tariff.longer_than and rates != prices.rates(tariff._replace(longer_than=0))
        terms = {"fast": tariff.fast, "us_only": tariff.us_only, "long_context": is_long}
        other = self.requests_at_other_rates
        other.update({why: other.get(why, 0) + requests for why in terms if rates and terms[why]})

    def _pay(self, part: str, dollars: float) -> None:
        self.dollars = round((self.dollars or 0) + dollars, 9)
        self.by_part[part] = round(self.by_part.get(part, 0) + dollars, 9)


class ModelSpend(Spend):
    model: Model | None = None


class PeriodSpend(Spend):
    by_model: list[ModelSpend] = field(default_factory=list)
    """Costliest first."""


def spend(view: View) -> PeriodSpend:
    scope, prices = view.scope, view.meter.prices
    whole = PeriodSpend(0.0 if view.once(corpus).requests == 0 else None)
    by_model: dict[str | None, ModelSpend] = {}
    for row in scope.rows(f"SELECT {BILLED} FROM {_BILLED_REQUESTS} GROUP BY {TARIFF}"):
        whole.add(prices, row)
        model, *_ = row
        by_model.setdefault(model, ModelSpend(model=model)).add(prices, row)
    whole.by_model = sorted(by_model.values(), key=lambda one: -(one.dollars or 0))
    return whole


def by_session(scope: Scope, prices: PriceList) -> dict[int, Spend]:
    query = f"SELECT session, {BILLED} FROM {_BILLED_REQUESTS} GROUP BY 1, {TARIFF}"
    return keyed(scope.rows(query), prices)


def by_quarter_hour(scope: Scope, prices: PriceList) -> dict[int, Spend]:
    """By its start in milliseconds. In any time zone, a day is made of whole ones."""
    query = f"SELECT at_ms - at_ms % 900000, {BILLED} FROM {_BILLED_REQUESTS} AND at_ms NOT NULL"
    return keyed(scope.rows(f"{query} GROUP BY 1, {TARIFF}"), prices)


def beyond_by_session(scope: Scope, tokens: int) -> dict[int, int]:
    """How many of each session's requests had a context longer than this."""
    return scope.pairs(f"SELECT session, count(*) FROM {_BEYOND} GROUP BY 1", most=tokens)


def beyond(scope: Scope, tokens: int) -> list[tuple[Tariff, int, int]]:
    """By tariff: how many requests had a context longer than this, and by how much in all."""
    query = f"SELECT {TARIFF}, count(*), sum({_SIZE} - :most) FROM {_BEYOND} GROUP BY {TARIFF}"
    return [(Tariff(*row), n, by) for *row, n, by in scope.rows(query, most=tokens)]


def keyed(rows: Iterable[Sequence[Any]], prices: PriceList) -> dict[int, Spend]:
    """A row is a key, then `BILLED`."""
    found: dict[int, Spend] = defaultdict(Spend)
    for key, *billed in rows:
        found[key].add(prices, billed)
    return found


_BILLED_REQUESTS = f"{within('requests')} AND input NOT NULL"
_SIZE = "input + cache_creation + cache_read"
_BEYOND = f"{_BILLED_REQUESTS} AND side_call IS NULL AND longer_than >= :most AND {_SIZE} > :most"
LONG_CONTEXT_TOKENS = 200_000


def of_prefix(scope: Scope, session: int, boot: int) -> list[Any]:
    """Rows for `Meter.priced`: how a boot's requests paid for a token near their start."""
    cold = "NOT t.cache_read AND"
    return scope.rows(
        f"SELECT {TARIFF}, total({cold} NOT t.cache_creation),"
        f" total({cold} t.cache_creation AND NOT t.written_1h), total({cold} t.written_1h),"
        " total(t.cache_read > 0) FROM requests t"
        f" WHERE session = :id AND boot = :boot AND {IN_WINDOW} GROUP BY {TARIFF}",
        id=session,
        boot=boot,
    )
