"""Blocks by name: as a path from their source down to their file."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct

from gauged.core import words
from gauged.core.privacy import Own, Phrase
from gauged.core.steps import Kind
from gauged.core.timeline import Label, Source
from gauged.index.queries.profile import Amount, Part

SOURCE_NAMES: dict[str, str] = {
    Source.BOOT: "start-up text",
    Source.PROMPT: "prompts",
    Source.REPLY: "replies",
    Source.THINKING: "thinking",
    Source.TOOL_INPUT: "tool inputs",
    Source.TOOL_RESULT: "tool results",
    Source.PUSH: "loaded later",
    Source.SUMMARY: "summaries",
    Source.SIDE_CALL: "side calls",
    Source.UNEXPLAINED: "unexplained",
}
COMMAND = "command"
"""The kind of a shell command, as `gauged why` takes it."""


class Frame(Struct, frozen=True):
    name: str
    about: str | None = None
    """The item, as `gauged why` takes it."""
    session: str | None = None


class OwnFrame(Frame, frozen=True):
    name: Own


class _NoteFrame(Frame, frozen=True):
    name: Phrase


class Stack(Struct):
    source: Own
    frames: list[Frame]
    carried: int
    dollars: float | None


def frames_of(label: Label) -> list[Frame]:
    """What a block is within its source, from the general to the particular."""
    frames: list[Frame] = []
    if label.tool and label.server:
        frames.append(Frame(label.tool, f"{Kind.MCP_TOOL}:{label.tool}"))
    elif label.tool:
        frames.append(OwnFrame(label.tool, f"{Kind.TOOL}:{label.tool}"))
    elif label.note:
        frames.append(_NoteFrame(label.note))
    if label.command:
        frames.append(Frame(label.command, label.tool and f"{COMMAND}:{label.command}"))
    if label.file:
        frames.append(Frame(words.path(label.file), label.file))
    elif label.skill:
        frames.append(Frame(label.skill, f"{Kind.SKILL}:{label.skill}"))
    elif label.agent:
        frames.append(Frame(label.agent, f"{Kind.AGENT}:{label.agent}"))
    elif label.server and not label.tool:
        frames.append(Frame(label.server))
    return frames


def _path_of(label: Label) -> list[Frame]:
    """More and less than is on record share a path, so they offset each other as in the table."""
    within = [] if label.source is Source.UNEXPLAINED else frames_of(label)
    return [OwnFrame(label.source.value), *within]


def stacks(parts: Iterable[Part], root_of: Callable[[Part], Frame | None]) -> list[Stack]:
    """Largest first. A stack is its root if it has one, its source, and its label's frames."""
    found: dict[tuple[Frame | None, Label], Amount] = defaultdict(Amount)
    for part in parts:
        found[root_of(part), part.label].add(part.amount)
    rows = [
        Stack(
            label.source,
            [*filter(None, [root]), *_path_of(label)],
            amount.tokens,
            amount.dollars,
        )
        for (root, label), amount in found.items()
    ]
    return sorted(rows, key=lambda row: (-row.carried, [frame.name for frame in row.frames]))
