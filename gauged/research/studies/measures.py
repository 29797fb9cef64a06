"""Every measure that a spec can name.

The studies are pre-registered, so their definitions are frozen, and `ANALYSER` versions them. That
is why this package has its own way to resolve a skill's name, pair a call with its result, and
count reads and uses. It must not follow changes to the gauges.
"""

import statistics
from collections.abc import Iterable
from enum import StrEnum
from fractions import Fraction
from typing import Literal, NamedTuple

from gauged.research.stats.proportions import ratio


class Share(NamedTuple):
    hits: int
    out_of: int


Value = Share | Fraction | int | None
Values = dict[str, Value]


class Family(StrEnum):
    """Measures that are worked out together."""

    POPULATION = "population"
    TIERS = "tiers"
    CATALOG = "catalog"
    FILES = "files"
    REREADS = "rereads"
    REUSE = "reuse"
    CENSUS = "census"


class Measure(NamedTuple):
    label: str
    unit: Literal["count", "share", "percent", "number"] = "share"
    """A share has a denominator and an interval. A percent has neither."""
    deconfounds: str | None = None
    """The measure that this one is always shown beside."""


def _without_writers(name: str) -> dict[str, Measure]:
    return {f"{name}_without_writers": Measure("not by a session that edits", deconfounds=name)}


FAMILIES = {
    Family.POPULATION: {
        "sessions": Measure("sessions", "count"),
        "months": Measure("calendar months", "count"),
        "projects": Measure("projects", "count"),
    },
    Family.TIERS: {
        "t1_objects": Measure("memories and skills", "count"),
        "t2_objects": Measure("project notes", "count"),
        "t1": Measure("memories and skills used"),
        **_without_writers("t1"),
        "t2": Measure("notes used"),
        **_without_writers("t2"),
        "rich": Measure("notes with rich frontmatter used"),
        **_without_writers("rich"),
        "sparse": Measure("notes with little or none used"),
        **_without_writers("sparse"),
        "mediated": Measure("note reads after a mention"),
        **_without_writers("mediated"),
        "t1_memories": Measure("memory files used"),
        "t1_skills": Measure("skills used"),
        "mediated_anywhere": Measure("Markdown reads after a mention"),
        **_without_writers("mediated_anywhere"),
    },
    Family.CATALOG: {
        "skills": Measure("known skills", "count"),
        "listed_skills": Measure("skills seen listed", "count"),
        "skills_invoked": Measure("known skills called", "count"),
        "sessions_without_listing": Measure("sessions with no list on record", "count"),
        "ever_invoked": Measure("known skills ever called"),
        "ever_invoked_or_typed": Measure("or typed", deconfounds="ever_invoked"),
        "ever_invoked_listed": Measure("listed skills ever called"),
        "top_five": Measure("calls to the top five"),
        "top_five_all_calls": Measure("with unlisted skills", deconfounds="top_five"),
        "quiet": Measure("sessions calling no skill"),
        "quiet_untyped": Measure("and typing none", deconfounds="quiet"),
        "unused_tokens": Measure("share of the list never called", "percent"),
        "unused_tokens_untyped": Measure("nor typed", "percent", deconfounds="unused_tokens"),
        "listing_tokens": Measure("tokens of the list", "number"),
    },
    Family.FILES: {
        "files": Measure("memory files to judge", "count"),
        "orphans": Measure("of those, not in MEMORY.md", "count"),
        "files_unknown": Measure("files of unknown age or index", "count"),
    },
    Family.REREADS: {
        "ever_reread": Measure("files ever read again"),
        "ever_returned": Measure("or shell-read or delivered", deconfounds="ever_reread"),
        "median_rate": Measure("median rate of re-reading", "percent"),
        "indexed_reread": Measure("listed files read again"),
        "orphan_reread": Measure("unlisted files read again"),
        "orphan_reread_kept": Measure("without deleted files", deconfounds="orphan_reread"),
        "days_to_reread": Measure("median days to a re-read", "number"),
        "ever_reread_any_age": Measure("files of any age read again"),
    },
    Family.REUSE: {
        "fingerprinted": Measure("files with wording of their own"),
        "detections": Measure("quotes from memory", "count"),
        "push_files": Measure("files quoted unread"),
        "push_files_untagged": Measure("not via MEMORY.md or shell", deconfounds="push_files"),
        "push_share": Measure("quotes of an unread file"),
        "push_share_untagged": Measure("not via MEMORY.md or shell", deconfounds="push_share"),
        "indexed_push": Measure("listed files quoted unread"),
        "orphan_push": Measure("unlisted files quoted unread"),
        "push_in_index": Measure("unread quotes from MEMORY.md"),
        "push_by_shell": Measure("unread quotes via Bash or Grep"),
    },
    Family.CENSUS: {
        "memory_frontmatter": Measure("memories with frontmatter"),
        "memory_metadata": Measure("memory metadata per line", "number"),
        "notes_frontmatter": Measure("notes with frontmatter"),
        "notes_metadata": Measure("note metadata per line", "number"),
    },
}
MEASURES = {name: measure for family in FAMILIES.values() for name, measure in family.items()}
FLOOR_NOUNS = {
    "sessions": "sessions",
    "months": "calendar months",
    "projects": "projects",
    "files": "memory files",
    "t1_objects": "memories and skills",
    "t2_objects": "project notes",
}
FLOORS = tuple(FLOOR_NOUNS)
"""The measures that can be floors. None of them gives away an outcome."""


def families_of(names: Iterable[str]) -> set[Family]:
    wanted = set(names)
    return {family for family, members in FAMILIES.items() if wanted & members.keys()}


def number_of(value: Value) -> Fraction | None:
    if isinstance(value, Share):
        return ratio(*value)
    return None if value is None else Fraction(value)


def share_of(outcomes: Iterable[object]) -> Share:
    """How many of them are true."""
    counted = [bool(outcome) for outcome in outcomes]
    return Share(sum(counted), len(counted))


def median_of(values: Iterable[Fraction]) -> Fraction | None:
    counted = list(values)
    return statistics.median(counted) if counted else None
