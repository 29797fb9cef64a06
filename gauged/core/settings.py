"""What config.toml can set."""

import re
import tomllib
from typing import Annotated

from msgspec import Meta, Struct, field

Dollars = Annotated[float, Meta(ge=0, le=1e6)]
HOME_VARIABLE = re.compile(r"\$HOME\b|\$\{HOME\}")
_VARIABLE = re.compile(r"\$[{(]?[A-Za-z_]\w*[})]?|%[A-Za-z_]\w+%")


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
    rewind_checkpoints: bool = False
    ignore_harnesses: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Refuse variables other than HOME, which the daemon's environment would not have."""
        for pattern in self.exclude:
            if found := _VARIABLE.search(HOME_VARIABLE.sub("~", pattern)):
                raise ValueError(
                    f"exclude names {found[0]}, but only ~ and $HOME are expanded. Write the path "
                    f"out, or [{found[0][0]}] if that sign is part of a name"
                )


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


Said = Annotated[str, Meta(pattern=r"\S")]


class RuleSettings(Struct, forbid_unknown_fields=True):
    """A check for `gauged show rules`. With `text`, it replaces that of the lines that hold it."""

    text: Said | None = None
    path: Said | None = None
    never_run: list[Said] = field(default_factory=list)
    instead: list[Said] = field(default_factory=list)
    never_edit: list[Said] = field(default_factory=list)
    ignore: bool = False

    def __post_init__(self) -> None:
        if self.ignore == bool(self.never_run or self.never_edit):
            raise ValueError("a rule needs either ignore = true, or never_run or never_edit")
        if (self.ignore or self.path) and not self.text:
            raise ValueError("a rule with ignore or path needs the text of its line")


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
    rules: dict[str, RuleSettings] = field(default_factory=dict)
    prices: dict[str, Price] = field(default_factory=dict)


def toml_fault(error: Exception) -> str:
    """Why a TOML file could not be decoded, parsed or converted, in its author's terms."""
    if isinstance(error, UnicodeDecodeError):
        return f"byte {error.start} is not {error.encoding.upper()}; save the file as UTF-8"
    cause = str(error)
    if isinstance(error, tomllib.TOMLDecodeError):
        is_escape = "\\" in cause or "hex value" in cause
        return f"{cause}; put a path with backslashes in 'single quotes'" if is_escape else cause
    cause = cause.replace("`$.", "`").replace("Object contains unknown field", "Unknown key")
    return cause.replace("Object missing required field", "Missing key")
