"""From a run's frozen manifest to its result and verdict, by the spec's own rule.

It reads no clock, and no file but the evidence. Nothing is rounded before it is compared.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple

from gauged.core.steps import Mode
from gauged.core.window import moment_of
from gauged.research.structs import copied
from gauged.research.studies import conditions, population, recall, result, spec_file, use
from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import MEASURES, Family, Share, Value, Values, number_of
from gauged.research.studies.population import Member
from gauged.research.studies.registry import Looks
from gauged.research.studies.result import Figure, Floor, Outcome, Result, figure_of, ratio_figure
from gauged.research.studies.spec import Prediction, Spec, Verdict

_DETAILS = 10
ByMonth = dict[str, Values]
_ANALYSERS: dict[Family, Callable[[Corpus, list[Member]], Reading]] = {
    Family.POPULATION: lambda _, members: Reading({**population.measure(members)}, {}),
    Family.TIERS: use.measure_tiers,
    Family.CATALOG: use.measure_catalog,
    Family.FILES: recall.count_files,
    Family.REREADS: recall.measure_rereads,
    Family.REUSE: recall.measure_reuse,
    Family.CENSUS: use.measure_frontmatter,
}
Passed = dict[str, bool | None]
"""By prediction. None if it is not evaluable."""


class Judgement(NamedTuple):
    verdict: Verdict
    reasons: list[str]
    is_foreseen: bool = True
    """False for a `revised` that the study's own rule did not cover."""


def analyse(corpus: Corpus, run: str, looks: Looks | None) -> Result:
    frozen = corpus.manifest
    spec, registered = frozen.spec, frozen.registered
    everyone = [session.member for session in frozen.sessions]
    judged = [member for member in everyone if member.mode in spec.population.modes]
    values, details = _read(corpus, judged)
    by_month = _by_month(corpus, judged) if any(p.each_month for p in spec.predictions) else {}
    passed = tested(spec, values, by_month)
    judgement = registration = None
    if registered:
        was, now = registered.analyser, frozen.analyser
        void = Judgement("void", [f"it was registered with analyser {was}, and this is {now}"])
        judgement = judge(spec, values, passed) if was == now else void
        registration = result.RegistrationInfo(registered.number, moment_of(registered.at_ms), was)
    numbers, shown = _numbers(spec, values), spec_file.measures_of(spec)
    files = frozen.files
    strata = {mode.value: [one for one in everyone if one.mode == mode] for mode in Mode}

    def stratum(members: list[Member]) -> dict[str, Figure]:
        return _figures(values if members == judged else _read(corpus, members).values, shown)

    return copied(
        Result,
        frozen,
        study=spec.name,
        title=spec.title,
        citation=spec.citation,
        run=run,
        exploratory=registered is None,
        verdict=judgement.verdict if judgement else None,
        reasons=judgement.reasons if judgement else [],
        failed=[name for name, outcome in passed.items() if outcome is False],
        foreseen=judgement.is_foreseen if judgement else None,
        registration=registration,
        gauged_version=frozen.gauged,
        since=moment_of(frozen.since_ms or min((m.started_ms for m in everyone), default=None)),
        until=moment_of(frozen.until_ms),
        modes=[mode.value for mode in spec.population.modes],
        floors=_floors(spec, values),
        predictions=[_outcome(spec, p, passed[p.id], values, by_month) for p in spec.predictions],
        measures=_figures(values, shown),
        strata={mode: stratum(members) for mode, members in strata.items() if members},
        published=spec.published,
        borrowed=spec.borrowed,
        cautions=[
            caution.says
            for caution in spec.cautions
            if judged and (caution.when is None or conditions.holds(caution.when, numbers, passed))
        ],
        looks=looks,
        evidence=result.Totals(len(files), sum(file.length for file in files), len(frozen.notes)),
        details={heading: _largest(rows) for heading, rows in details.items() if rows},
    )


