"""Making one struct from another that has some of the same fields."""

from typing import TypeVar

from msgspec import Struct

Made = TypeVar("Made", bound=Struct)


def copied(kind: type[Made], source: object, /, **given: object) -> Made:
    """Each field that is not given is taken from `source`, if that has one of the same name."""
    shared = (name for name in kind.__struct_fields__ if hasattr(source, name))
    return kind(**{name: getattr(source, name) for name in shared} | given)
