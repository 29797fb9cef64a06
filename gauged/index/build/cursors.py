"""How far each file of a session has been read, so that a checkpoint goes on at a line break."""

import functools
from collections.abc import Container, Iterator, Sequence

from gauged.core.errors import OutOfOrderError
from gauged.core.steps import MAIN, place_of
from gauged.core.text import clean, hash_of
from gauged.evidence.segments import Segment
from gauged.harnesses.reader import Notes, Transcript
from gauged.index.build.evidence import Evidence, Opener, Part
from gauged.parsing.json_lines import MAX_LINE_BYTES

_FIRST_OF_SUBAGENTS, _NUMBERS = 1 << 12, 1 << 20


def number_for(agent: str, taken: Container[int] = ()) -> int:
    """For a context or a file. It comes from the name, so that a new subagent renumbers none."""
    number = 0 if agent == MAIN else _FIRST_OF_SUBAGENTS + hash_of(agent) % _NUMBERS
    while number in taken:
        number += 1
    return number


def file_numbers(parts: Sequence[Part]) -> dict[int, Part]:
    numbered: dict[int, Part] = {}
    for part in parts:
        numbered[number_for(part.agent, numbered)] = part
    return numbered


class Cursors:
    def __init__(self, *, will_pause: bool) -> None:
        self.can_resume = will_pause
        self.offsets: dict[int, int] = {}
        """By file, the bytes that were read. An unfinished last line is not among them."""
        self.files: dict[int, int] = {}
        """By number."""
        self.rests: list[Transcript] = []
        """The unfinished last lines, which are read after all else."""
        self._lines: dict[int, int] = {}

    def transcripts(self, evidence: Evidence, opener: Opener, notes: Notes) -> list[Transcript]:
        """What is new in each file."""
        numbered, found = file_numbers(evidence.parts), []
        files = {number: part.file for number, part in numbered.items()}
        if not self.files.items() <= files.items():
            raise OutOfOrderError
        lasts = {part.agent: part.file for part in evidence.parts}
        begun = {part.agent: part.file for part in evidence.parts if part.file in self._lines}
        for number, part in numbered.items():
            if part.size > self.offsets.get(part.file, 0):
                if (
                    part.file in self.files.values()
                    and begun.get(part.agent, part.file) != part.file
                ):
                    raise OutOfOrderError
                start = place_of(number, self._lines.get(part.file, 0))
                is_last = lasts[part.agent] == part.file
                read = functools.partial(
                    self._chunks, evidence, opener, notes, part, start, is_last
                )
                found.append(Transcript(start, part.agent, read, part.inherited_until))
        self.files = files
        return found

    def _chunks(
        self,
        evidence: Evidence,
        opener: Opener,
        notes: Notes,
        part: Part,
        start: int,
        is_last: bool,
    ) -> Iterator[bytes]:
        offset, lines = self.offsets.get(part.file, 0), self._lines.get(part.file, 0)

        def note(segment: Segment) -> None:
            self._cannot_resume(offset)
            notes.add("damaged", clean(segment.path), start - lines)

        chunks, rest, uncounted, read, counted = opener(part, offset, note), b"", b"", 0, 0
        for chunk in chunks:
            data = rest + chunk if rest else chunk
            end = data.rfind(b"\n") + 1
            is_odd = not read and len(data) > 1 and not evidence.harness.is_plain(data)
            if is_odd or len(data) - end > MAX_LINE_BYTES:
                self._cannot_resume(offset)
                yield data
                yield from chunks
                return
            rest = data[end:]
            if end:
                counted, uncounted, read = counted + uncounted.count(b"\n"), data[:end], read + end
                yield uncounted
        if rest and not (is_last and (len(rest) < 2 or evidence.harness.is_plain(rest))):
            if is_last:
                self._cannot_resume(offset)
            read, whole, rest = read + len(rest), rest, b""
            yield whole
        if rest or self.can_resume:
            counted += uncounted.count(b"\n")
            self.offsets[part.file], self._lines[part.file] = offset + read, lines + counted
        if rest:
            self.rests.append(Transcript(start + counted, part.agent, [rest].__iter__))

    def _cannot_resume(self, offset: int) -> None:
        if offset:
            raise OutOfOrderError
        self.can_resume = False
