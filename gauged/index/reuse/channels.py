"""How a reused passage had reached the context, by the blocks that held it."""

import posixpath
import re
import sqlite3
from collections import defaultdict
from typing import NamedTuple

from gauged.core import steps
from gauged.core.steps import MAIN, Action, Item, Kind, Result, Step
from gauged.core.timeline import TYPED_SKILL, WRITTEN, Label
from gauged.harnesses.memory import Subjects
from gauged.index import store
from gauged.index.build.evidence import Evidence
from gauged.index.build.text_versions import subject_of
from gauged.index.build.writings import Writing
from gauged.index.reuse.deliveries import delivered
from gauged.index.tables import Reuse
from gauged.index.timelines import timeline_of
from gauged.parsing import fingerprint
from gauged.parsing.fingerprint import SHINGLE_WORDS, Passages, Words
from gauged.parsing.literals import core_of
from gauged.system.paths import absolute

# Not channels: the words came from somewhere else, or second-hand from another context.
_UNRELATED, _RELAYED = "unrelated", "relayed"
_CHANNELS_BY_RANK = ("pull", "push", "user", "unexplained")
_KEPT_WORDS = 60
_HIT_SOURCE = re.compile(r"^(?:[A-Za-z]:(?=[/\\]))?[^:]*")
_WORD = re.compile(r"""[^\s"';|&]+""")


class Holder(NamedTuple):
    """A version of an item that a passage can come from."""

    kind: str
    name: str
    text: int
    since_ms: int


class Candidate(NamedTuple):
    """A passage that the agent wrote, and the only item that holds it."""

    writing: Writing
    holder: Holder
    words: Words
    stands_alone: bool
    """It counts even with no delivery on record, as `unexplained`."""
    literal: str = ""
    """If set, this is what was written, and there are no `words`."""

    def pieces(self) -> list[Words]:
        if self.literal:
            return [(core_of(self.literal).encode(),)]
        starts = range(max(1, min(len(self.words), _KEPT_WORDS) - SHINGLE_WORDS + 1))
        return [tuple(self.words[start : start + SHINGLE_WORDS]) for start in starts]


class _Route(NamedTuple):
    channel: str
    via: str | None = None
    place: int | None = None


class _Delivery(NamedTuple):
    place: int
    channel: str
    names: frozenset[str] | None
    """The items that it delivered. None for a prompt or a hook, which can quote any item."""
    via: str | None = None
    hint: str = ""
    """A search or command, and its output. It fetched a memory if it names its folder."""

    def channel_for(self, item: Holder, index_name: str) -> str:
        if self.names is None or item.name in self.names:
            return self.channel
        folder = posixpath.dirname(item.name)
        # A memory's words in the index are the memory's.
        by_index = f"{folder}/{index_name}" in self.names
        near = by_index or "/".join(folder.split("/")[-2:]) in self.hint
        is_memory = item.kind in (Kind.MEMORY, Kind.MEMORY_INDEX)
        return self.channel if near and is_memory else _UNRELATED


def _reconstructed_loads(db: sqlite3.Connection, session: int) -> dict[str, list[Item]]:
    """What the harness pushed without a record, by agent."""
    loads = defaultdict(list)
    for agent, kind, name, path, text in db.execute(
        "SELECT DISTINCT a.name, kind, i.name, path, text FROM loads l JOIN items i USING (bundle)"
        " LEFT JOIN subagents a USING (session, context)"
        " WHERE session = ? AND evidence = 'reconstructed' AND text NOT NULL ORDER BY l.number",
        (session,),
    ).fetchall():
        loads[agent or MAIN].append(Item(Kind(kind), name, store.text(db, text), path))
    return loads


def trace(
    db: sqlite3.Connection, evidence: Evidence, candidates: list[Candidate]
) -> list[Reuse | None]:
    """For each candidate, the reuse that it is, if any. They are not numbered yet."""
    session = store.session_id(evidence.name)
    waiting: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        waiting[candidate.writing.agent].append(candidate)
    contexts = {agent: _Context(found, evidence.subjects) for agent, found in waiting.items()}
    pushed = _reconstructed_loads(db, session)
    for timeline in timeline_of(db, session):
        if not timeline.is_aside and (context := contexts.get(timeline.agent)):
            replied = min(
                (b.place for b in timeline.blocks if b.label.source in WRITTEN), default=0
            )
            for item in pushed.get(timeline.agent, ()):
                context.load(item, replied - 1)
            for block, step in delivered(evidence, timeline, context.last_place, context.pieces):
                context.feed(block.label, step)

    def reuse(candidate: Candidate) -> Reuse | None:
        writing, (kind, name, text, _) = candidate.writing, candidate.holder
        if not (route := contexts[writing.agent].route_of(candidate)):
            return None
        words = candidate.literal or b" ".join(candidate.words[:_KEPT_WORDS]).decode()
        where = (0, writing.place, writing.at_ms)
        return Reuse(*where, kind, name, text, writing.is_tool_input, *route, words)

    return list(map(reuse, candidates))


