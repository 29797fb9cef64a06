"""What the agent wrote, in which reuse is looked for."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from gauged.core.steps import NO_EFFECTS, Call, Effects, Reply, Step
from gauged.harnesses.memory import Subjects
from gauged.index.build.asked import Asked
from gauged.index.build.evidence import Evidence
from gauged.index.build.stream import Stream

_MIN_CHARS = 8


class Writing(Struct, array_like=True, gc=False):
    agent: str
    place: int
    at_ms: int | None
    is_tool_input: bool
    text: str
    target: str = ""
    """The file that a call is on, which is not part of its text."""


class Writings(Struct, array_like=True):
    """Of a whole session, or of what it has added since its checkpoint."""

    is_whole: bool
    changed: set[str] = set()
    """The files and skills that the session ever changed, or inherited a change of."""
    settled: list[Writing] = []
    provisional: list[Writing] = []
    """From evidence that later lines may replace."""


def written_in(
    reply: Reply, own: bool, subjects: Asked | Subjects, changed: set[str]
) -> Iterator[Writing]:
    """This also adds to `changed`."""
    where = reply.agent, reply.place, reply.at_ms
    for text in reply.texts if own else ():
        if len(text) >= _MIN_CHARS:
            yield Writing(*where, False, text)
    for call in reply.calls:
        effects, is_upkeep = effects_on_markdown(call), False
        for path in effects.writes + effects.removes:
            subject = subjects.of(path)
            if subject:
                changed.add(subject.name)
            elif path.endswith(".md"):
                changed.add(path)
            # Keeping the memory in order is not a use of it.
            is_upkeep |= bool(subject and subject.folder)
        if own and not is_upkeep:
            text, target = "\n".join(call.composed()), call.target or ""
            if len(text) >= _MIN_CHARS or target:
                yield Writing(*where, True, text * (len(text) >= _MIN_CHARS), target)


def writings_of(evidence: Evidence) -> Writings:
    """Split as a checkpoint on this evidence splits them."""
    found, stream = Writings(is_whole=True), Stream(evidence, will_pause=True)
    _gather(stream, stream.read(evidence), evidence, found.settled, found.changed)
    rests = stream.pause() if stream.cursors.can_resume and stream.reader.has_conversation else []
    _gather(stream, stream.finish(evidence, rests), evidence, found.provisional, found.changed)
    return found


def _gather(
    stream: Stream,
    steps: Iterable[Step],
    evidence: Evidence,
    into: list[Writing],
    changed: set[str],
) -> None:
    for step in steps:
        own = stream.is_own(step)
        if isinstance(step, Reply):
            into += written_in(step, own, evidence.subjects, changed)


def effects_on_markdown(call: Call) -> Effects:
    """A command counts only if it names a Markdown file."""
    return call.effects() if not call.command or ".md" in call.command else NO_EFFECTS
