"""From measures to a verdict, by a spec's own rule. Nothing here is rounded."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from gauged.research.studies import conditions
from gauged.research.studies.measures import MEASURES, Value, number_of
from gauged.research.studies.spec import Prediction, Spec, Verdict

Measured = Mapping[str, Value]
Passed = dict[str, bool | None]
"""By prediction. None if it is not evaluable."""


class Judgement(NamedTuple):
    verdict: Verdict
    reasons: list[str]
    is_foreseen: bool = True
    """False for a `revised` that the study's own rule did not cover."""


def numbers_of(spec: Spec, values: Measured) -> dict[str, Fraction | None]:
    borrowed = {name: conditions.constant(one.value) for name, one in spec.borrowed.items()}
    return {name: number_of(values.get(name)) for name in MEASURES} | borrowed


def tested(spec: Spec, values: Measured, by_month: Mapping[str, Measured]) -> Passed:
    """A prediction about each month passes if it does in every month where it is evaluable."""
    found = {}
    for prediction in spec.predictions:
        cohorts = by_month.values() if prediction.each_month else [values]
        evaluable = {passes(spec, prediction, some) for some in cohorts} - {None}
        found[prediction.id] = all(evaluable) if evaluable else None
    return found


def missed_floors(spec: Spec, values: Measured) -> list[str]:
    return [name for name, least in spec.floors.items() if (number_of(values[name]) or 0) < least]


def judge(spec: Spec, values: Measured, passed: Passed) -> Judgement:
    """The first that fits: void, instrument-insufficient, refuted, supported, revised."""
    numbers, rule = numbers_of(spec, values), spec.verdict

    def met(texts: tuple[str, ...]) -> list[str]:
        return [text for text in texts if conditions.holds(text, numbers, passed)]

    if void := met(rule.void):
        return Judgement("void", void)
    floors = [f"{name} < {spec.floors[name]}" for name in missed_floors(spec, values)]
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


def passes(spec: Spec, prediction: Prediction, values: Measured) -> bool | None:
    numbers = numbers_of(spec, values)
    if prediction.given is not None and not conditions.holds(prediction.given, numbers, {}):
        return None
    return conditions.holds(prediction.test, numbers, {})
