"""Something that the user should know or do, as the report and its JSON give it."""

from msgspec import Struct

from gauged.core.privacy import Own


class Saving(Struct):
    """What acting on a finding would have saved in the period. Savings can overlap."""

    dollars: float | None
    tokens: int
    is_upper_bound: bool


class Finding(Struct):
    kind: Own
    """A name that stays the same from release to release, for programs."""
    message: Own
    """One sentence in gauged's own words. It holds none of the user's text."""
    run: Own | None = None
    """The command to run next. It holds none of the user's text either."""
    names: list[str] = []
    """The folders, models or items that it is about."""
    action: Own | None = None
    """What to do about it. `run` then shows its evidence."""
    saving: Saving | None = None
    subject: Own | None = None
    """The words of `message` that stand for the first of `names`."""
    item: str | None = None
    """What `gauged why` takes to give the lines behind it."""
    harness: Own | None = None
    """For a saving that was measured in one harness's sessions."""
