"""The only door to the harnesses."""

from gauged.harnesses.claude_code.adapter import HARNESS
from gauged.harnesses.protocol import Harness


def default() -> Harness:
    """The one that `gauged install` is for."""
    return HARNESS


def every() -> list[Harness]:
    return [HARNESS]
