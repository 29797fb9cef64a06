"""Something that the user should know or do, as the report and its JSON give it."""

from msgspec import Struct


class Finding(Struct):
    kind: str
    """A name that stays the same from release to release, for programs."""
    message: str
    """One sentence in gauged's own words. It holds none of the user's text."""
    run: str | None = None
    """The command to run next. It holds none of the user's text either."""
    names: list[str] = []
    """The folders, models or items that it is about."""
