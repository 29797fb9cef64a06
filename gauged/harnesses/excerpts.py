"""What one line of a transcript says, for a person to read."""

from collections.abc import Iterator
from typing import NamedTuple

from gauged.core.steps import MAIN, Load, Prompt, Reply, Result
from gauged.harnesses.protocol import Harness


class Excerpt(NamedTuple):
    about: tuple[str | None, ...]
    """The names and paths that it concerns, where the record says."""
    text: str
    is_summary: bool = False
    """It is a whole tool call, whose texts follow as they were written."""


def excerpts(harness: Harness, line: bytes) -> Iterator[Excerpt]:
    for step in harness.reader("").steps(0, MAIN, [line + b"\n"]):
        if isinstance(step, Load):
            for item in step.bundle.items:
                yield Excerpt((item.name, item.path, item.owner), item.text)
        elif isinstance(step, Reply):
            for call in step.calls:
                yield Excerpt((call.tool, call.target), call.summary(), True)
                yield from (Excerpt((), text) for text in call.composed())
            yield from (Excerpt((), text) for text in step.texts)
        elif isinstance(step, Prompt | Result):
            yield Excerpt((), step.text)
