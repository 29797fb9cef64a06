"""Parsing one session's files into steps."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from gauged.core.shelf import Shelf
from gauged.core.steps import (
    MAIN,
    Citation,
    Load,
    Mode,
    Prompt,
    Remark,
    Reply,
    Result,
    Step,
    file_and_line,
)
from gauged.core.text import key_of

Fact = TypeVar("Fact")


class Notes:
    """What could not be read. A bad line counts once however many copies of its file are held."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        self.places: dict[tuple[str, str], int] = {}
        self._bad_lines: Shelf[int, None] = Shelf()

    def add(self, kind: str, name: str, place: int) -> None:
        self.counts[kind, name] += 1
        self.places[kind, name] = min(place, self.places.get((kind, name), place))

    def unparsed(self, why: str, line: bytes | None, place: int) -> None:
        key = key_of(file_and_line(place)[1], line and line[:4096])
        self.add("unparsed", why, place)
        self.counts["unparsed", why] -= key in self._bad_lines
        self._bad_lines[key] = None


class Total(Struct):
    """What the harness itself had counted for a session when a run of it ended."""

    since_ms: int | None
    """When it began to count. A fork goes on with its parent's count."""
    tokens: int
    dollars: float | None
    until_ms: int | None = None
    """When the session went on, if it did."""


class Transcript(NamedTuple):
    start: int
    """The place before its first line."""
    agent: str
    chunks: Callable[[], Iterator[bytes]]
    inherited_until: int | None = None
    """For a file of the session that this one goes on from: see `Base.records`."""


class DiskFacts:
    """What a reader learns from the disk. The ledger keeps it, so that a rebuild gives the same.

    A fact must hold no text of the user's, since it outlasts its session.
    """

    def __init__(self) -> None:
        self.known: Mapping[int, Any] = {}
        self.may_look = False
        self.learned: dict[int, Any] = {}

    def of(self, question: int, look: Callable[[], Fact | None]) -> Fact | None:
        """A fact comes back as JSON would give it."""
        found: Fact | None = self.known.get(question) or self.learned.get(question)
        if found is None and self.may_look and (found := look()):
            self.learned[question] = found
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return DiskFacts, ()


class Excerpt(NamedTuple):
    """Something that a line of a transcript says, for a person to read."""

    about: tuple[str | None, ...]
    """The names and paths that it concerns, where the record says."""
    text: str
    is_summary: bool = False
    """It is a whole tool call, whose texts follow as they were written."""


class Reader(ABC):
    """All that reading depends on is in this object, so a pickled one can carry on later.

    A file that was moved or rewritten comes once for each copy, so an act's `key` must not depend
    on its place. The attributes say what the files have shown so far. What grows with the session
    belongs in a `Shelf`.
    """

    def __init__(self, session: str) -> None:
        self.session = session
        self.root: str | None = None
        """Its config folder, as its own machine names it."""
        self.notes, self.disk_facts = Notes(), DiskFacts()
        self.is_resumed = False
        """Files now grow in any order. Where that order matters, raise `OutOfOrderError`."""
        self.has_conversation = False
        """The session's own transcript holds a message."""
        self.has_bookkeeping = False
        self.looks_forked = False
        self.parent: str | None = None
        """The session that it is a fork of, if its records say."""
        self.has_unrecorded_requests = False
        """It made requests of a kind that the harness never records."""
        self.hinted_mode: Mode | None = None
        """A guess, for versions that record no mode."""
        self.first_ms: int | None = None
        self.agent_types: dict[str, str] = {}
        """By agent. Under `MAIN`, the agent that the session itself ran as."""
        self.agent_stores: dict[str, set[str]] = {}
        """The memory stores that each context was given. One is missing if that is unknown."""
        self.total: Total | None = None
        self.remarks: list[Remark] = []

    @abstractmethod
    def steps(self, start: int, agent: str, chunks: Iterable[bytes]) -> Iterator[Step]:
        """Read lines of one file. `start` is the place of the line before them."""

    def read(self, transcripts: Sequence[Transcript]) -> Iterator[Step]:
        """A session's files. The main agent's files come first, and each agent's oldest first."""
        for start, agent, chunks, _ in transcripts:
            yield from self.steps(start, agent, chunks())

    def finish(self) -> Iterator[Step]:
        """The steps that can be told only once every file is read."""
        return iter(())

    def pause(self) -> None:
        """It is about to be pickled, so this is the time to drop what it no longer needs."""
        self.is_resumed = True

    def steps_in(self, line: bytes, agent: str = MAIN) -> list[Step]:
        """What one line says by itself, to a reader that has read nothing else."""
        return [*self.steps(0, agent, [line + b"\n"]), *self.finish()]

    def take_remarks(self) -> list[Remark]:
        """Those since the last call."""
        remarks, self.remarks = self.remarks, []
        return remarks

    def title(self) -> str | None:
        """What to call the session, in one short line."""
        return None

    def is_named(self) -> bool:
        """Is its title more than the start of a prompt?"""
        return False

    def as_typed(self, prompt: str) -> str:
        """A prompt without what the harness put around the user's words."""
        return prompt.strip()

    def label_for(self, prompt: str) -> str:
        """The copy of a prompt that the harness will record later, which may be cut short."""
        return ""

    def purpose_of(self, agent: str) -> str | None:
        """For a subagent that is no delegation: the side call that it stands for."""
        return None

    def read_metadata(self, agent: str, data: bytes) -> None:  # noqa: B027
        """Take in a file whose role is `METADATA`."""

    def excerpts(self, line: bytes) -> Iterator[Excerpt]:
        for step in self.steps_in(line):
            if isinstance(step, Load):
                for item in step.bundle.items:
                    yield Excerpt((item.name, item.path, item.owner), item.text)
            elif isinstance(step, Reply):
                for call in step.calls:
                    yield Excerpt((call.tool, call.target), call.summary(), True)
                    yield from (Excerpt((), text) for text in call.composed())
                yield from (Excerpt((), text) for text in step.texts)
            elif isinstance(step, Citation):
                yield Excerpt((), f"Cited: {', '.join(step.paths)}")
            elif isinstance(step, Prompt | Result):
                yield Excerpt((), step.text)
        yield from (Excerpt((), one.text) for one in self.take_remarks() if one.is_reply)
