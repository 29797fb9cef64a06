"""The rates that applied to a request: the user's own, gauged's table, or genai-prices."""

import bisect
import functools
import re
import tomllib
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from gauged.core.settings import Price
from gauged.core.window import DAY_MS

SEARCH_DOLLARS = 0.01
"""For one web search, on any model and terms."""
SHORT_LIFE_MS, LONG_LIFE_MS = 300_000, 3_600_000
"""How long a cache lasts that was written at `cache_write`, and at `cache_write_1h`."""
_US_ONLY = 1.1
# The context sizes past which some model in genai-prices costs more.
_THRESHOLDS = (0, 32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000, 524_288)
# What providers put around a model's name: a route, a region, a date, a version, a context size.
_DECORATION = re.compile(
    r"^.*(/|anthropic\.)"
    r"|(-v\d+(?=@))?([-@]\d{4}-?\d\d-?\d\d)?(-v\d+(:\d+)?)?(-latest)?(\[\w+\])?$"
)
_BEDROCK = re.compile(r"(\w+\.)?anthropic\.claude[^\[]*")


class Tariff(NamedTuple):
    """All that a request's rates depend on."""

    model: str | None
    fast: bool = False
    us_only: bool = False
    longer_than: int = 0
    day: int | None = None
    """Since 1970, in UTC. None for today."""


class Rates(NamedTuple):
    """US dollars per million tokens."""

    input: float
    cache_write: float
    cache_write_1h: float
    cache_read: float
    output: float | None


class _Shipped(Struct):
    prices: dict[str, Price]
    fast: dict[str, float]


Lookup = Callable[[str, int, int | None], Price | None]


def longer_than(context_tokens: int) -> int:
    return _THRESHOLDS[bisect.bisect_left(_THRESHOLDS, context_tokens, 1) - 1]


def rates_of(tariff: Tariff, own: Mapping[str, Price], listed: Lookup) -> Rates | None:
    """None if unknown. It never guesses from a similar model, nor for fast mode."""
    plain = _DECORATION.sub("", (tariff.model or "").lower())
    shipped = _shipped()
    mine = own.get(tariff.model or "") or own.get(plain) or _named(own, plain)
    public = None
    if mine is None or mine.output is None:
        when = tariff.longer_than, tariff.day
        at_host = _name_at_host((tariff.model or "").lower(), plain)
        public = listed(at_host, *when) if at_host else None
        if plain.startswith("claude") or not at_host:
            public = public or _named(shipped.prices, plain) or listed(plain, *when)
    if not (price := mine or public):
        return None
    fast = price.fast or _named(shipped.fast, plain)
    if tariff.fast and not fast:
        return None
    times = (fast if tariff.fast else 1) * (_US_ONLY if tariff.us_only else 1)
    long = price.cache_write if price.cache_write_1h is None else price.cache_write_1h
    output = public.output if public else price.output
    sent = (price.input * times, price.cache_write * times, long * times, price.cache_read * times)
    return Rates(*sent, None if output is None else output * times)


def _name_at_host(model: str, plain: str) -> str | None:
    """Where a host has prices of its own: Bedrock by region, and a router for others' models."""
    if bedrock := _BEDROCK.search(model):
        return bedrock[0]
    return model if "/" in model and not plain.startswith("claude") else None


def list_price(model: str, longer_than: int, day: int | None) -> Price | None:
    """From the data that genai-prices is installed with. Nothing is fetched."""
    from genai_prices import data_snapshot, types

    host = "aws" if _BEDROCK.match(model) else "openrouter" if "/" in model else None
    try:
        name = re.sub(r"^claude-([4-9][-.\d]*)-([a-z]+)$", r"claude-\2-\1", model)
        _, found = data_snapshot.get_snapshot().find_provider_model(name, None, host, None)
    except LookupError:
        return None
    periods = found.prices if isinstance(found.prices, list) else []
    by_hour = any(isinstance(p.constraint, types.TimeOfDateConstraint) for p in periods)
    # The library also takes any name that only begins like one of its own.
    if by_hour or _parts(_DECORATION.sub("", found.id)) != _parts(_DECORATION.sub("", model)):
        return None
    when = datetime.now(UTC) if day is None else datetime.fromtimestamp(day * DAY_MS / 1000, UTC)
    prices = vars(found.get_prices(when))

    def rate(name: str) -> float | None:
        price = prices.get(f"{name}_mtok")
        return None if price is None else float(types.calc_unit_price(price, 1, longer_than + 1, 1))

    if (fresh := rate("input")) is None:
        return None
    written, read = rate("cache_write") or fresh, rate("cache_read") or fresh
    return Price(fresh, written, read, rate("cache_write_1h"), rate("output"))


@functools.cache
def library_version() -> str:
    """The version of genai-prices, from its folder's name: `importlib.metadata` takes 20 ms."""
    spec = find_spec("genai_prices")
    beside = Path(spec.origin).parent.parent if spec and spec.origin else Path()
    if len(found := list(beside.glob("genai_prices-*.dist-info"))) == 1:
        return found[0].stem.partition("-")[2]
    from importlib import metadata

    return metadata.version("genai-prices")


def _named(table: Mapping[str, Any], model: str) -> Any:
    return next((value for name, value in table.items() if _parts(name) == _parts(model)), None)


@functools.cache
def _parts(model: str) -> tuple[list[str], list[str]]:
    """The same for claude-sonnet-4-5, claude-sonnet-4.5 and claude-4.5-sonnet."""
    parts = [part for part in re.split(r"[-.]", model.lower()) if part != "0"]
    return [part for part in parts if not part.isdigit()], list(filter(str.isdigit, parts))


@functools.cache
def _shipped() -> _Shipped:
    from importlib import resources

    text = (resources.files("gauged.config") / "prices.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text), _Shipped)
