"""A crossover's design, its schedule, and the proof that one follows from the other. All public."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from gauged.core.errors import GaugedError
from gauged.core.text import decode
from gauged.core.window import DAY_MS, ms_of
from gauged.research.crossover import drand
from gauged.research.stats.crossover import assign

CONTROL, TREATMENT = "control", "treatment"
HOUR_MS = 3_600_000
DEFAULT_HOUR = 4
MIN_EPOCHS, MAX_EPOCHS = 2, 3650
_WASHOUT_HOURS = 2
_SATURDAY = 5


class Design(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A stored format. A new field needs a default, which leaves old designs' hashes alone."""

    frozen_at: Annotated[datetime, Meta(tz=True)]
    first_epoch_at: Annotated[datetime, Meta(tz=True)]
    """With the user's offset from UTC, which decides what a weekend is."""
    begins_at: Annotated[datetime, Meta(tz=True)]
    """This falls within the first epoch, which is therefore short."""
    epochs: Annotated[int, Meta(ge=MIN_EPOCHS, le=MAX_EPOCHS)]
    washout_hours: int
    mode: str
    shadow: bool
    outcomes: list[str]
    """The first is the primary one."""
    arms_hash: str
    """The hash of the overlays and the project, which are private."""
    seed_hash: str | None
    drand_round: int | None

    @property
    def hash(self) -> str:
        return hash_of(self)

    @property
    def end_ms(self) -> int:
        return ms_of(self.first_epoch_at) + self.epochs * DAY_MS

    def epoch_at(self, at_ms: int) -> int:
        """Counted from 0."""
        return (at_ms - ms_of(self.first_epoch_at)) // DAY_MS

    def start_ms(self, epoch: int) -> int:
        return max(ms_of(self.begins_at), ms_of(self.first_epoch_at) + epoch * DAY_MS)

    def is_washout(self, at_ms: int) -> bool:
        return at_ms < self.start_ms(self.epoch_at(at_ms)) + self.washout_hours * HOUR_MS

    def strata(self) -> list[list[int]]:
        """The epochs in four groups: weekdays and weekends, in each half of the calendar."""
        found: dict[tuple[bool, bool], list[int]] = {}
        for epoch in range(self.epochs):
            day = self.first_epoch_at + timedelta(days=epoch)
            is_late, is_weekend = epoch >= self.epochs // 2, day.weekday() >= _SATURDAY
            found.setdefault((is_late, is_weekend), []).append(epoch)
        return list(found.values())

    def schedule(self, seed: str) -> list[str]:
        """Each epoch's arm. Shuffling by hashes lets anyone repeat it, in any language."""

        def shuffle(label: str, epochs: Sequence[int]) -> list[int]:
            return sorted(epochs, key=lambda epoch: sha256(f"{seed}:{label}:{epoch}"))

        treated = set(assign(self.strata(), shuffle))
        return [TREATMENT if epoch in treated else CONTROL for epoch in range(self.epochs)]


class Proof(Struct):
    """What anyone needs to check a schedule afterwards. It names no file, project or session."""

    design: Design
    design_hash: str
    seed: str | None
    """With `drand_value` and `schedule`: sealed while the experiment runs."""
    drand_value: str | None
    schedule: list[str] | None


class Check(Struct):
    claim: str
    holds: bool


def draft(now_ms: int, begins_ms: int, hour: int, epochs: int, mode: str) -> Design:
    """The calendar of a design, with no arms or seed yet."""
    return Design(
        frozen_at=_to_the_second(now_ms),
        first_epoch_at=epoch_start_before(begins_ms, hour),
        begins_at=_to_the_second(begins_ms),
        epochs=epochs,
        washout_hours=_WASHOUT_HOURS,
        mode=mode,
        shadow=False,
        outcomes=[],
        arms_hash="",
        seed_hash=None,
        drand_round=None,
    )


def epoch_start_before(at_ms: int, hour: int) -> datetime:
    """The last time that the user's clock showed this hour."""
    local = _to_the_second(at_ms).astimezone()
    local = local.replace(tzinfo=timezone(local.utcoffset() or timedelta()))
    start = local.replace(hour=hour, minute=0, second=0)
    return start if start <= local else start - timedelta(days=1)


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def hash_of(value: object) -> str:
    """The SHA-256 of its JSON, with sorted keys and no spaces."""
    return sha256(json.dumps(msgspec.to_builtins(value), sort_keys=True, separators=(",", ":")))


def _to_the_second(at_ms: int) -> datetime:
    return datetime.fromtimestamp(at_ms // 1000, UTC)


def read_proof(path: Path) -> Proof:
    try:
        proof = msgspec.json.decode(decode(path.read_bytes()), type=Proof)
        proof.design.strata()  # Its days must all be on the calendar.
    except (msgspec.DecodeError, RecursionError, OverflowError) as error:
        raise GaugedError(
            f"{path} is not what `gauged experiment verify --format json` writes: {error}."
        ) from None
    return proof


def checks_of(proof: Proof, announced_hash: str | None) -> list[Check]:
    design, seed = proof.design, proof.seed
    if seed is None:
        raise GaugedError(
            "There is no seed to check: it is sealed until the experiment ends or is stopped, and "
            "one that never got its drand value has none."
        )
    found = [Check("The design has the recorded hash", design.hash == proof.design_hash)]
    if announced_hash is not None:
        is_announced = design.hash == announced_hash.strip().lower()
        found.append(Check("The design has the hash that you gave", is_announced))
    if design.drand_round:
        is_derived = seed == drand.seed_of(proof.drand_value or "")
        found.append(Check("The seed is the hash of the drand value", is_derived))
    else:
        found.append(Check("The design commits to this seed", sha256(seed) == design.seed_hash))
    follows = proof.schedule == design.schedule(seed)
    return [*found, Check("The schedule follows from the design and the seed", follows)]


def named_in_advance(design: Design) -> bool | None:
    """Was its drand round still to come when it was frozen? None for a local seed."""
    if design.drand_round is None:
        return None
    return drand.published_ms(design.drand_round) > ms_of(design.frozen_at)