def _read(corpus: Corpus, members: list[Member]) -> Reading:
    readings = [_ANALYSERS[one](corpus, members) for one in Family if one in corpus.families]
    return Reading(
        {name: value for reading in readings for name, value in reading.values.items()},
        {heading: rows for reading in readings for heading, rows in reading.details.items()},
    )


def _by_month(corpus: Corpus, members: list[Member]) -> ByMonth:
    cohorts = defaultdict(list)
    for member in members:
        cohorts[member.month].append(member)
    return {month: _read(corpus, cohort).values for month, cohort in cohorts.items()}


def _figures(values: Values, names: list[str]) -> dict[str, Figure]:
    return {name: figure_of(values[name]) for name in names}


def _outcome(
    spec: Spec, prediction: Prediction, passed: bool | None, values: Values, months: ByMonth
) -> Outcome:
    names = [name for name in conditions.names_in(prediction.test) if name not in spec.borrowed]
    ratios = conditions.ratios_in(prediction.test)

    def terms(some: Values) -> dict[str, Figure]:
        known = {**_numbers(spec, some), **some}
        quotients = {f"{a} / {b}": ratio_figure(known[a], known[b]) for a, b in ratios}
        return _figures(some, names) | quotients

    cohorts = months.items() if prediction.each_month else ()
    each = [result.Month(name, _passes(spec, prediction, v), terms(v)) for name, v in cohorts]
    return copied(Outcome, prediction, passed=passed, figures=terms(values), months=each)


def _largest(rows: Mapping[str, Value]) -> dict[str, Figure]:
    """Ties go by name."""

    def rank(name: str) -> tuple[float, str]:
        value = rows[name]
        return -(value.out_of if isinstance(value, Share) else float(number_of(value) or 0)), name

    return {name: figure_of(rows[name]) for name in sorted(rows, key=rank)[:_DETAILS]}


def _numbers(spec: Spec, values: Values) -> dict[str, Fraction | None]:
    borrowed = {name: conditions.constant(one.value) for name, one in spec.borrowed.items()}
    return {name: number_of(values.get(name)) for name in MEASURES} | borrowed


def tested(spec: Spec, values: Values, by_month: ByMonth) -> Passed:
    """A prediction about each month passes if it does in every month where it is evaluable."""
    found = {}
    for prediction in spec.predictions:
        cohorts = by_month.values() if prediction.each_month else [values]
        evaluable = {_passes(spec, prediction, some) for some in cohorts} - {None}
        found[prediction.id] = all(evaluable) if evaluable else None
    return found


def _floors(spec: Spec, values: Values) -> list[Floor]:
    have = {name: int(number_of(values[name]) or 0) for name in spec.floors}
    return [Floor(name, have[name], need, have[name] >= need) for name, need in spec.floors.items()]


def judge(spec: Spec, values: Values, passed: Passed) -> Judgement:
    """The first that fits: void, instrument-insufficient, refuted, supported, revised."""
    numbers, rule = _numbers(spec, values), spec.verdict

    def met(texts: tuple[str, ...]) -> list[str]:
        return [text for text in texts if conditions.holds(text, numbers, passed)]

    if void := met(rule.void):
        return Judgement("void", void)
    floors = [f"{one.measure} < {one.need}" for one in _floors(spec, values) if not one.met]
    if lacking := floors or met(rule.insufficient):
        return Judgement("instrument-insufficient", lacking)
    if refuted := met(rule.refuted):
        return Judgement("refuted", refuted)
    if set(passed.values()) == {None}:
        return Judgement("instrument-insufficient", ["no prediction is evaluable"])
    if False not in passed.values():
        return Judgement("supported", [])
    foreseen = met(rule.revised)
    return Judgement("revised", foreseen, bool(foreseen))


def _passes(spec: Spec, prediction: Prediction, values: Values) -> bool | None:
    numbers = _numbers(spec, values)
    if prediction.given is not None and not conditions.holds(prediction.given, numbers, {}):
        return None
    return conditions.holds(prediction.test, numbers, {})
