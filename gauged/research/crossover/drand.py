"""Rounds of drand's default chain, a public source of randomness. Nothing here fetches one."""

import hashlib
import re

from gauged.core.errors import GaugedError
from gauged.core.window import DAY_MS

_GENESIS_MS = 1_595_431_050_000
_PERIOD_MS = 30_000
NOTICE_MS = 120_000
"""Nobody can know yet the value of a round that is this far off."""


def published_ms(round_number: int) -> int:
    return _GENESIS_MS + (round_number - 1) * _PERIOD_MS


def round_at(at_ms: int) -> int:
    return (at_ms - _GENESIS_MS) // _PERIOD_MS + 1


def beginning_ms(now_ms: int, round_number: int | None) -> int:
    """When an experiment begins: now, or as soon as its round is published."""
    begins_ms = max(now_ms, published_ms(round_number)) if round_number else now_ms
    if begins_ms > now_ms + 30 * DAY_MS:
        raise GaugedError(
            f"Round {round_number} is more than 30 days away on drand's default chain, which is "
            f"now at round {round_at(now_ms)}. gauged does not know the other chains."
        )
    return begins_ms


def refuse_unpublished(round_number: int, now_ms: int) -> None:
    if (wait_ms := published_ms(round_number) - now_ms) > 0:
        raise GaugedError(
            f"drand publishes round {round_number} in {wait_ms // 1000 + 1:,} s, so this cannot be "
            f"its value. Then get it from {address(round_number)}"
        )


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
    return hashlib.sha256(value.encode()).hexdigest()
