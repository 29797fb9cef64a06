"""Replacing names and paths, for sharing.

It fails closed. A text stays only if its field, or the key type of its dictionary, is declared with
a type of `core.privacy`, and a value of a type that is not known here is refused.
"""

import functools
import re
from collections import Counter
from collections.abc import Callable
from datetime import date
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import asdict, replace

from gauged.core.output import Table
from gauged.core.privacy import Fields, Public
from gauged.gauges.measures.selection import Selection

Redact = Callable[[Any, str], Any]
"""Takes a value and the name of its field, and returns what may be shown of the value."""

# Tables show an id's first eight characters, so a session's stand-in must differ within those.
_SESSION = "s"
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NOUNS = {
    **dict.fromkeys(("id", "session", "sessions", "written_by", "fork_of"), _SESSION),
    "roots": "folder",
    "ready": "study",
}
_NOT_TEXT = (NoneType, int, float, date, Enum)
_BUILT_IN_KINDS = ("tool", "system_prompt")


def redactor(is_wanted: bool) -> Redact:
    return _Redactor() if is_wanted else unchanged


def unchanged(value: Any, field: str) -> Any:
    return value


class _Redactor:
    """The same text gets the same stand-in throughout, so that figures can be followed."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        # Long tables repeat their texts, and a declaration is slow to look into.
        self._text = functools.cache(
            lambda text, noun, row, name: self(text, noun, _declarations(row)[name])
        )

    def __call__(self, value: Any, field: str, declared: Any = Any) -> Any:
        if isinstance(value, _NOT_TEXT):
            return value
        if isinstance(value, str):
            return (
                value if not value or _is_public(value, declared) else self._replaced(value, field)
            )
        if isinstance(value, Struct):
            return replace(value, **self._fields(value))
        if isinstance(value, Table):
            # Its title, lead and remarks are sentences with names in them.
            parts = {name: self(getattr(value, name), "") for name in ("rows", "shown", "extra")}
            return value._replace(**parts, remarks=(), lead=(), prompt=(), title=None)
        if isinstance(value, Fields):
            return Fields({name: self(one, name) for name, one in value.items()})
        inner = get_args(_without_none(declared))
        if isinstance(value, list | tuple | set | frozenset):
            is_uniform = len(inner) == 1 or inner[1:] == (...,)
            return [self(one, field, inner[0] if is_uniform else Any) for one in value]
        if isinstance(value, dict):
            # Of a dictionary that does not say what it holds, even the shape may be the user's.
            if not inner or inner[1] in (Any, object):
                return {}
            return {self(k, "key", inner[0]): self(v, field, inner[1]) for k, v in value.items()}
        raise TypeError(f"{field} holds a {type(value).__name__}, which cannot be redacted")

    def _fields(self, row: Struct) -> dict[str, Any]:
        fields, declared = asdict(row), _declarations(type(row))
        if isinstance(row, Selection):
            fields["redacted"] = True
        kind, nouns = fields.get("kind"), {}
        if isinstance(kind, str) and _is_public(kind, declared["kind"]):
            # A name is called after its kind: skill-1, plugin-2. The harness's own are kept.
            nouns["name"] = kind
            if kind in _BUILT_IN_KINDS and fields.get("origin") == "built-in":
                del fields["name"]
        for name, value in fields.items():
            if type(value) is str:
                fields[name] = self._text(value, nouns.get(name, name), type(row), name)
            elif not isinstance(value, _NOT_TEXT):
                fields[name] = self(value, nouns.get(name, name), declared[name])
        return fields

    def _replaced(self, text: str, field: str) -> str:
        if text not in self._stand_ins:
            noun = _NOUNS.get(field, field.removesuffix("s").replace("_", "-") or "name")
            noun = _SESSION if _SESSION_ID.fullmatch(text) else noun
            self._counts[noun] += 1
            self._stand_ins[text] = f"{noun}-{self._counts[noun]}"
        return self._stand_ins[text]


@functools.cache
def _declarations(row: type) -> dict[str, Any]:
    return get_type_hints(row, include_extras=True)


@functools.lru_cache(maxsize=4096)
def _is_public(text: str, declared: Any) -> bool:
    plain = _without_none(declared)
    marks = get_args(plain) if get_origin(plain) is Annotated else ()
    return any(isinstance(mark, Public) and re.fullmatch(mark.pattern, text) for mark in marks)


@functools.cache
def _without_none(declared: Any) -> Any:
    """`X` for `X | None`. A union of several types declares nothing."""
    if get_origin(declared) not in (Union, UnionType):
        return declared
    members = [member for member in get_args(declared) if member is not NoneType]
    return members[0] if len(members) == 1 else Any
