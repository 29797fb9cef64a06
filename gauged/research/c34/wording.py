"""A C34 result, in words."""

from collections.abc import Iterator

from msgspec.structs import astuple

from gauged.core import words
from gauged.core.output import AlignedGrid, Block, Grid, Labelled, Line, Paragraph, spaced
from gauged.core.rates import Rate
from gauged.research.c34 import rules
from gauged.research.c34.records import FREEZE, JUDGED_ARMS, Arm
from gauged.research.c34.result import PUBLISHED_CORRECT, PUBLISHED_QUESTIONS, QUESTION, Result
from gauged.research.stats.proportions import ALPHA, POWER, p_in_words
from gauged.research.studies.wording import figures as say

_AUTHORS = {"model": "model-written", "user": "your own"}
_STANDINGS = {
    None: "This is a look at the figures, not a verdict.",
    "supported": "Every prediction that could be tested held: search keeps up with the index.",
    "refuted": "The study expected search to keep up with the index. It did not: the index is "
    "more accurate, at no more than half of search's tokens.",
    "instrument-insufficient": "The records are too few or incomplete, so they decide nothing.",
    "void": "The records break the study's design, so they decide nothing.",
}
_SURPRISES = {
    "P1": "search was less accurate than the index",
    "P2": "search took over twice the index's tokens",
    "P3prime": "search missed the document and answered wrongly more often than the index",
    "P4": "finding the document did not triple the tokens for both",
    "P5": "finding the right document does not account for the gap",
}
_LIMIT = (
    "This is about these documents, questions and model. It does not show what an index does in "
    "your everyday sessions, and a right answer in other words counts as wrong."
)
_METHOD = (
    "An arm is one way to answer; the oracle is handed the right document. "
    "Correct: the expected answer is part of the reply's answer. Located: the document was read. "
    "Wrong stop: neither. Marginal tokens leave out cache reads. Headroom: an arm's marginal "
    "tokens over the oracle's. Overspend: the median of that, per question that the oracle got "
    "right. Regret: marginal tokens above the oracle's, per question. Intervals are 95%, Wilson "
    "and Newcombe; p is McNemar's exact test on the questions where two arms differ."
)


def blocks(result: Result) -> list[Block]:
    return spaced(
        _heading(result),
        [_answers(result)],
        [_costs(result)],
        _comparisons(result),
        _predictions(result),
        [Paragraph(remark, hanging=2) for remark in _remarks(result)],
        [Paragraph(f"{_METHOD} After {result.citation}.", "dim")],
        _verdict(result),
        say.meaning(" ".join(_findings(result)), _standing(result), _LIMIT),
    )


def _heading(result: Result) -> list[Block]:
    asked = words.count(result.questions, "question")
    models = words.listing(result.models, 3) or "no model yet"
    about = f"{asked} on {words.count(result.documents, 'document')}, answered by {models}."
    if result.questions_by:
        about += f" The questions are {_AUTHORS[result.questions_by]}."
    if result.digests_by:
        about += f" The index is {_AUTHORS[result.digests_by]}."
    return [Line(f"c34: {QUESTION}", "bold"), about]


def _share(rate: Rate) -> str:
    return f"{rate.hits}/{rate.out_of} {words.percent(rate.value):>4}"


def _times(value: float | None) -> str:
    return words.UNKNOWN if value is None else f"{value:.2f}x"


def _answers(result: Result) -> Grid:
    rows = [["Arm", "Correct", "Interval", "Published", "Located", "Wrong stop"]]
    for arm, own in result.arms.items():
        correct, found = PUBLISHED_CORRECT.get(arm), own.finding
        low, high = words.percent(own.accuracy.low), words.percent(own.accuracy.high)
        interval = f"{low}-{high}" if own.scored else words.UNKNOWN
        published = words.percent(correct / PUBLISHED_QUESTIONS) if correct else ""
        finding = [_share(found.localization), _share(found.wrong_stop)] if found else ["", ""]
        rows.append([f"{arm} {arm.label}", _share(own.accuracy), interval, published, *finding])
    return rows


def _costs(result: Result) -> Grid:
    rows = [["Arm", "Tokens", "Marginal", "Headroom", "Overspend", "Regret"]]
    for arm, own in result.arms.items():
        tokens = [words.short(own.tokens_total), words.short(own.tokens_marginal)]
        overspend = _times(own.regret.overspend if own.regret else None)
        regret = words.short(own.regret.marginal_tokens if own.regret else None)
        excess = (
            [""] * 3 if arm is Arm.ORACLE else [_times(own.headroom_marginal), overspend, regret]
        )
        rows.append([f"{arm} {arm.label}", *tokens, *excess])
    return rows


