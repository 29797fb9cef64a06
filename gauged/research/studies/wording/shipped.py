"""The shipped studies in everyday words.

A spec is frozen by its hash, wording and all, so the words for a newcomer are kept here.
"""

from collections.abc import Mapping
from typing import NamedTuple

from gauged.research.studies import spec_file


class Sentence(NamedTuple):
    text: str
    """Each `{measure}` in it is filled in."""
    if_unknown: str = ""


class Wording(NamedTuple):
    question: str
    findings: list[Sentence]
    limit: str
    """What the result does not show, and where to go from it."""
    expects: str = ""
    """It completes "The study expected that"."""
    claims: Mapping[str, str] = {}
    """By prediction, with the thresholds of its test."""


_USE_BY_PLACE = [
    Sentence("Of your memory files and skills, {t1} were read or called at least once."),
    Sentence(
        "Of the notes (Markdown files) in your projects, {t2} were read.",
        "No notes (Markdown files) of these projects are on this disk to compare them with.",
    ),
]
_USE_IS_NOT_VALUE = (
    "This does not show that a file helped, or that moving it would get it read. For each of your "
    "files, run: gauged show tiers"
)
_WORDINGS = {
    "c26": Wording(
        question="Are memories and skills used more than notes?",
        findings=_USE_BY_PLACE,
        limit=_USE_IS_NOT_VALUE,
        expects="what is listed as a session starts gets used far more than what must be found",
        claims={
            "P1": "Every month, memories and skills are used more than notes, and notes more than "
            "the author's store. A month needs 30 of each",
            "P2": "Each of those gaps is tenfold or more",
            "P3": "Rich frontmatter at most triples a note's use, and matters less than either gap",
            "P4": "70% or more of the reads of a note follow a search hit or a mention of it",
        },
    ),
    "c26b": Wording(
        question="Are notes used more, since search finds them?",
        findings=[
            *_USE_BY_PLACE,
            Sentence("Of the reads of a note, {mediated} followed a search hit or a mention."),
        ],
        limit=_USE_IS_NOT_VALUE,
        expects="notes which a search can find get used more than memories and skills",
        claims={
            "P1": "Notes are used at least 1.5 times as much as memories and skills",
            "P2": "80% or more of the reads of a note follow a search hit or a mention of it",
            "P3": "Rich frontmatter at most doubles a note's use, and matters less than that gap",
            "P4": "2.22% or more of notes are used: a hundred times the author's store",
        },
    ),
    "c27": Wording(
        question="Do the skills that every session lists get used?",
        findings=[
            Sentence("Of your skills, the model called {ever_invoked}.", "No skill is on record."),
            Sentence("Those that it never called take {unused_tokens} of the list of skills."),
            Sentence("That list is about {listing_tokens} tokens, sent with every request."),
        ],
        limit="This does not show that a skill is useless: you may type it yourself, or need it "
        "rarely. For those that are safe to hide, run: gauged advise",
        expects="a few skills get nearly all the use, and most get none",
        claims={
            "P1": "At most 15% of known skills, and 20% of listed ones, are ever called",
            "P2": "Five skills take 60% or more of the calls",
            "P3": "60% or more of sessions call no skill",
            "P4": "Skills that are never called take 70% or more of the list",
        },
    ),
    "c28": Wording(
        question="Are saved memories ever read again?",
        findings=[
            Sentence(
                "Of your memory files that are old enough to judge, {ever_reread} were read by "
                "a later session.",
                "No memory file is old enough to judge: each needs 30 days and 10 later sessions.",
            ),
            Sentence("Of those of any age, {ever_reread_any_age} were read again."),
        ],
        limit="This does not show that an unread memory is useless: its line in MEMORY.md may be "
        "all that the model needs. For each memory, run: gauged show memory",
        expects="a good share of memories get read again, above all those that MEMORY.md lists",
        claims={
            "P1": "25% or more of memory files are read again",
            "P2": "The typical file is read in 1% or more of later sessions",
            "P3": "A line in MEMORY.md triples the chance of a read. It needs 20 unlisted files",
            "P4": "The typical file is read in under 20% of later sessions",
        },
    ),
    "c28b": Wording(
        question="Do replies quote memories that were never opened?",
        findings=[
            Sentence(
                "Of your memory files, {push_files} were quoted by a session that had not read "
                "them. A quote is eight words in a row.",
                "No memory file has had the 5 later sessions that it needs to be judged.",
            ),
            Sentence("Of all quotes from memory, {push_share} were of that kind."),
        ],
        limit="This does not show whether a memory helped, and it misses one that was put in "
        "other words. For each memory, run: gauged show memory",
        expects="memories often reach a reply without being opened",
        claims={
            "P1": "15% or more of memory files are quoted unread",
            "P2": "20% or more of quotes are of a file that was not read",
            "P3": "A line in MEMORY.md doubles the chance of that. It needs 20 unlisted files",
        },
    ),
    "census": Wording(
        question="How much of your memories and notes is metadata?",
        findings=[
            Sentence(
                "Of your memory files, {memory_frontmatter} begin with a block of metadata "
                "(frontmatter).",
                "No memory file is on record.",
            ),
            Sentence("A typical one has {memory_metadata} lines of it for each line of content."),
            Sentence(
                "Of the notes (Markdown files) in your projects, {notes_frontmatter} have "
                "frontmatter.",
                "No notes (Markdown files) of these projects are on this disk.",
            ),
        ],
        limit="This does not show whether the metadata helps the model to find anything.",
    ),
}
_TERMS = {
    "so T2 is unknown. It is": "so the use of notes is unknown. They are",
    "t3 = ": "",
    "the return of the store tier": "the use of the store",
    "figures without writers": "figures without the sessions that edited it",
    "count as orphans": "count as unlisted",
    "Push is whatever no Read explains": "A quote counts as unread if no Read explains it",
    "saw no push in 77 detections": "saw no unread quote among 77",
    "eligible sessions": "later sessions",
}


def wording(study: str, spec_sha256: str) -> Wording | None:
    """None for a spec of the user's, even under a shipped name."""
    found = spec_file.shipped().get(study)
    return _WORDINGS[study] if found and found.sha256 == spec_sha256 else None


def question(study: str, spec_sha256: str, title: str) -> str:
    found = wording(study, spec_sha256)
    return found.question if found else title


def in_plain_terms(remark: str) -> str:
    """A shipped spec's caution or note, without the terms of its source."""
    for term, plain in _TERMS.items():
        remark = remark.replace(term, plain)
    return remark
