"""Grouping what the model wrote into requests. Each item has a line, and the usage comes after."""

from collections.abc import Callable

from gauged.core.bills import Bill
from gauged.core.steps import Call, Cause, Change, Reply, SideCall, Step
from gauged.harnesses.records import Head


class Replies:
    """The parts of a request are held back until what follows shows whether it was a turn."""

    def __init__(self, new_key: Callable[[], int]) -> None:
        self.model: str | None = None
        self.is_fast = False
        self.key = 0
        """That of the latest request."""
        self.is_awaiting_usage = False
        self._new_key = new_key
        self._held: list[Reply] = []
        self._is_open = False
        self._is_whole = False
        """No part of the latest request has been released."""
        self._latest: Head | None = None
        self._effort: str | None = None
        self._changes: tuple[Change, ...] = ()

    def set_effort(self, effort: str | None) -> None:
        if effort and self._effort not in (None, effort):
            self._changes = (Change(Cause.SETTINGS, f"effort {self._effort} to {effort}"),)
        self._effort = effort or self._effort

    def add(
        self, head: Head, texts: list[str], calls: list[Call], thinking: int | None = None
    ) -> list[Step]:
        """Return the request before, if this begins another."""
        before = [] if self._is_open else self._begin()
        reply = Reply(*head, self.key, self.model, None, False, thinking is not None, texts, calls)
        reply.thinking_chars, reply.changes, self._changes = thinking or 0, self._changes, ()
        self._held.append(reply)
        self._latest = head
        return before

    def bill(self, head: Head, bill: Bill, model: str | None = None) -> list[Step]:
        """Some versions record it only after the results of the request's calls."""
        before = [] if self.is_awaiting_usage else self._begin()
        self._is_open = self.is_awaiting_usage = False
        bill.fast = self.is_fast
        self._held.append(Reply(*head, self.key, model or self.model, bill, True, False, [], []))
        return before

    def release(self) -> list[Step]:
        """Something else has happened, so the model's next item belongs to another request."""
        held: list[Step] = list(self._held)
        self._held, self._is_open, self._is_whole = [], False, False
        return held

    def give_up(self) -> list[Step]:
        """No usage will come for the latest request any more."""
        if self.is_awaiting_usage and self._latest:
            self._held.append(Reply(*self._latest, self.key, None, None, False, False, [], []))
            self._held[-1].is_cut_off, self.is_awaiting_usage = True, False
        return self.release()

    def release_before_compaction(self, summary: str, *, is_named: bool) -> list[Step]:
        """The last request wrote the summary if Codex names it, or if it wrote nothing else."""
        last = self._held[-1] if self._held else None
        texts = "".join(text for reply in self._held for text in reply.texts).strip()
        is_summary = is_named or (texts in summary and not any(one.calls for one in self._held))
        # Usage that trails a call's result is that call's.
        if not (last and last.bill and is_summary and self._is_whole):
            return self.release()
        self.release()
        head = last.agent, last.place, last.at_ms, last.setting
        return [SideCall(*head, last.key, "compact", last.model, last.bill, True)]

    def _begin(self) -> list[Step]:
        before = self.give_up()
        self.key = self._new_key()
        self._is_open = self._is_whole = self.is_awaiting_usage = True
        return before