def _comparisons(result: Result) -> list[Block]:
    names = {"accuracy": "correct", "localization": "located", "wrong_stop": "wrong stop"}
    rows = [["Arms", "Measure", "Points", "Interval", "Differ", "p", "10-point margin"]]
    for each in result.comparisons:
        points, low, high = (f"{share * 100:+.1f}" for share in astuple(each.difference))
        test = [f"{each.only_first}:{each.only_second}", p_in_words(each.mcnemar_p), each.margin]
        arms = f"{each.first} - {each.second}"
        rows.append([arms, names[each.measure], points, f"{low} to {high}", *test])
    return [AlignedGrid(rows, text_columns=[0, 1])] if result.comparisons else []


def _name(prediction: str) -> str:
    return prediction.replace("prime", "'")


def _predictions(result: Result) -> list[Block]:
    search, index, _ = (result.arms[arm] for arm in JUDGED_ARMS)
    unlocated = result.pooled_non_hydrated_wrong
    too_few = unlocated.out_of < rules.UNLOCATED_FLOOR
    claims = {
        "P1": f"Search is at most {rules.ACCURACY_MARGIN * 100} points less accurate",
        "P2": f"Search takes at most {rules.COST_LIMIT}x the index's tokens: "
        f"{words.short(search.tokens_total)} against {words.short(index.tokens_total)}",
        "P3prime": "The index stops wrongly at least as often as search",
        "P4": f"Both have headroom of {rules.HEADROOM}x or more: "
        f"{_times(search.headroom_marginal)} and {_times(index.headroom_marginal)}",
        "P5": f"Search locates more often, and {rules.UNLOCATED_WRONG * 100}% or more of the "
        f"answers given without locating are wrong: {words.share(unlocated)}"
        + (", too few to count" if too_few else ""),
    }
    return [
        Labelled(f"{_name(name):<4}{say.OUTCOMES[passed]}", f"{claims[name]}.", 10)
        for name, passed in result.predictions.items()
    ]


def _remarks(result: Result) -> Iterator[str]:
    for own in result.arms.values():
        if own.ceiling:
            yield f"The flat arm's ceiling: it was shown the answer to {words.share(own.ceiling)}."
        if own.errors:
            errors = words.count(own.errors, "run")
            yield f"Left out of {own.label}: {errors} that ended in an error."
    if len({result.arms[arm].scored for arm in JUDGED_ARMS}) > 1:
        yield "The arms scored different numbers of questions, which their token sums reflect."
    if result.authoring_tokens is None:
        yield "What the index cost to write is unknown, so the rule adds nothing for it."
    else:
        yield f"Writing the index took {words.short(result.authoring_tokens)} tokens more."
    if result.blank_digests:
        yield f"The index lists {words.count(result.blank_digests, 'document')} with no digest."
    if result.detectable_gap:
        yield (
            f"This many questions find a gap of about {result.detectable_gap * 100:.0f} points "
            f"in accuracy {POWER:.0%} of the time. A smaller one may well be missed."
        )
    for row in result.sensitivity:
        changed = [
            f"{_name(name)} becomes {say.OUTCOMES[passed]}"
            for name, passed in row.predictions.items()
            if passed != result.predictions[name]
        ]
        dropped = words.count(result.questions - row.questions, "question")
        outcome = ", ".join(changed) or "no prediction changes"
        yield f"Without {dropped} flagged {row.drop_flag}, {outcome}."
    if len(result.claude_versions) > 1:
        yield f"Claude Code changed during the runs: {', '.join(result.claude_versions)}."
    if result.questions_by is None:
        yield f"There is no {FREEZE}, so blindness, the freeze and the prompts are not checked."
    else:
        yield from (check.finding for check in result.checks if check.passed is None)


def _verdict(result: Result) -> list[Block]:
    faults = [Paragraph(c.finding, indent=2, hanging=2) for c in result.checks if c.passed is False]
    earlier = f"By the earlier rules of C29 it would be {result.c29_verdict}."
    differs = result.verdict is not None and result.c29_verdict != result.verdict
    return [say.verdict(result.verdict), *([earlier] if differs else []), *faults]


def _findings(result: Result) -> Iterator[str]:
    search, index = result.arms[Arm.SEARCH], result.arms[Arm.INDEX]
    if not (search.scored and index.scored):
        yield "Search and the index have not both answered, so they cannot be compared."
        return
    yield (
        f"By searching, the model's right answers were {words.share(search.accuracy)}, for "
        f"{words.short(search.tokens_total)} tokens. With the index they were "
        f"{words.share(index.accuracy)}, for {words.short(index.tokens_total)}."
    )
    for each in result.comparisons:
        if (each.first, each.second, each.measure) != (Arm.SEARCH, Arm.INDEX, "accuracy"):
            continue
        if each.mcnemar_p >= ALPHA:
            yield "Chance alone could explain a gap of that size, so neither is clearly better."
        else:
            better = "Search" if each.only_first > each.only_second else "The index"
            yield f"{better} did better here, by more than chance is likely to explain."


def _standing(result: Result) -> str:
    if result.verdict != "revised":
        return _STANDINGS[result.verdict]
    return f"Against the study's predictions, {say.joined(map(_SURPRISES.get, result.failed))}."
