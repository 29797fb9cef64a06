"""Comparing a result with one that was saved, for `--assert-json` and `--again`."""

import json
from collections.abc import Iterator
from pathlib import Path

import msgspec

from gauged.core.errors import GaugedError
from gauged.core.text import decode
from gauged.core.words import clipped
from gauged.report.json_csv import SCHEMA_VERSION

_SHOWN_FIELDS = 12
_SHOWN_CHARS = 60
_ABSENT = object()


def assert_same(result: msgspec.Struct, path: Path) -> None:
    """Raise unless `path` holds this result as `--format json` prints it, in any layout."""
    document = {"schema_version": SCHEMA_VERSION, **msgspec.structs.asdict(result)}
    saved = read_json(path)
    # Every build has a version of its own. It is the analyser's that says if the method changed.
    for one in (document, saved):
        one.pop("gauged_version", None)
    assert_equal(document, saved, str(path))


def assert_equal(document: object, saved: object, source: str) -> None:
    was, now = (json.loads(msgspec.json.encode(one)) for one in (saved, document))
    if drifted := list(_differences("", was, now)):
        if more := len(drifted[_SHOWN_FIELDS:]):
            drifted[_SHOWN_FIELDS:] = [f"and {more:,} more"]
        raise GaugedError("\n  ".join([f"The result has drifted from {source}:", *drifted]))


def read_json(path: Path) -> dict[str, object]:
    """A saved document, in whichever encoding a shell's `>` gave it."""
    try:
        document = msgspec.json.decode(decode(path.read_bytes()))
    except OSError as error:
        raise GaugedError(f"Cannot read {path}: {error.strerror}.") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise GaugedError(f"{path} is not JSON ({error}). Save it with --format json.") from error
    if not isinstance(document, dict):
        raise GaugedError(f"{path} holds no JSON object. Save it with --format json.")
    return document


def _differences(field: str, was: object, now: object) -> Iterator[str]:
    if isinstance(was, dict) and isinstance(now, dict):
        for key in now | was:
            inner = f"{field}.{key}" if field else key
            yield from _differences(inner, was.get(key, _ABSENT), now.get(key, _ABSENT))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for number, pair in enumerate(zip(was, now, strict=True)):
            yield from _differences(f"{field}[{number}]", *pair)
    elif was != now or isinstance(was, bool) != isinstance(now, bool):
        yield f"{field}: was {_shown(was)}, is now {_shown(now)}"


def _shown(value: object) -> str:
    text = "absent" if value is _ABSENT else json.dumps(value, ensure_ascii=False)
    return clipped(text, _SHOWN_CHARS)
