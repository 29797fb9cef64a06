"""What a memory says of itself: its type, its links to others, and its deadline."""

import contextlib
import re
from collections.abc import Iterator
from datetime import date

from gauged.parsing import frontmatter, markdown

PREFERENCES = ("feedback", "user")
_TYPE_PREFIX = re.compile(r"^(feedback|project|reference|user)-")
_DIRECTS = re.compile(
    r"\b(always|never|must|should|no|not|don'?t|avoids?|uses?|prefers?|wants?|likes?|hates?|only"
    r"|before|after|instead|skip|run|keep|ask|is|are)\b",
    re.IGNORECASE,
)
_TOPIC = re.compile(
    r"^(how|where|what|which|about|see|re)\b|\b(patterns|notes|preferences|conventions|tips"
    r"|guidelines|rules|quirks|details|thoughts|feedback|lessons|gotchas|pitfalls|info)\b",
    re.IGNORECASE,
)
_LEAST_WORDS, _MOST_CHARS = 2, 1000
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"(?:{_MONTHS.replace(' ', '|')})[a-z]*\.?"
_DATE = (
    rf"\d{{4}}-\d\d-\d\d|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|\d\d?(?:st|nd|rd|th)? {_MONTH},? \d{{4}}"
)
_DEADLINE = re.compile(
    r"(?:\b(?:until|till|through|expir(?:es|ing|y)|ends|no later than)"
    r"|\b(?:deadline|due(?! to))\b[^.;\n]{0,40}?"
    r"|\b(?:must|needs?|ha(?:s|ve) to|should|ships?|finish|target)\b[^.;\n]{0,80}\b(?:by|before))"
    rf"[\s:*(]*(?:(?:on|of|is|after|\w+day),? )*\(?(?P<date>{_DATE})"
    rf"|(?P<first>{_DATE})\)? deadline",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"')
_IS_PAST = re.compile(
    r"\b(was|were|had|did|used|ran|met|missed|passed|extended|lifted|ended|done|since|data|logs?"
    r"|records|rows|history"
    r"|(created|written|added|made|issued|merged|built|placed) (before|until|through))\b",
    re.IGNORECASE,
)


def _fields(text: str) -> frontmatter.Fields:
    """By line, because newer memories nest their type under `metadata`."""
    return frontmatter.fields_by_line(frontmatter.split(text)[0])


def type_of(text: str) -> str | None:
    return frontmatter.text_of(_fields(text), "type").lower() or None


def name_of(text: str) -> str:
    return frontmatter.text_of(_fields(text), "name")


def description_of(text: str) -> str:
    return frontmatter.text_of(_fields(text), "description")


def is_stated_by(line: str, kind: str | None) -> bool:
    """Is the memory a preference that this line of the index states, and does not just name?"""
    labels, summary = markdown.prose_of(line)
    summary = summary.strip(" -*:—\u2013")
    is_sentence = (
        len(summary.split()) >= _LEAST_WORDS or len(summary.encode()) > 2 * len(summary) > 8
    )
    states = is_sentence and (not _TOPIC.search(summary) or _DIRECTS.search(summary))
    is_order = any(
        re.match(r"(?i)(always|never|no|don't|use|prefer|avoid) \w", one) for one in labels
    )
    return kind in PREFERENCES and bool(
        is_order or (states and not re.match(r"(?i)(how|where|see) ", summary))
    )


def link_key(name: str) -> str:
    """Links spell a memory's name loosely: `[[xray-baseline]]` for project_xray_baseline.md."""
    stem = name.rpartition("/")[2].casefold().removesuffix(".md")
    return _TYPE_PREFIX.sub("", re.sub(r"[\W_]+", "-", stem).strip("-"))


def passed_deadline(text: str, today: date) -> str | None:
    """The sentence that sets it. None if the text also has one that is still to come."""
    found = list(_deadlines(f"{description_of(text)}\n{frontmatter.split(text)[1]}"))
    return found[-1][1] if found and all(day < today for day, _ in found) else None


def _deadlines(text: str) -> Iterator[tuple[date, str]]:
    prose = markdown.without_blocks(text) if re.search(r"20\d\d", text) else ""
    for sentence in re.split(r"\n|(?<=[a-z\d)]{3}[.!?]) (?=[A-Z*])", prose):
        unquoted = _QUOTED.sub("", sentence[:_MOST_CHARS]) if "20" in sentence else ""
        for found in _DEADLINE.finditer(unquoted):
            with contextlib.suppress(ValueError):
                if not _IS_PAST.search(sentence):
                    yield _date_of(found["date"] or found["first"]), sentence.strip()


def _date_of(text: str) -> date:
    if not (month := re.search(_MONTH, text, re.IGNORECASE)):
        return date.fromisoformat(text)
    day, year = map(int, re.findall(r"\d+", text))
    return date(year, _MONTHS.split().index(month[0][:3].lower()) + 1, day)
