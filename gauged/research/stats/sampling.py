"""Estimates from a stratified sample."""

from collections.abc import Sequence

from msgspec import Struct


class Stratum(Struct, frozen=True):
    frame: int
    """How many units it holds."""
    sampled: int
    events: int
    """Among those sampled."""


def sampling_weight(frame: int, sampled: int) -> float:
    """How many units each sampled one stands for."""
    return frame / sampled


def horvitz_thompson(strata: Sequence[Stratum]) -> float | None:
    """The share of all units with an event. None if there are none, or a stratum has no sample."""
    held = [stratum for stratum in strata if stratum.frame]
    if not held or not all(stratum.sampled for stratum in held):
        return None
    events = sum(each.events * sampling_weight(each.frame, each.sampled) for each in held)
    return events / sum(stratum.frame for stratum in held)
