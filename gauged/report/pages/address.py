"""All that decides what a page of the dashboard shows. Nothing else holds any of a view."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from gauged.core.errors import GaugedError

PERIODS = {"7": "Last 7 days", "30": "Last 30 days", "90": "Last 90 days", "all": "All history"}
SELECTORS = ("days", "project", "mode", "machine", "harness")
"""The fields that choose sessions. A link to another page keeps them."""


class Address(Struct, frozen=True, omit_defaults=True):
    name: str = "overview"
    """The path. The other fields are the query."""
    token: str = ""
    days: Literal["", "7", "30", "90", "all"] = ""
    project: str = ""
    mode: Literal["", "interactive", "headless", "unknown"] = ""
    machine: str = ""
    harness: str = ""

    by: str = "source"
    item: str = ""
    session: str = ""
    place: Annotated[int, Meta(ge=0, lt=1 << 62)] = 0
    q: str = ""
    how: Literal["words", "exact", "regex"] = "words"
    limit: Annotated[int, Meta(ge=1, le=1 << 30)] = 25

    table: str = ""
    """The table that the fields below are for. Without one, they are for each on the page."""
    sort: str = ""
    order: Literal["", "asc", "desc"] = ""
    filter: str = ""
    page: Annotated[int, Meta(ge=1, le=1 << 30)] = 1

    @classmethod
    def parse(cls, name: str, query: Mapping[str, str]) -> "Address":
        try:
            return msgspec.convert({**query, "name": name}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise GaugedError(f"This address cannot be read. {error}.") from error

    @property
    def query(self) -> dict[str, Any]:
        return {key: value for key, value in msgspec.to_builtins(self).items() if key != "name"}

    @property
    def url(self) -> str:
        return f"/{self.name}?{urlencode(self.query)}"

    def but(self, **changed: Any) -> "Address":
        return replace(self, **changed)

    def to(self, name: str, **more: Any) -> "Address":
        """Another page, of the same sessions."""
        kept = {field: getattr(self, field) for field in SELECTORS}
        return Address(name, self.token, **kept | more)

    def widened(self) -> "Address":
        """The same page, of every session."""
        return self.but(**dict.fromkeys(SELECTORS, "") | {"days": "all", "session": ""})

    def of_table(self, table: str) -> "Address":
        """Without what is meant for another table."""
        if self.table in ("", table):
            return self.but(table=table)
        return self.but(table=table, sort="", order="", filter="", page=1)
