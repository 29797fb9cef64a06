"""Tokens from text, and list-price dollars from tokens."""

import functools
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from typing import Any

import msgspec
from msgspec import Struct

from gauged import prices, tokens
from gauged.ingest.fits import fit_of
from gauged.ingest.stores import Stores
from gauged.prices import TARIFF, Rates, Tariff
from gauged.settings import Price
from gauged.tokens import Fit

CARRIED = f"{TARIFF}, sum(t.fresh), sum(t.written), sum(t.written_1h), sum(t.read)"
"""The columns of carried rows `t`, grouped by `TARIFF`."""


class Cost(Struct):
    """Tokens times the requests that carried them."""

    cache_read: float = 0
    cache_write: float = 0
    input: float = 0
    dollars: float | None = None
    """At list prices, for the models that have one."""
    unpriced: float = 0
    """The tokens that `dollars` leaves out."""

    @property
    def total(self) -> float:
        return self.cache_read + self.cache_write + self.input

    def add(self, other: "Cost", times: float = 1) -> None:
        self.cache_read += other.cache_read * times
        self.cache_write += other.cache_write * times
        self.input += other.input * times
        self.unpriced += other.unpriced * times
        if other.dollars is not None:
            self.dollars = (self.dollars or 0) + other.dollars * times

    def rounded(self) -> "Cost":
        dollars = None if self.dollars is None else float(f"{self.dollars:.6g}")
        counts = (round(self.cache_read), round(self.cache_write), round(self.input))
        return Cost(*counts, dollars, round(self.unpriced))


class Estimate(Struct):
    """How one model's tokens are estimated, and how far off that is."""

    model: str | None
    method: str
    samples: int
    median_error: float


class PriceList:
    """The rates of each tariff. The index keeps the library's answers, as it is slow to load."""

    def __init__(self, db: sqlite3.Connection | None, own: Mapping[str, Price]) -> None:
        self._db = db
        self._own = own
        self.rates = functools.cache(self._rates)

    def _rates(self, tariff: Tariff) -> Rates | None:
        return prices.rates_of(tariff, self._own, self._listed)

    def _listed(self, model: str, longer_than: int, day: int | None) -> Price | None:
        if self._db is None:
            return prices.list_price(model, longer_than, day)
        question = f"{_library_version()} {model} {longer_than} {day}"
        query = "SELECT price FROM list_prices WHERE question = ?"
        if stored := self._db.execute(query, (question,)).fetchone():
            return _PRICE.decode(stored[0])
        price = prices.list_price(model, longer_than, day)
        with self._db:
            answer = (question, msgspec.msgpack.encode(price))
            self._db.execute("REPLACE INTO list_prices VALUES (?, ?)", answer)
        return price


_PRICE: msgspec.msgpack.Decoder[Price | None] = msgspec.msgpack.Decoder(Price | None)


@functools.cache
def _library_version() -> str:
    return metadata.version("genai-prices")


class Meter:
    def __init__(self, db: sqlite3.Connection, stores: Stores) -> None:
        self._db = db
        self._stores = stores
        self.prices = PriceList(db, stores.settings.prices)
        self._fits: dict[str | None, Fit] = {}

    def fit(self, model: str | None) -> Fit:
        if model not in self._fits:
            self._fits[model] = fit_of(self._db, self._stores, model) if model else tokens.fit([])
        return self._fits[model]

    def estimates(self) -> list[Estimate]:
        """For every model that has been asked about."""
        return [
            Estimate(
                model,
                "fitted" if fit.is_fitted else "fallback",
                fit.samples,
                round(fit.median_error, 3),
            )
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
