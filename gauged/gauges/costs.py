"""Tokens from text, and list-price dollars from tokens."""

import functools
import sqlite3
from collections.abc import Sequence

from msgspec import Struct

from gauged import tokens
from gauged.ingest.fits import fit_of
from gauged.ingest.stores import Stores
from gauged.tokens import Fit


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


class Meter:
    def __init__(self, db: sqlite3.Connection, stores: Stores) -> None:
        self._db = db
        self._stores = stores
        self._price = functools.cache(stores.settings.price)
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

    def per_token(self, model: str | None, times: Sequence[float]) -> Cost:
        """What one token cost, sent so many times: fresh, written, written for an hour, read."""
        fresh, written, written_1h, read = times
        cost = Cost(read, written + written_1h, fresh)
        price = self._price(model)
        if price is None:
            cost.unpriced = cost.total
        else:
            long = price.cache_write if price.cache_write_1h is None else price.cache_write_1h
            rates = (price.input, price.cache_write, long, price.cache_read)
            cost.dollars = sum(n * rate for n, rate in zip(times, rates, strict=True)) / 1e6
        return cost
