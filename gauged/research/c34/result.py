"""C34: does search do as well as an authored index? The result, and the part that is shared."""

import re
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct

import gauged
from gauged.core.rates import Rate
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.research.c34 import rules, scoring
from gauged.research.c34.records import JUDGED_ARMS, Arm, Author, Evidence, Records, sha256
from gauged.research.c34.rules import Check, Predictions, Tallies, Tally
from gauged.research.c34.scoring import Comparison, Locating, Regret, Score, Scores
from gauged.research.stats.proportions import POWER, jeffreys, ratio, two_proportion_power
from gauged.research.structs import copied
from gauged.research.studies.spec import Verdict

ANALYSER = 1
"""The version of the analysis. Raise it with any change that could alter a result."""
TITLE = "Does search beat an authored index?"
QUESTION = "Does search find answers as well as an index?"
CITATION = "Azarang, Reading More, Finding Less (doi:10.5281/zenodo.21960138)"
PUBLISHED_CORRECT = {Arm.SEARCH: 76, Arm.INDEX: 61, Arm.ORACLE: 96}
PUBLISHED_QUESTIONS = 120
# A provider's id can hold an account number, and other people's records can hold anything.
_MODEL = re.compile(r"claude(-\d+)*-(haiku|sonnet|opus|fable|mythos)(-\d+)*")
_VERSION = re.compile(r"\d+\.\d+\.\d+")


class ArmResult(Struct):
    label: str
    scored: int
    errors: int
    """Questions left with an error and no answer. They are in no denominator."""
    accuracy: Rate
    accuracy_jeffreys: tuple[float, ...] | None
    accuracy_by_type: dict[str, Rate]
    finding: Locating | None
    ceiling: Rate | None
    """For the flat arm: the questions whose answer was in what it was shown."""
    tokens_total: int | None
    tokens_marginal: int | None
    headroom_total: float | None
    headroom_marginal: float | None
    regret: Regret | None


class Sensitivity(Struct):
    """The figures without the questions that carry a flag."""

    drop_flag: str
    questions: int
    accuracy: dict[Arm, Rate]
    localization: dict[Arm, Rate]
    wrong_stop: dict[Arm, Rate]
    pooled_non_hydrated_wrong: Rate
    predictions: Predictions


class Result(Struct):
    study: str
    analyser: int
    citation: str
    verdict: Verdict | None
    """None when exploratory."""
    predictions: Predictions
    failed: list[str]
    checks: list[Check]
    documents: int
    blank_digests: int
    questions: int
    questions_by: Author | None
    digests_by: Author | None
    models: list[str]
    claude_versions: list[str]
    arms: dict[Arm, ArmResult]
    pooled_non_hydrated_wrong: Rate
    authoring_tokens: int | None
    index_total_with_authoring: int | None
    comparisons: list[Comparison]
    detectable_gap: float | None
    sensitivity: list[Sensitivity]
    c29_verdict: Verdict | None
    c29_predictions: Predictions
    manifest: list[Evidence]


class SharedArm(Struct):
    errors: int
    accuracy: Rate
    localization: Rate | None
    wrong_stop: Rate | None
    tokens_total: int | None
    tokens_marginal: int | None


class Shared(Struct):
    """A stored format: the counts, versions and hashes that the journal keeps of a result."""

    study: str
    gauged_version: str
    analyser: int
    verdict: Verdict | None
    predictions: dict[str, bool | None]
    checks: dict[str, bool | None]
    documents: int
    questions: int
    models: list[str]
    claude_versions: list[str]
    arms: dict[Arm, SharedArm]
    authoring_tokens: int | None
    evidence_sha256: str
    """The hash of the result's manifest."""
    questions_by: Author | None = None


_RESULTS = Journal("c34-result", Shared)


def judge(records: Records, *, exploratory: bool = False) -> Result:
    texts, scores = records.texts(), scoring.score(records)
    checks = list(rules.check(records, texts, scores))
    authoring = records.index.authoring_tokens
    tallies = _tallies(scores, authoring)
    ruling, earlier = rules.rule_c34(tallies), rules.rule_c29(tallies)
    answers = records.answers()
    arms = {arm: _arm(arm, records, texts, scores) for arm in scores}
    spent = arms[Arm.INDEX].tokens_total
    with_authoring = None if authoring is None or spent is None else spent + authoring
    flags = sorted({flag for question in records.confirmatory() for flag in question.flags})
    return Result(
        study="c34",
        analyser=ANALYSER,
        citation=CITATION,
        verdict=None if exploratory else _barred_by(checks) or ruling.verdict,
        predictions=ruling.predictions,
        failed=ruling.failed,
        checks=checks,
        documents=len(records.index.files),
        blank_digests=sum(file.digest == "" for file in records.index.files),
        questions=len(records.confirmatory()),
        questions_by=records.freeze.questions_by if records.freeze else None,
        digests_by=records.freeze.digests_by if records.freeze else None,
        models=sorted({model for run in answers for model in run.models}),
        claude_versions=sorted({run.claude_version for run in answers if run.claude_version}),
        arms=arms,
        pooled_non_hydrated_wrong=tallies.unlocated_wrong,
        authoring_tokens=authoring,
        index_total_with_authoring=with_authoring,
        comparisons=list(scoring.comparisons(scores)),
        detectable_gap=detectable_gap(min(len(scores[Arm.SEARCH]), len(scores[Arm.INDEX]))),
        sensitivity=[_without(flag, scores, records) for flag in flags],
        c29_verdict=None if exploratory else _barred_by(checks) or earlier.verdict,
        c29_predictions=earlier.predictions,
        manifest=records.manifest,
    )


