"""Reading config.toml past its mistakes, unless one of them could hide an exclusion."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_origin

import msgspec

from gauged.core.errors import GaugedError
from gauged.core.settings import Settings, toml_fault
from gauged.core.text import decode

_SECTIONS = {field.name: field.type for field in msgspec.structs.fields(Settings)}
_OTHER_SECTIONS = [name for name in _SECTIONS if name != "archive"]
_HARMLESS_KEYS = ["retention_days", "rewind_checkpoints"]
_BEFORE_HEADER = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_HEADER = re.compile(r"\s*\[+\s*(\w*)")
_KEY = re.compile(r"^[ \t]*\W?([\w-]+)", re.MULTILINE)


class Config(NamedTuple):
    settings: Settings
    mistakes: list[str]
    """Why each ignored part was ignored."""


class _Mistake(NamedTuple):
    cause: str
    may_hide_exclusion: bool


def load(path: Path) -> Config:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return Config(Settings(), [])
    document, mistakes = _parse(data)
    usable: dict[str, dict[str, Any]] = {}
    for section, key, value in _entries(document):
        try:
            msgspec.convert({section: value if key is None else {key: value}}, Settings)
        except msgspec.ValidationError as error:
            mistakes.append(_wrong_entry(section, key, value, error))
        else:
            usable.setdefault(section, {}).update({key: value} if key is not None else {})
    for mistake in mistakes:
        if mistake.may_hide_exclusion:
            raise GaugedError(
                f"{path} cannot be used: {mistake.cause}. That may be an exclusion, so nothing is "
                "archived until you fix it."
            )
    causes = dict.fromkeys(mistake.cause for mistake in mistakes)
    return Config(msgspec.convert(usable, Settings), list(causes))


def has_advice_mistake(path: Path) -> bool:
    """In `[advice]`, or in a section that may have been meant for it or that holds its `keep`."""
    text = "".join(
        part
        for part in _BEFORE_HEADER.split(_uncommented(decode(path.read_bytes())))
        if any(_resembles(word, ["advice", "keep"]) for word in _KEY.findall(part))
    )
    try:
        msgspec.convert(tomllib.loads(text), Settings)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return True
    return "\ufffd" in text


def _parse(data: bytes) -> tuple[dict[str, Any], list[_Mistake]]:
    """The sections that are valid TOML, and a mistake for each of the others."""
    encoding, mistakes = json.detect_encoding(data), []
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text = data.decode(encoding, "replace")
        spoilt = [part for part in _BEFORE_HEADER.split(text) if "\ufffd" in _uncommented(part)]
        mistakes.append(_Mistake(toml_fault(error), any(map(_may_exclude, spoilt))))
    try:
        return tomllib.loads(text), mistakes
    except (ValueError, RecursionError):
        kept = ""
    for part in _BEFORE_HEADER.split(text):
        try:
            tomllib.loads(kept + part)
        except (ValueError, RecursionError) as error:
            cause = f"{toml_fault(error)}, which spoils its whole section"
            mistakes.append(_Mistake(cause, _may_exclude(part)))
            # Blank lines, so that a later mistake has its true line number.
            kept += "\n" * part.count("\n")
        else:
            kept += part
    return tomllib.loads(kept), mistakes


def _entries(document: dict[str, Any]) -> Iterator[tuple[str, str | None, Any]]:
    for section, table in document.items():
        if isinstance(table, dict) and table:
            yield from ((section, key, value) for key, value in table.items())
        else:
            yield section, None, table


def _wrong_entry(section: str, key: str | None, value: Any, error: Exception) -> _Mistake:
    cause = toml_fault(error)
    if get_origin(_SECTIONS.get(section)) is dict:
        cause = cause.replace("[...]", f".{key}")
    name = section if key is None else key
    if _resembles(name, ["exclude"]) or (isinstance(value, dict) and "exclude" in value):
        return _Mistake(cause, True)
    is_elsewhere = _resembles(section, _OTHER_SECTIONS) or _resembles(name, _HARMLESS_KEYS)
    could_be_paths = bool(value) and isinstance(value, str | list | dict)
    return _Mistake(cause, could_be_paths and not is_elsewhere)


def _may_exclude(part: str) -> bool:
    """Could a section that cannot be read have been meant to exclude something?"""
    text = _uncommented(part)
    header = _HEADER.match(text)
    if header and _resembles(header[1], _OTHER_SECTIONS):
        return any(_resembles(key, ["exclude", "archive"]) for key in _KEY.findall(text))
    keys = _KEY.findall(text)[1:] if header else _KEY.findall(text)
    is_harmless = keys and all(_resembles(key, _HARMLESS_KEYS) for key in keys)
    return bool(text.strip()) and not is_harmless


def _uncommented(text: str) -> str:
    return _COMMENT_LINE.sub("", text)


def _resembles(word: str, known: list[str]) -> bool:
    import difflib

    word = word.lower()
    return word.startswith(tuple(known)) or bool(difflib.get_close_matches(word, known, 1, 0.7))
