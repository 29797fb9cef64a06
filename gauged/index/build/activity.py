"""What one context did: tool calls, uses and compactions."""

import posixpath
from collections.abc import Iterator

from gauged.core import steps
from gauged.core.steps import Action, Call, Kind, Reply, Result, Step
from gauged.index import tables
from gauged.index.tables import Row
from gauged.parsing import shell

_MAX_CLASS_CHARS = 60


class Activity:
    """Feed it only a context's own steps, never those that a fork copied."""

    def __init__(self, context: int, numbers: Iterator[int]) -> None:
        self.agents: set[str] = set()
        """The agent types that it called."""
        self.context, self._numbers = context, numbers
        self._rows: list[Row] = []
        self._uses: list[tables.Use] = []
        self._call_rows: dict[Call, tables.ToolCall] = {}

    def feed(self, step: Step) -> None:
        if isinstance(step, Reply):
            for call in step.calls:
                if not call.is_repeat:
                    self._call(step, call)
        elif isinstance(step, Result):
            if step.call in self._call_rows:
                self._result(step, self._call_rows.pop(step.call), step.call)
        elif isinstance(step, steps.TypedSkill):
            self.use(step, Kind.SKILL, step.name, "preloaded" if self.context else "typed")
        elif isinstance(step, steps.Compaction):
            where = (step.place, self.context, step.at_ms)
            self._rows.append(tables.Compaction(*where, step.trigger, step.tokens_before))

    def rows(self) -> list[Row]:
        return [*self._rows, *self._uses]

    def next_row(self, step: Step | Call) -> tuple[int, int, int, int | None]:
        """The fields of a new `ContextRow`."""
        return next(self._numbers), step.place, self.context, step.at_ms

    def _call(self, reply: Reply, call: Call) -> None:
        row = tables.ToolCall(call.tool, *self.next_row(reply))
        self._rows.append(row)
        if item := call.asks_for():
            kind, name = item
            self.use(reply, kind, name, "invoked")
            if kind is Kind.AGENT:
                self.agents.add(name)
        self._call_rows[call] = row

    def _result(self, result: Result, row: tables.ToolCall, call: Call) -> None:
        row.failed = result.failed
        if result.failed:
            self._rows.append(tables.Failure(row.number, row.at_ms, signature(call)))
            if result.is_refusal():
                kind, name = call.asks_for() or (Kind.TOOL, call.tool)
                refused = (row.place, name, "invoked")
                self._uses = [u for u in self._uses if (u.place, u.name, u.route) != refused]
                self._rows.append(tables.Refusal(row.number, row.at_ms, kind, name))

    def use(self, step: Step | Call, kind: Kind, name: str, route: str) -> None:
        self._uses.append(tables.Use(*self.next_row(step), kind, name, route))


def signature(call: Call) -> str:
    """The tool and the class of its target: a program, a file type, a skill or an agent."""
    target = call.target or ""
    if call.action is Action.SHELL:
        target = shell.program_of(call.command)
    elif call.action in (Action.READ, Action.WRITE, Action.EDIT):
        target = posixpath.splitext(target)[1].lower()
    return f"{call.tool} {target[:_MAX_CLASS_CHARS]}".rstrip()
