"""What config.toml can set, laid over what ships in `config/`."""

import functools
import re
import tomllib
from importlib import resources
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

Dollars = Annotated[float, Meta(ge=0, le=1e6)]
# What providers put around a model's name: a region, a date, a version, a context size.
_DECORATION = re.compile(r"^.*anthropic[./]|([-@]\d{8})?(-v\d+(:\d+)?)?(-latest)?(\[\w+\])?$")


class Price(Struct, forbid_unknown_fields=True, frozen=True):
    """US dollars per million tokens."""

    input: Dollars
    cache_write: Dollars
    cache_read: Dollars
    cache_write_1h: Dollars | None = None


class ArchiveSettings(Struct, forbid_unknown_fields=True):
    exclude: list[Annotated[str, Meta(pattern=r"[^\s/]")]] = field(default_factory=list)
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None


class MemorySettings(Struct, forbid_unknown_fields=True):
    judge_after_days: Annotated[int, Meta(ge=0, le=36_500)] = 30
    judge_after_sessions: Annotated[int, Meta(ge=0)] = 10
    stores: list[str] = field(default_factory=list)
    write_tools: list[str] = field(default_factory=list)
    retrieval_tools: list[str] = field(default_factory=list)


class AdviceSettings(Struct, forbid_unknown_fields=True):
    min_sessions: Annotated[int, Meta(ge=1, le=1000)] = 50
    min_days: Annotated[int, Meta(ge=0, le=90)] = 7
    keep: list[str] = field(default_factory=list)


class TeamSettings(Struct, forbid_unknown_fields=True):
    url: str | None = None


class MetricsSettings(Struct, forbid_unknown_fields=True):
    port: Annotated[int, Meta(ge=1, le=65_535)] | None = None


class Settings(Struct, forbid_unknown_fields=True):
    archive: ArchiveSettings = field(default_factory=ArchiveSettings)
    memory: MemorySettings = field(default_factory=MemorySettings)
    advice: AdviceSettings = field(default_factory=AdviceSettings)
    team: TeamSettings = field(default_factory=TeamSettings)
    metrics: MetricsSettings = field(default_factory=MetricsSettings)
    prices: dict[str, Price] = field(default_factory=dict)

    def price(self, model: str | None) -> Price | None:
        """Never a similar model's: a wrong price is worse than none."""
        plain = _DECORATION.sub("", model or "")
        return self.prices.get(model or "") or self.prices.get(plain) or _list_prices().get(plain)


def toml_fault(error: Exception) -> str:
    """Why a TOML file could not be decoded, parsed or converted, in its author's terms."""
    if isinstance(error, UnicodeDecodeError):
        return f"byte {error.start} is not {error.encoding.upper()}; save the file as UTF-8"
    cause = str(error)
    if isinstance(error, tomllib.TOMLDecodeError):
        backslash = "\\" in cause or "hex value" in cause
        return cause + "; put a path with backslashes in 'single quotes'" * backslash
    cause = cause.replace("`$.", "`").replace("Object contains unknown field", "Unknown key")
    return cause.replace("Object missing required field", "Missing key")


@functools.cache
def _list_prices() -> dict[str, Price]:
    shipped = (resources.files("gauged.config") / "prices.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(shipped), Settings).prices
