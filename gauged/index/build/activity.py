"""What one context did: tool calls, uses and compactions."""

import posixpath

from gauged.core import steps
from gauged.core.shelf import Shelf
from gauged.core.steps import FILE_ACTIONS, Action, Call, Kind, Result, Step
from gauged.index import tables
from gauged.index.build.sheet import Sheet
from gauged.parsing import complaints, shell

_MAX_CLASS_CHARS = 60
_MAX_COMMAND_CHARS = 4000


class Activity:
    """Give it only a context's own steps, never those that a fork copied."""

    def __init__(self, sheet: Sheet) -> None:
        self.agents: set[str] = set()
        """The agent types that it called."""
        self._sheet = sheet
        self._unanswered: Shelf[str, tables.ToolCall] = Shelf()
        self._invoked: dict[int, tables.Use] = {}
        """By the number of a call whose result may yet refuse it."""

    def call(self, call: Call) -> None:
        sheet = self._sheet
        row = self._unanswered[call.id] = tables.ToolCall(call.tool, *sheet.next_row(call))
        sheet.rows.append(row)
        effects = call.effects()
        if call.command or effects.writes or call.action is Action.SKILL:
            paths = ("\n".join(some) for some in (effects.writes, effects.removes))
            sheet.rows.append(tables.CallInput(row.number, _command_of(call), *paths))
        if item := call.asks_for():
            kind, name = item
            self._invoked[row.number] = tables.Use(*sheet.next_row(call), kind, name, "invoked")
            if kind is Kind.AGENT:
                self.agents.add(name)

    def result(self, result: Result, call: Call) -> None:
        if (row := self._unanswered.pop(call.id, None)) is None:
            return
        rows, use, row.failed = self._sheet.rows, self._invoked.pop(row.number, None), result.failed
        if self._sheet.was_taken(row.number):
            rows.append(row)
        if (call.command and result.has_run()) or (result.failed and call.action in FILE_ACTIONS):
            absence = complaints.absence_in(result.text, failed=result.failed)
            if absence or (call.command and result.failed):
                where = row.number, row.place, row.context, row.at_ms
                subject = _command_of(call) or call.target or ""
                says = absence or complaints.last_line(result.tool_text())
                rows.append(
                    tables.Complaint(*where, subject, bool(call.command), says, bool(absence))
                )
        if result.failed:
            rows.append(tables.Failure(row.number, row.at_ms, signature(call)))
            if result.is_refusal():
                kind, name = call.asks_for() or (Kind.TOOL, call.tool)
                rows.append(tables.Refusal(row.number, row.at_ms, kind, name))
                return
        if use:
            rows.append(use)

    def other(self, step: Step) -> None:
        context = self._sheet.context
        if isinstance(step, steps.TypedSkill):
            self.use(step, Kind.SKILL, step.name, "preloaded" if context else "typed")
        elif isinstance(step, steps.Compaction):
            where = (step.place, context, step.at_ms)
            self._sheet.rows.append(tables.Compaction(*where, step.trigger, step.tokens_before))

    def use(self, step: Step | Call, kind: Kind, name: str, route: str) -> None:
        self._sheet.rows.append(tables.Use(*self._sheet.next_row(step), kind, name, route))

    def finish(self) -> None:
        self._sheet.rows += self._invoked.values()


def _command_of(call: Call) -> str:
    if call.action is Action.SKILL:
        return f"/{call.target}"
    return shell.without_data(call.command)[:_MAX_COMMAND_CHARS]


def signature(call: Call) -> str:
    """The tool and the class of its target: a program, a file type, a skill or an agent."""
    target = call.target or ""
    if call.action is Action.SHELL:
        target = shell.program_of(call.command)
    elif call.action in FILE_ACTIONS:
        target = posixpath.splitext(target)[1].lower()
    return f"{call.tool} {target[:_MAX_CLASS_CHARS]}".rstrip()
