"""Something that the user should know or do, as the report and its JSON give it."""

from msgspec import Struct

from gauged.core.privacy import Own


class Finding(Struct):
    kind: Own
    """A name that stays the same from release to release, for programs."""
    message: Own
    """One sentence in gauged's own words. It holds none of the user's text."""
    run: Own | None = None
    """The command to run next. It holds none of the user's text either."""
    names: list[str] = []
    """The folders, models or items that it is about."""
