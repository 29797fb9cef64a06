"""The user's config.toml."""

import tomllib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from gauged.errors import GaugedError
from gauged.text import encoding_of

Dollars = Annotated[float, Meta(ge=0, le=1e6)]


class Price(Struct, forbid_unknown_fields=True, frozen=True):
    """US dollars per million tokens."""

    input: Dollars
    cache_write: Dollars
    cache_read: Dollars
    cache_write_1h: Dollars | None = None
    output: Dollars | None = None
    fast: Annotated[float, Meta(gt=0, le=1000)] | None = None
    """What fast mode multiplies them by."""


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


def load(path: Path) -> Settings:
    try:
        data = path.read_bytes()
        return msgspec.convert(tomllib.loads(data.decode(encoding_of(data))), Settings)
    except FileNotFoundError:
        return Settings()
    except (ValueError, RecursionError) as error:
        cause = toml_fault(error)
    raise GaugedError(f"{path} cannot be used: {cause}. Fix it and run the command again.")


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