def detectable_gap(questions: int) -> float | None:
    """The least gap in accuracy around 50%, in whole points, that is found with `POWER`."""
    for points in range(1, 100) if questions else ():
        gap = points / 100
        if two_proportion_power(questions, 0.5 + gap / 2, 0.5 - gap / 2) >= POWER:
            return gap
    return None


def _barred_by(checks: Sequence[Check]) -> Verdict | None:
    failed = {each.name for each in checks if each.passed is False}
    if failed.intersection(rules.VOIDING):
        return "void"
    return "instrument-insufficient" if failed else None


def _tallies(scores: Scores, authoring_tokens: int | None) -> Tallies:
    search, index, oracle = (_tally(scores[arm]) for arm in JUDGED_ARMS)
    return Tallies(search, index, oracle, authoring_tokens)


def _tally(scores: Sequence[Score]) -> Tally:
    found = scoring.locating(scores)
    total = sum(each.tokens.total for each in scores)
    marginal = sum(each.tokens.marginal for each in scores)
    return Tally(scoring.accuracy(scores), found.localization, found.wrong_stop, total, marginal)


def _arm(arm: Arm, records: Records, texts: Mapping[str, str], scores: Scores) -> ArmResult:
    own = scores[arm]
    tally, oracle = _tally(own), _tally(scores[Arm.ORACLE])
    total, marginal = (tally.total_tokens, tally.marginal_tokens) if own else (None, None)
    limits = jeffreys(tally.accuracy.hits, len(own)) if own else None
    ceiling = None
    if arm is Arm.FLAT:
        shown = scoring.flat_texts(texts)
        ceiling = scoring.share_of(own, lambda each: scoring.is_valid(each.question, shown))
    kinds = sorted({each.question.type for each in own})
    by_type = {kind: scoring.accuracy(s for s in own if s.question.type == kind) for kind in kinds}
    return ArmResult(
        label=arm.label,
        scored=len(own),
        errors=sum(run.is_error and run.arm is arm for run in records.last_runs().values()),
        accuracy=tally.accuracy,
        accuracy_jeffreys=limits and tuple(map(scoring.rounded, limits)),
        accuracy_by_type=by_type,
        finding=scoring.locating(own) if arm.reads else None,
        ceiling=ceiling,
        tokens_total=total,
        tokens_marginal=marginal,
        headroom_total=_headroom(total, oracle.total_tokens),
        headroom_marginal=_headroom(marginal, oracle.marginal_tokens),
        regret=None if arm is Arm.ORACLE else scoring.regret(own, scores[Arm.ORACLE]),
    )


def _headroom(tokens: int | None, oracle_tokens: int) -> float | None:
    times = ratio(tokens, oracle_tokens)
    return None if times is None else scoring.rounded(float(times))


def _without(flag: str, scores: Scores, records: Records) -> Sensitivity:
    kept = {arm: [s for s in own if flag not in s.question.flags] for arm, own in scores.items()}
    found = {arm: scoring.locating(own) for arm, own in kept.items() if arm.reads}
    tallies = _tallies(kept, records.index.authoring_tokens)
    return Sensitivity(
        drop_flag=flag,
        questions=sum(flag not in question.flags for question in records.confirmatory()),
        accuracy={arm: scoring.accuracy(own) for arm, own in kept.items()},
        localization={arm: each.localization for arm, each in found.items()},
        wrong_stop={arm: each.wrong_stop for arm, each in found.items()},
        pooled_non_hydrated_wrong=tallies.unlocated_wrong,
        predictions=rules.rule_c34(tallies).predictions,
    )


def record(ledger: Ledger, at_ms: int, result: Result) -> None:
    shared = copied(
        Shared,
        result,
        gauged_version=gauged.__version__,
        checks={check.name: check.passed for check in result.checks},
        models=_only(_MODEL, result.models),
        claude_versions=_only(_VERSION, result.claude_versions),
        arms={arm: _counts(figures) for arm, figures in result.arms.items()},
        evidence_sha256=sha256(msgspec.json.encode(result.manifest)),
    )
    _RESULTS.add(ledger, at_ms, shared)


def latest(ledger: Ledger) -> Shared | None:
    entries = _RESULTS.entries(ledger)
    return entries[-1].body if entries else None


def _only(pattern: re.Pattern[str], names: list[str]) -> list[str]:
    return [found[0] if (found := pattern.search(name)) else "other" for name in names]


def _counts(arm: ArmResult) -> SharedArm:
    found = arm.finding
    located, stopped = (found.localization, found.wrong_stop) if found else (None, None)
    return copied(SharedArm, arm, localization=located, wrong_stop=stopped)
