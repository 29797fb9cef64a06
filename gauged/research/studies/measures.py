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
    return {f"{name}_without_writers": Measure("without writers", deconfounds=name)}


FAMILIES = {
    Family.POPULATION: {
        "sessions": Measure("sessions", "count"),
        "months": Measure("calendar months", "count"),
        "projects": Measure("projects", "count"),
    },
    Family.TIERS: {
        "t1_objects": Measure("memories and skills (T1)", "count"),
        "t2_objects": Measure("notes (T2)", "count"),
        "t1": Measure("T1 exercised"),
        **_without_writers("t1"),
        "t2": Measure("T2 exercised"),
        **_without_writers("t2"),
        "rich": Measure("rich notes exercised"),
        **_without_writers("rich"),
        "sparse": Measure("sparse notes exercised"),
        **_without_writers("sparse"),
        "mediated": Measure("T2 reads mediated"),
        **_without_writers("mediated"),
        "t1_memories": Measure("memory files exercised"),
        "t1_skills": Measure("skills exercised"),
        "mediated_anywhere": Measure("any Markdown reads mediated"),
        **_without_writers("mediated_anywhere"),
    },
    Family.CATALOG: {
        "skills": Measure("known skills", "count"),
        "listed_skills": Measure("skills seen listed", "count"),
        "skills_invoked": Measure("known skills invoked", "count"),
        "sessions_without_listing": Measure("sessions with no listing", "count"),
        "ever_invoked": Measure("known skills ever invoked"),
        "ever_invoked_or_typed": Measure("or typed", deconfounds="ever_invoked"),
        "ever_invoked_listed": Measure("listed skills ever invoked"),
        "top_five": Measure("calls to the top five"),
        "top_five_all_calls": Measure("with unlisted skills", deconfounds="top_five"),
        "quiet": Measure("sessions invoking none"),
        "quiet_untyped": Measure("and typing none", deconfounds="quiet"),
        "unused_tokens": Measure("listing never invoked", "percent"),
        "unused_tokens_untyped": Measure("nor typed", "percent", deconfounds="unused_tokens"),
        "listing_tokens": Measure("listing tokens a session", "number"),
    },
    Family.FILES: {
        "files": Measure("memory files to judge", "count"),
        "orphans": Measure("orphans among them", "count"),
        "files_unknown": Measure("files of unknown age or index", "count"),
    },
    Family.REREADS: {
        "ever_reread": Measure("files ever read again"),
        "ever_returned": Measure("or shell-read or delivered", deconfounds="ever_reread"),
        "median_rate": Measure("median rate of re-reading", "percent"),
        "indexed_reread": Measure("indexed files read again"),
        "orphan_reread": Measure("orphans read again"),
        "orphan_reread_kept": Measure("without deleted files", deconfounds="orphan_reread"),
        "days_to_reread": Measure("median days to a re-read", "number"),
        "ever_reread_any_age": Measure("files of any age read again"),
    },
    Family.REUSE: {
        "fingerprinted": Measure("files with a fingerprint"),
        "detections": Measure("detections", "count"),
        "push_files": Measure("files with a push"),
        "push_files_untagged": Measure("not by index or shell", deconfounds="push_files"),
        "push_share": Measure("detections that are push"),
        "push_share_untagged": Measure("not by index or shell", deconfounds="push_share"),
        "indexed_push": Measure("indexed files with a push"),
        "orphan_push": Measure("orphans with a push"),
        "push_in_index": Measure("pushes quoting the index"),
        "push_by_shell": Measure("pushes seen by Bash or Grep"),
    },
    Family.CENSUS: {
        "memory_frontmatter": Measure("memories with frontmatter"),
        "memory_metadata": Measure("memory metadata per line", "number"),
        "notes_frontmatter": Measure("notes with frontmatter"),
        "notes_metadata": Measure("note metadata per line", "number"),
    },
}
MEASURES = {name: measure for family in FAMILIES.values() for name, measure in family.items()}
FLOORS = ("sessions", "months", "projects", "files", "t1_objects", "t2_objects")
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
