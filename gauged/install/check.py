"""One line of `gauged doctor`."""

from typing import Literal

from msgspec import Struct

from gauged.core.text import clean

Status = Literal["ok", "warn", "fail"]


class Check(Struct):
    name: str
    status: Status
    finding: str
    fix: str | None = None

    def __post_init__(self) -> None:
        self.finding, self.fix = clean(self.finding), self.fix and clean(self.fix)
