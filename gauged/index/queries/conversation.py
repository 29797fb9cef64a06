"""One session as a person reads it: what was said, what was run, and what a compaction replaced."""

import os
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from gauged.core import machines
from gauged.core.privacy import Own
from gauged.core.steps import (
    MAIN,
    SIDE_CALLS,
    Call,
    Compaction,
    Prompt,
    Remark,
    Reply,
    Result,
    Rewind,
    Step,
)
from gauged.core.text import clean
from gauged.core.window import moment_of
from gauged.evidence import partial_restores
from gauged.evidence.content import Content
from gauged.evidence.copying import Source
from gauged.evidence.masks import Masks
from gauged.evidence.places import Places
from gauged.harnesses.reader import Reader
from gauged.index import store, tables
from gauged.index.build import sources
from gauged.index.build.evidence import Evidence
from gauged.index.build.stream import Stream
from gauged.index.queries.sessions import parent_of
from gauged.index.scope import find_session
from gauged.index.store import Synced
from gauged.index.tracking import tracking_of
from gauged.parsing.json_lines import at_line_ends


class Turn(Struct, omit_defaults=True):
    kind: Own
    """`prompt`, `reply`, `tool`, `compaction`, `rewind`, or `notice`, as of an error."""
    at: datetime | None
    place: int
    text: str
    """For a tool, its command or target. For a compaction, its summary."""
    tool: str | None = None
    input: str | None = None
    result: str | None = None
    """None if none is on record."""
    result_place: int | None = None
    """That of a tool's result, or of a compaction's summary."""
    failed: bool = False
    replaced: list["Turn"] = []
    """The prompts that a compaction's summary took the place of, or that a rewind dropped."""


class Thread(Struct):
    """The session's own context, or a subagent's."""

    agent: str | None
    agent_type: str | None
    turns: list[Turn]


class Conversation(Struct):
    session: str
    title: str | None
    project: str | None
    cwd: str | None
    machine: str | None
    started_at: datetime | None
    ended_at: datetime | None
    fork_of: str | None
    needs_restore: bool
    unscrubbed: str | None
    """The harness's own file, if it still holds what was scrubbed."""
    resume_command: str | None
    resume_line: str | None
    """All that is typed to go on with it."""
    is_damaged: bool
    threads: list[Thread]


def conversation(synced: Synced, typed: str, harness: str | None = None) -> Conversation:
    db, stores = synced.db, synced.stores
    name = find_session(synced.parts.to(harness) if synced.parts and harness else db, typed)
    key = store.session_id(name)
    header = tables.Session(
        *db.execute("SELECT * FROM sessions WHERE session = ?", (key,)).fetchone()[1:]
    )
    evidence = sources.evidence_of(db, stores, tracking_of(stores), name, [], {}, None)
    stream, transcribers = Stream(evidence), dict[str, _Transcriber]()
    for step in _with_remarks(stream, evidence):
        is_inherited = step.agent != MAIN and step.setting.is_copy
        if (
            step.agent != SIDE_CALLS
            and not is_inherited
            and not stream.reader.purpose_of(step.agent)
        ):
            if step.agent not in transcribers:
                transcribers[step.agent] = _Transcriber(stream.reader)
            transcribers[step.agent].add(step)
    types = stream.agent_types()
    threads = [
        Thread(agent or None, types.get(agent), one.turns)
        for agent, one in transcribers.items()
        if one.turns
    ]
    threads.sort(key=lambda one: (one.agent is not None, str(one.turns[0].at)))
    can_resume = header.evidence == "transcript" and evidence.harness.resume_command
    on_disk = _on_disk(synced, evidence, masks := Masks.of(stores.ledger))
    held = filter(None, map(stores.archive.catalog.latest, on_disk))
    tree = next((file.tree for file in held), "" if header.machine else header.tree or "")
    return Conversation(
        name,
        header.title,
        header.project,
        header.cwd,
        header.machine,
        moment_of(header.started_ms),
        moment_of(header.ended_ms),
        fork_of=parent_of(db, key),
        needs_restore=bool(can_resume) and not on_disk,
        unscrubbed=next((clean(path) for path in on_disk if _holds_scrubbed(path, masks)), None),
        resume_command=evidence.harness.resume_command if can_resume else None,
        resume_line=evidence.harness.command_to_resume(name, tree) if can_resume else None,
        is_damaged=any(kind == "damaged" for kind, _ in stream.reader.notes.counts),
        threads=threads,
    )