class _Context:
    def __init__(self, candidates: list[Candidate], subjects: Subjects) -> None:
        self.last_place = max(candidate.writing.place for candidate in candidates)
        self._subjects = subjects
        self.pieces = list(dict.fromkeys(piece for c in candidates for piece in c.pieces()))
        self._literals = {piece for c in candidates if c.literal for piece in c.pieces()}
        self._sought = Passages()
        for number, piece in enumerate(self.pieces):
            if piece not in self._literals:
                self._sought.add_words(number, piece)
        self._deliveries: dict[Words, list[_Delivery]] = defaultdict(list)

    def feed(self, label: Label, step: Step) -> None:
        if isinstance(step, steps.Prompt) and label.skill:
            body = Item(Kind.SKILL_BODY, label.skill, step.text)
            self.load(body, step.place, is_typed=label.note == TYPED_SKILL)
        elif isinstance(step, steps.Prompt):
            channel = "user" if step.source == "user" else _RELAYED
            self._deliver(self._found(step.text), _Delivery(step.place, channel, None))
        elif isinstance(step, steps.Load):
            # A listing is long and rarely holds anything sought, so it is tried whole first.
            if self._found("\n".join(item.text for item in step.bundle.items)):
                for item in step.bundle.items:
                    self.load(item, step.place)
        elif isinstance(step, Result) and (found := self._found(step.text)):
            self._deliver(found, self._fetched(step))
        elif isinstance(step, steps.Unrecorded):
            self._deliver(self._literals_in(step.known_text), _Delivery(step.place, _RELAYED, None))

    def load(self, item: Item, place: int, *, is_typed: bool = False) -> None:
        subject = subject_of(item, self._subjects)
        name = subject.name if subject else item.path or item.name
        channel = "user" if item.kind is Kind.FILE else "push"
        if item.kind is Kind.SKILL_BODY:
            channel = "user" if is_typed else "pull"
        names = frozenset([name] if subject or item.path else [])
        delivery = _Delivery(place, channel, None if item.kind is Kind.HOOK else names, name)
        self._deliver(self._found(item.text), delivery)

    def route_of(self, candidate: Candidate) -> _Route | None:
        """How the passage had reached the context. None if the candidate earns no credit."""
        pieces = candidate.pieces()
        firsts = list(filter(None, (self._first(piece, candidate) for piece in pieces)))
        if 2 * len(firsts) <= len(pieces):
            return None
        best = min(firsts, key=lambda first: _CHANNELS_BY_RANK.index(first.channel))
        return best if candidate.stands_alone or best.channel != "unexplained" else None

    def _first(self, piece: Words, candidate: Candidate) -> _Route | None:
        before = [d for d in self._deliveries.get(piece, ()) if d.place < candidate.writing.place]
        before.sort(key=lambda delivery: delivery.place)
        found = [d.channel_for(candidate.holder, self._subjects.rules.index_name) for d in before]
        if _UNRELATED in found or found[:1] == [_RELAYED]:
            return None
        # A prompt or a hook can quote a passage. Of a literal it is just another source.
        is_shown = (d.names is None and d.channel != _RELAYED for d in before)
        if candidate.literal and (any(is_shown) or "user" in found):
            return None
        return _Route(found[0], before[0].via, before[0].place) if found else _Route("unexplained")

    def _fetched(self, result: Result) -> _Delivery:
        call = result.call
        if call is None or call.action is Action.DELEGATE:
            return _Delivery(result.place, _RELAYED, None)
        paths, hint = [call.target] if call.target else list(call.effects().reads), ""
        if call.action is Action.SEARCH or (call.action is Action.SHELL and not paths):
            # Each line of a search's output starts with the file that it is from.
            hits = filter(self._found, result.text.split("\n"))
            sources = {source for hit in hits for source in _HIT_SOURCE.findall(hit)}
            hint = "\n".join([*call.texts(), *sources]).replace("\\", "/")
            paths = [absolute(word, call.cwd) for word in {*hint.split("\n"), *_WORD.findall(hint)}]
        names = frozenset(map(self._subjects.name_of, paths))
        # A wildcard can reach a memory folder by another of its paths.
        hint = "\n".join([hint, *(name for name in names if "*" in name)])
        return _Delivery(result.place, "pull", names, call.tool, hint)

    def _found(self, text: str) -> list[Words]:
        has_passages = len(self.pieces) > len(self._literals)
        hits = self._sought.find(fingerprint.normal(text).split()) if has_passages else ()
        numbers = {number for hit in hits for number in hit.texts}
        return [*(self.pieces[number] for number in numbers), *self._literals_in(text)]

    def _literals_in(self, text: str) -> list[Words]:
        lowered = text.lower().encode(errors="replace") if self._literals else b""
        return [piece for piece in self._literals if piece[0] in lowered]

    def _deliver(self, pieces: list[Words], delivery: _Delivery) -> None:
        for piece in pieces:
            self._deliveries[piece].append(delivery)
