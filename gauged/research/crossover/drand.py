"""Rounds of drand's default chain, a public source of randomness. Nothing here fetches one."""

import re

from gauged.core.errors import GaugedError
from gauged.research.crossover.design import sha256

_GENESIS_MS = 1_595_431_050_000
_PERIOD_MS = 30_000


def published_ms(round_number: int) -> int:
    return _GENESIS_MS + (round_number - 1) * _PERIOD_MS


def round_after(at_ms: int) -> int:
    return (at_ms - _GENESIS_MS) // _PERIOD_MS + 2


def address(round_number: int) -> str:
    return f"https://api.drand.sh/public/{round_number}"


def value_of(typed: str) -> str:
    value = typed.strip().strip("\"'").lower()
    if not re.fullmatch(r"[0-9a-f]{64}", value):
        not_digits = ", not all of them digits" if len(value) == 64 else ""
        raise GaugedError(
            'A drand value is the 64 hexadecimal digits of the round\'s "randomness" field. '
            f"This has {len(value)} characters{not_digits}."
        )
    return value


def seed_of(value: str) -> str:
    return sha256(value)
