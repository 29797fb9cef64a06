"""Replacing names and paths, for sharing.

Every text is replaced unless its field is known to hold only gauged's own words, so that a field
added later cannot leak.
"""

import re
from collections import Counter
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from gauged.core.findings import Finding
from gauged.core.output import Table
from gauged.gauges.boot_cost import Part
from gauged.report.selection import Selection

Document = TypeVar("Document")

_OWN_WORDS = frozenset(
    """action against cause change channel evidence floor form group holds index kind label lead
    margin measure method mode mode_evidence origin policy problem reason route source state status
    tier time_zone trigger what where written_evidence""".split()  # noqa: SIM905
)
_PUBLIC = {"model": re.compile(r"claude-[a-z]+(-\d+)+"), "version": re.compile(r"[\d.]+")}
# Tables show an id's first eight characters, so a session's stand-in must differ within those.
_SESSION = "s"
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NOUNS = {
    **dict.fromkeys(("id", "session", "sessions", "written_by"), _SESSION),
    "roots": "folder",
    "ready": "study",
}
_BUILT_IN_KINDS = ("tool", "system_prompt")


class Redactor:
    """The same text gets the same stand-in throughout, so that figures can be followed."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def __call__(self, document: Document) -> Document:
        redacted: Document = self._value(document, "")
        return redacted

    def table(self, table: Table) -> Table:
        """Its remarks are sentences with names in them, and are left out."""
        rows, shown, extra = self(table.rows), self(table.shown), self(table.extra)
        return table._replace(rows=rows, shown=shown, extra=extra, remarks=(), title=None)

    def _value(self, value: Any, field: str) -> Any:
        if isinstance(value, Struct):
            return replace(value, **dict(self._fields(value)))
        if isinstance(value, dict):
            return {key: self._value(inner, key) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(inner, field) for inner in value]
        if not isinstance(value, str) or not value:
            return value
        # One word can serve two fields: an `index` is a state in one row and a path in another.
        if field in _OWN_WORDS and "/" not in value:
            return value
        if field in _PUBLIC and _PUBLIC[field].fullmatch(value):
            return value
        if value not in self._stand_ins:
            noun = _NOUNS.get(field, field.removesuffix("s").replace("_", "-") or "name")
            noun = _SESSION if _SESSION_ID.fullmatch(value) else noun
            self._counts[noun] += 1
            self._stand_ins[value] = f"{noun}-{self._counts[noun]}"
        return self._stand_ins[value]

    def _fields(self, row: Struct) -> list[tuple[str, Any]]:
        fields = asdict(row)
        kind = fields.get("kind")
        if isinstance(row, Finding):
            return [("names", self._value(row.names, "name"))]
        if isinstance(row, Selection):
            fields["redacted"] = True
        if isinstance(row, Part) or (
            kind in _BUILT_IN_KINDS and fields.get("origin") == "built-in"
        ):
            del fields["name"]
        if isinstance(fields.get("change"), dict):
            # A change to the settings has names for keys.
            fields["change"] = {}
        # A name is called after its kind: skill-1, plugin-2.
        labels = {"name": str(kind)} if kind and kind not in _OWN_WORDS else {}
        return [(f, self._value(value, labels.get(f, f))) for f, value in fields.items()]
