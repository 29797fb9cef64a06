"""Tokens from text, and list-price dollars from tokens."""

import functools
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from gauged.core import prices, tokens
from gauged.core.costs import Cost, Estimate
from gauged.core.prices import Rates, Tariff
from gauged.core.settings import Price
from gauged.core.tokens import Fit
from gauged.core.window import DAY_MS
from gauged.evidence.stores import Stores
from gauged.index.cache import Cache
from gauged.index.calibration import fit_of

TARIFF = f"t.model, t.fast, t.us_only, t.longer_than, t.at_ms / {DAY_MS}"
"""The columns of a row `t` that make a `Tariff`."""
CARRIED = f"{TARIFF}, sum(t.fresh), sum(t.written), sum(t.written_1h), sum(t.read)"
"""The columns of carried rows `t`, grouped by `TARIFF`."""
_METHODS = {True: "fitted", False: "fallback"}


class PriceList:
    """The rates of each tariff. The cache keeps the library's answers, as it is slow to load."""

    def __init__(self, cache: Cache | None, own: Mapping[str, Price]) -> None:
        self._cache = cache
        self._own = own
        self.rates = functools.cache(self._rates)

    def _rates(self, tariff: Tariff) -> Rates | None:
        return prices.rates_of(tariff, self._own, self._listed)

    def _listed(self, model: str, longer_than: int, day: int | None) -> Price | None:
        if self._cache is None:
            return prices.list_price(model, longer_than, day)

        def answer() -> bytes:
            return msgspec.msgpack.encode(prices.list_price(model, longer_than, day))

        question, version = f"price {model} {longer_than} {day}", prices.library_version().encode()
        return _PRICE.decode(self._cache.get(question, version, answer))


_PRICE: msgspec.msgpack.Decoder[Price | None] = msgspec.msgpack.Decoder(Price | None)


class Meter:
    def __init__(self, db: sqlite3.Connection, stores: Stores) -> None:
        self._db, self._cache = db, Cache(stores.home.cache)
        self.prices = PriceList(self._cache, stores.settings.prices)
        self._fits: dict[str | None, Fit] = {}

    def fit(self, model: str | None) -> Fit:
        if model not in self._fits:
            self._fits[model] = fit_of(self._db, self._cache, model) if model else tokens.fit([])
        return self._fits[model]

    def estimates(self) -> list[Estimate]:
        """How good the estimates are, for each model whose tokens have been estimated."""
        return [
            Estimate(model, _METHODS[fit.is_fitted], fit.samples, round(fit.median_error, 3))
            for model, fit in sorted(self._fits.items(), key=lambda pair: pair[0] or "")
        ]

    def per_token(self, tariff: Tariff, times: Sequence[float]) -> Cost:
        """What one token cost, sent so many times: fresh, written, written for an hour, read."""
        fresh, written, written_1h, read = times
        cost = Cost(read, written + written_1h, fresh)
        if rates := self.prices.rates(tariff):
            cost.dollars = sum(n * rate for n, rate in zip(times, rates[:4], strict=True)) / 1e6
        else:
            cost.unpriced = cost.total
        return cost

    def priced(self, rows: Iterable[Sequence[Any]]) -> dict[tuple[Any, ...], Cost]:
        """What one token cost, by key and model. A row is its key's columns, then `CARRIED`."""
        costs: dict[tuple[Any, ...], Cost] = defaultdict(Cost)
        for row in rows:
            tariff = Tariff._make(row[-9:-4])
            costs[*row[:-9], tariff.model].add(self.per_token(tariff, row[-4:]))
        return costs
