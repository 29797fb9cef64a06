"""How messages leave a context: by a rewind, a compaction or the clearing of results."""

from msgspec import Struct

from gauged.core.shelf import Shelf
from gauged.harnesses.claude_code.records import CompactMetadata, Record
from gauged.parsing import json_lines

_CLEARED = "[Old tool result content cleared]"


class Branches:
    """One context's records as a tree, by `parentUuid`. A rewind starts a new branch."""

    def __init__(self) -> None:
        self.nodes: Shelf[str | None, tuple[int, int]] = Shelf()
        """Each record's place, and that of the latest prompt, reply or compaction up to it."""
        self._turn = 0
        self._is_linked = False
        self._reply_key: int | None = None
        self._compacted_turn: int | None = None

    def add(self, record: Record, place: int) -> None:
        """Call it once the record's steps are read, which may have begun a turn."""
        turn = self._turn
        is_note = record.is_meta or record.type in ("system", "attachment")
        if (is_note or not self._is_linked) and (parent := self.nodes.get(record.parent_uuid)):
            self._is_linked = True
            turn = parent[1] if is_note and turn != place else turn
        if record.uuid:
            self.nodes.setdefault(record.uuid, (place, turn))

    def reply(self, record: Record, key: int, place: int) -> None:
        if key != self._reply_key and record.uuid not in self.nodes:
            self._reply_key, self._turn, self._compacted_turn = key, place, None

    def prompt(self, record: Record, place: int) -> int | None:
        """The place that this prompt goes back to, if it does not follow the latest turn."""
        latest, self._turn = self._turn, place
        if record.parent_uuid is None:
            return 0 if self._is_linked and latest else None
        parent = self.nodes.get(record.parent_uuid)
        # Until the next reply, what follows a compaction can name the last record before it.
        return parent[0] if parent and parent[1] not in (latest, self._compacted_turn) else None

    def compact(self, about: CompactMetadata | None, place: int) -> tuple[int, int] | None:
        """The first and last place of what the compaction kept."""
        self._compacted_turn, self._turn = self._turn, place
        messages, segment = (about.preserved_messages, about.preserved_segment) if about else (0, 0)
        named = messages.get("uuids") if isinstance(messages, dict) else None
        if not isinstance(named, list):
            named = (
                [*map(segment.get, ("headUuid", "tailUuid"))] if isinstance(segment, dict) else []
            )
        places = [node[0] for uuid in named if (node := self.nodes.get(str(uuid)))]
        return (min(places), max(places)) if places else None


class _Microcompact(Struct, rename="camel"):
    compacted_tool_ids: list[str]


class _Replacement(Struct, rename="camel"):
    tool_use_id: str
    replacement: str


def replacements_in(record: Record) -> dict[str, str]:
    """The results that the record clears or shortens: by call, what stands in their place."""
    if cleared := json_lines.decode(_Microcompact, record.microcompact_metadata):
        return dict.fromkeys(cleared.compacted_tool_ids, _CLEARED)
    replaced = json_lines.decode(list[_Replacement], record.replacements) or []
    return {one.tool_use_id: one.replacement for one in replaced}