def _with_remarks(stream: Stream, evidence: Evidence) -> Iterator[Step]:
    for steps in (stream.read(evidence), stream.finish(evidence)):
        for step in steps:
            stream.is_own(step)
            yield from (*stream.reader.take_remarks(), step)
        yield from stream.reader.take_remarks()


def _holds_scrubbed(path: str, masks: Masks) -> bool:
    chunks = at_line_ends(Source("", path).chunks()) if masks else ()
    return any(masks.apply(chunk) != chunk for chunk in chunks)


def _on_disk(synced: Synced, evidence: Evidence, masks: Masks) -> list[str]:
    """The session's own transcripts here, but for one that lacks what a restore would give."""
    archive, places = synced.stores.archive, Places(synced.stores)
    catalog, partial = archive.catalog, partial_restores.marks(synced.stores.ledger)
    files = (
        catalog.file(part.file)
        for part in evidence.parts
        if part.agent == MAIN and part.inherited_until is None
    )
    own = [file for file in files if file]
    paths = {file.path for file in own if not places.is_elsewhere(file.tree)}
    archived = {file.path for file in own}
    paths |= {twin for twin, held in catalog.twins().items() if held in archived}

    def is_behind(path: str) -> bool:
        there = Content.on_disk(path, os.path.getsize(path), masks)
        longer = (one for one in own if one.size > there.size and machines.is_imported(one.path))
        is_partial = partial_restores.mark_of(path, there.size) in partial
        return is_partial or any(archive.content(one).agrees_with(there) for one in longer)

    return sorted(path for path in paths if os.path.isfile(path) and not is_behind(path))


class _Transcriber:
    """Turns the steps of one context into turns."""

    def __init__(self, reader: Reader) -> None:
        self.turns: list[Turn] = []
        self._reader = reader
        self._prompts: list[Turn] = []
        """Those that the context holds."""
        self._calls: dict[str, Turn] = {}
        self._seen: set[tuple[int, str]] = set()

    def add(self, step: Step) -> None:
        head = moment_of(step.at_ms), step.place
        match step:
            case Prompt(source="summary"):
                if not (self.turns and self.turns[-1].kind == "compaction"):
                    self._drop("compaction", step, self._prompts)
                self.turns[-1].text, self.turns[-1].result_place = step.text, step.place
            case Prompt(source="user" | "parent", from_agent=None):
                attached = "[An image or a document]" * step.has_media
                text = "\n".join(filter(None, (self._reader.as_typed(step.text), attached)))
                if text:
                    self.turns.append(Turn("prompt", *head, text))
                    self._prompts.append(self.turns[-1])
            case Reply():
                # A file that was moved or rewritten repeats its replies.
                for text in step.texts:
                    if text.strip() and (step.key, text) not in self._seen:
                        self._seen.add((step.key, text))
                        self.turns.append(Turn("reply", *head, text.strip()))
                for call in (call for call in step.calls if not call.is_repeat):
                    self._calls[call.id] = Turn(
                        "tool", *head, _subject(call), call.tool, call.summary()
                    )
                    self.turns.append(self._calls[call.id])
            case Remark():
                self.turns.append(Turn("reply" if step.is_reply else "notice", *head, step.text))
            case Result() if turn := self._calls.pop(step.call_id, None):
                media = "[An image or a document]" * (step.has_media and not step.text)
                turn.result, turn.failed = step.tool_text() or media, step.failed
                turn.result_place = step.place
            case Compaction():
                first, last = step.kept or (0, 0)
                self._drop(
                    "compaction", step, [p for p in self._prompts if not first <= p.place <= last]
                )
            case Rewind() if dropped := [one for one in self._prompts if one.place > step.to]:
                # A command that the harness answers by itself is left on a branch of its own.
                since = (one for one in self.turns if one.place > step.to)
                if any(one.kind != "prompt" or not one.text.startswith("/") for one in since):
                    self._drop("rewind", step, dropped)
                self._prompts = [one for one in self._prompts if one.place <= step.to]

    def _drop(self, kind: str, step: Step, prompts: list[Turn]) -> None:
        self.turns.append(Turn(kind, moment_of(step.at_ms), step.place, "", replaced=list(prompts)))
        gone = {one.place for one in prompts}
        self._prompts = [one for one in self._prompts if one.place not in gone]


def _subject(call: Call) -> str:
    return call.command or call.target or " ".join(call.texts())
