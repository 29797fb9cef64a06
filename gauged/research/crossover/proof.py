"""What anyone needs to check a schedule afterwards. It names no file, project or session."""

from pathlib import Path

import msgspec
from msgspec import Struct

from gauged.core.errors import GaugedError
from gauged.core.text import decode
from gauged.core.window import ms_of
from gauged.research.crossover import drand
from gauged.research.crossover.design import Design, sha256


class Proof(Struct):
    design: Design
    design_hash: str
    seed: str | None
    """With `drand_value` and `schedule`: sealed while the experiment runs."""
    drand_value: str | None
    schedule: list[str] | None


class Check(Struct):
    claim: str
    holds: bool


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
