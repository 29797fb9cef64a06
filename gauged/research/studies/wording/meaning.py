"""The end of a study's run: what the result means for this user, and what it does not."""

from collections.abc import Iterator
from string import Formatter

from gauged.core.output import Block
from gauged.core.words import count
from gauged.research.studies.measures import FLOOR_NOUNS
from gauged.research.studies.result import Figure, Result
from gauged.research.studies.wording import figures as say
from gauged.research.studies.wording import shipped

_OWN_LIMIT = "This describes your own sessions. It does not show what caused a figure."
_ANSWERS = {
    "supported": "Your sessions bear that out.",
    "revised": "Your sessions do not fully bear that out, but do not rule it out.",
    "refuted": "Your sessions contradict that.",
}


def blocks(result: Result) -> list[Block]:
    plain = shipped.wording(result.study, result.spec_sha256)
    if not result.measures["sessions"].value:
        return say.meaning("No session counts here yet, so this says nothing.", *_standing(result))
    findings = [_filled(one, result.measures) for one in plain.findings] if plain else []
    return say.meaning(
        " ".join(filter(None, findings)),
        " ".join(_predictions(result, plain)),
        *_standing(result),
        plain.limit if plain else _OWN_LIMIT,
    )


def _filled(sentence: shipped.Sentence, measures: dict[str, Figure]) -> str:
    named = {name: measures[name] for _, name, _, _ in Formatter().parse(sentence.text) if name}
    if any(figure.value is None for figure in named.values()):
        return sentence.if_unknown
    return sentence.text.format_map({name: say.spoken(name, one) for name, one in named.items()})


def _predictions(result: Result, plain: shipped.Wording | None) -> Iterator[str]:
    if not result.predictions:
        return
    if plain:
        yield f"The study expected that {plain.expects}."
    else:
        claims = "; ".join(one.claim.rstrip(".") for one in result.predictions)
        yield f"The spec predicts: {claims}."
    if result.verdict in _ANSWERS:
        yield _ANSWERS[result.verdict]
    outcomes = [one.passed for one in result.predictions]
    tally = [
        outcomes.count(True) and f"{outcomes.count(True)} held",
        result.failed and f"{len(result.failed)} failed ({', '.join(result.failed)})",
        outcomes.count(None) and f"{outcomes.count(None)} could not be tested",
    ]
    if set(outcomes) == {None}:
        yield "These sessions lack the data to test that."
    else:
        yield f"Of its {count(len(outcomes), 'prediction')}, {say.joined(filter(None, tally))}."
    if result.verdict == "revised" and not result.foreseen:
        yield "The study's own rule did not cover this outcome."


def _standing(result: Result) -> Iterator[str]:
    """How much weight the result bears."""
    unmet = [
        f"{floor.need:,} {FLOOR_NOUNS[floor.measure]} (you have {floor.have:,})"
        for floor in result.floors
        if not floor.met
    ]
    if not result.predictions:
        yield "This study only describes, so there is no verdict to wait for."
    elif result.verdict is None:
        small = f" The sample is also small: a verdict takes {say.joined(unmet)}." if unmet else ""
        yield (
            "This is a look at your past, not a verdict, which counts only the sessions begun "
            f"after the study was registered.{small} For progress, run: gauged study status"
        )
    elif result.verdict == "void":
        yield (
            f"This run decides nothing, because {say.joined(result.reasons)}. To start counting "
            f"again, run: gauged study register {result.study} --new"
        )
    elif result.verdict == "instrument-insufficient":
        why = f"it takes {say.joined(unmet)}" if unmet else say.joined(result.reasons)
        yield (
            f"There is too little data for a verdict: {why}. Keep working as usual. To look at "
            f"all your history now, run: gauged study run {result.study} --exploratory"
        )
    if result.looks and result.looks.verdicts:
        yield f"The study's result remains its first verdict: {result.looks.verdicts[0]}."
