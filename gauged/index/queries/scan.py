"""Finding a string or a regular expression by reading the whole archive."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.core.steps import Load, Prompt, Reply, Result
from gauged.core.text import decode
from gauged.core.window import Window
from gauged.evidence import segments
from gauged.evidence.segments import DamagedError, Segment
from gauged.harnesses import registry
from gauged.harnesses.protocol import Harness
from gauged.index.fulltext import texts_in
from gauged.parsing import json_lines
from gauged.parsing.search_terms import Snippet, around

OTHER = "other"


class Job(NamedTuple):
    harness: str | None
    """None for a file that is no transcript."""
    path: str
    generation: int
    segments: list[tuple[int, int, str]]
    """The offset, length and hash of each."""


class Spotted(NamedTuple):
    line: int
    where: str
    at_ms: int | None
    snippet: Snippet


class Scanned(NamedTuple):
    spotted: list[Spotted]
    is_damaged: bool


@dataclass(frozen=True)
class Scanner:
    """It is sent to worker processes. It looks at texts as they were written, not as JSON."""

    typed: str
    is_regex: bool
    archive: str
    window: Window
    most: int | None
    """How many matches of a file are of use."""

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        try:
            return re.compile(self.typed if self.is_regex else re.escape(self.typed), re.MULTILINE)
        except (re.error, OverflowError, RecursionError) as error:
            raise GaugedError(f"{self.typed!r} is no regular expression: {error}.") from error

    @functools.cached_property
    def _spellings(self) -> set[bytes]:
        return json_lines.spellings(self.typed)

    def __call__(self, job: Job) -> Scanned:
        damaged: list[Segment] = []
        chunks, spotted = self._chunks(job, damaged), []
        if job.harness is None:
            text = decode(b"".join(chunks))
            if found := self.pattern.search(text):
                line = text.count("\n", 0, found.start()) + 1
                spotted.append(Spotted(line, OTHER, None, around(text, *found.span())))
            return Scanned(spotted, bool(damaged))
        harness, others = registry.by_name()[job.harness], list[Spotted]()
        for number, data in self._candidates(harness, chunks):
            if one := self._in_line(harness, number, data):
                (others if one.where == OTHER else spotted).append(one)
            if self.most and len(spotted) >= self.most:
                break
        # Records repeat each other, so the others say something only where nothing else does.
        return Scanned(spotted or others[: self.most], bool(damaged))

    def _chunks(self, job: Job, damaged: list[Segment]) -> Iterator[bytes]:
        """A damaged segment counts as one line, as in the index."""
        for piece in job.segments:
            segment = Segment("", job.path, job.generation, *piece, 0)
            try:
                yield segments.read(self.archive, segment)
            except DamagedError:
                damaged.append(segment)
                yield b"\n"

    def _candidates(self, harness: Harness, chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        """The numbered lines that may match. A string is first sought in whole chunks."""
        first, before, uncounted = next(chunks, b""), 0, b""
        every = (chunk for some in ([first], chunks) for chunk in some)
        if self.is_regex or not harness.is_plain(first):
            yield from ((n, line) for n, line in enumerate(harness.lines(every), 1) if line)
            return
        for chunk in json_lines.at_line_ends(every):
            before, uncounted = before + uncounted.count(b"\n"), chunk
            if there := [one for one in self._spellings if one in chunk]:
                for number, line in enumerate(chunk.split(b"\n"), before + 1):
                    if any(map(line.__contains__, there)):
                        yield number, line

    def _in_line(self, harness: Harness, number: int, line: bytes) -> Spotted | None:
        whole = json_lines.as_text(line)
        if not self.pattern.search(whole):
            # A string with quotes can be meant as the record's own JSON.
            whole = line.decode("utf-8", "replace")
            if not ('"' in self.typed and self.pattern.search(whole)):
                return None
        at_ms, texts = _texts_in(harness, line)
        if self.window != Window() and not (at_ms and self.window.holds(at_ms)):
            return None
        others = ((OTHER, one) for one in _other_texts_in(line, whole))
        for where, text in itertools.chain(texts, others):
            if found := self.pattern.search(text):
                return Spotted(number, where, at_ms, around(text, *found.span()))
        return None


def _other_texts_in(line: bytes, whole: str) -> Iterator[str]:
    """Narrowest first, for the best snippet. They are decoded only if no named text matches."""
    yield from json_lines.strings_in(json_lines.decode(dict[str, object], line))
    yield from (line.decode("utf-8", "replace"), whole)


def _texts_in(harness: Harness, line: bytes) -> tuple[int | None, list[tuple[str, str]]]:
    """A line's time, and its texts, each with the kind of place that it is in."""
    reader, steps, texts = harness.reader(""), [], []
    # A record that trips the reader is still text.
    with contextlib.suppress(Exception):
        steps = [*reader.steps_in(line), *reader.take_remarks()]
    for step in steps:
        texts += [(part.name.lower(), text) for part, text in texts_in(step)]
        if isinstance(step, Result):
            texts.append(("tool_result", step.text))
        elif isinstance(step, Load):
            texts += [("loaded", item.text) for item in step.bundle.items]
        elif isinstance(step, Prompt):
            texts.append(("loaded", step.text))
        elif isinstance(step, Reply) and step.thought:
            texts += [("thinking", one.text) for one in harness.reader("").excerpts(line)]
    return next((step.at_ms for step in steps), reader.first_ms), texts
