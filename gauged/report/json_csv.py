"""Output for programs: JSON and CSV."""

import csv
import io
from collections.abc import Iterator

import msgspec

from gauged.core.output import Table

SCHEMA_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_json(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode()


def as_csv(table: Table, **marks: object) -> str:
    """Nested fields become dotted columns. Unknown is an empty cell. `marks` go on every row."""
    rows = [dict(_flat("", row | marks)) for row in msgspec.to_builtins(table.rows)]
    out = io.StringIO()
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(out, names, lineterminator="\r\n")
    if rows:
        writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def _flat(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(f"{name}.{key}" if name else key, inner)
    elif isinstance(value, list | tuple | bool):
        yield name, msgspec.json.encode(value).decode()
    elif isinstance(value, str):
        # A spreadsheet would run this as a formula.
        risky = value.startswith(_FORMULA_STARTS) or value.lstrip().startswith(_FORMULA_STARTS)
        yield name, f"'{value}" if risky else value
    else:
        yield name, value
