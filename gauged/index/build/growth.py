"""Flagging records of an unknown type where a context grew by more than the known ones explain."""

from gauged.core.boots import BilledRequest
from gauged.core.steps import Compaction, Load, Prompt, Reply, Result, Step, Unrecorded
from gauged.harnesses.reader import Notes

# Generous, so that only growth which no estimate could account for is left over.
_TOKENS_PER_CHAR = 1
_SLACK_TOKENS = 1000


class Growth:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._last: BilledRequest | None = None
        self._key: int | None = None
        self._explained = 0.0
        self._unknown: list[Unrecorded] = []

    def feed(self, step: Step) -> None:
        if isinstance(step, Reply):
            self._reply(step)
        elif isinstance(step, Prompt | Result):
            self._explained += float("inf") if step.has_media else len(step.text)
        elif isinstance(step, Load):
            self._explained += sum(len(item.text) for item in step.bundle.items)
        elif isinstance(step, Compaction):
            self._last = None
        elif isinstance(step, Unrecorded) and step.unknown_type:
            self._unknown.append(step)

    def _reply(self, reply: Reply) -> None:
        if self._last is None or reply.key != self._key:
            before = self._last
            if self._unknown and reply.bill and before and before.size and before.finished:
                grown = reply.bill.context_tokens - before.size - before.output
                if grown > self._explained * _TOKENS_PER_CHAR + _SLACK_TOKENS:
                    for step in self._unknown:
                        self._notes.add("unexplained", step.unknown_type or "", step.place)
            self._last, self._key = BilledRequest(reply.at_ms, reply.model), reply.key
            self._explained, self._unknown = 0.0, []
        self._last.update(reply)
