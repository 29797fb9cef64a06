"""What carrying a text cost, and how its tokens were estimated."""

from collections.abc import Iterable

from msgspec import Struct

from gauged.core.privacy import Model, Own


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


def known_sum(dollars: Iterable[float | None], digits: int = 9) -> float | None:
    """Of the amounts that are known. None if none is."""
    known = [amount for amount in dollars if amount is not None]
    return round(sum(known), digits) if known else None


class Estimate(Struct):
    """How one model's tokens are estimated, and how far off that is."""

    model: Model | None
    method: Own
    samples: int
    median_error: float
