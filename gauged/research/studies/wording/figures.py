"""A study's figures, floors and looks, in words."""

from collections.abc import Iterable, Mapping

from gauged.core import words
from gauged.core.output import Block, Heading, Line, spaced
from gauged.core.words import count
from gauged.research.studies.measures import MEASURES
from gauged.research.studies.population import EXCLUSIONS
from gauged.research.studies.registry import Looks
from gauged.research.studies.result import Figure

OUTCOMES = {True: "pass", False: "FAIL", None: "n/a"}
_VERDICTS = {
    "supported": "the predictions held",
    "revised": "not every prediction held",
    "refuted": "the data go against the idea",
    "instrument-insufficient": "the data cannot decide",
    "void": "the run does not count",
}


def verdict(name: str | None) -> Line:
    return Line(f"Verdict: {explained(name)}" if name else "Exploratory: no verdict.", "bold")


def explained(verdict: str) -> str:
    return f"{verdict} ({_VERDICTS[verdict]})"


def meaning(*paragraphs: str) -> list[Block]:
    """What every run ends with."""
    return [Heading("What this means"), *spaced(*([one] for one in paragraphs if one))]


def joined(parts: Iterable[object]) -> str:
    *others, last = map(str, parts)
    return f"{', '.join(others)} and {last}" if others else last


def numbered(study: str, registration: int) -> str:
    return f"{study}@{registration}" if registration > 1 else study


def label(name: str) -> str:
    """A companion is indented under the measure that it deconfounds."""
    measure = MEASURES.get(name)
    if measure is None:
        return name
    return f"  {measure.label}" if measure.deconfounds else measure.label


def counts(figure: Figure) -> str:
    return "" if figure.out_of is None else f"{figure.hits or 0:,}/{figure.out_of:,}"


def value(name: str, figure: Figure) -> str:
    if figure.value is None:
        return words.UNKNOWN
    return _percent(figure.value) if _is_percent(name, figure) else _plain(figure.value)


def interval(name: str, figure: Figure) -> str:
    if figure.low is None or figure.high is None:
        return ""
    if _is_percent(name, figure):
        return f"{_percent(figure.low).removesuffix('%')}-{_percent(figure.high)}"
    return f"{_plain(figure.low)}-{_plain(figure.high)}"


def brief(name: str, figure: Figure) -> str:
    if figure.out_of == 0:
        return counts(figure)
    return f"{counts(figure)} {value(name, figure)}".strip()


def spoken(name: str, figure: Figure) -> str:
    """For the middle of a sentence."""
    if figure.out_of is None:
        return value(name, figure)
    return f"{figure.hits or 0:,} of {figure.out_of:,} ({value(name, figure)})"


def whole(name: str, figure: Figure) -> str:
    limits = interval(name, figure)
    return f"{brief(name, figure)} ({limits})" if limits else brief(name, figure)


def excluded(reasons: Mapping[str, int]) -> str:
    return ", ".join(f"{n:,} {EXCLUSIONS.get(reason, reason)}" for reason, n in reasons.items())


def looks(taken: Looks | None) -> str:
    if taken is None:
        return ""
    said = [
        taken.before_floor and f"{taken.before_floor:,} with too little data",
        taken.exploratory and f"{taken.exploratory:,} exploratory",
        taken.verdicts and f"{count(len(taken.verdicts), 'verdict')} ({', '.join(taken.verdicts)})",
    ]
    return ", ".join(str(part) for part in said if part)


def modes(names: list[str]) -> str:
    return "" if len(names) > 2 else " or ".join(names).replace("unknown", "unknown-mode") + " "


def _is_percent(name: str, figure: Figure) -> bool:
    return figure.out_of is not None or (name in MEASURES and MEASURES[name].unit == "percent")


def _percent(share: float) -> str:
    if share in (0, 1):
        return f"{share:.0%}"
    return f"{share:.2%}" if min(share, 1 - share) < 0.01 else f"{share:.1%}"


def _plain(number: float) -> str:
    return f"{number:,.0f}" if number == int(number) or abs(number) >= 100 else f"{number:.2f}"
