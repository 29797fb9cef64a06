"""What the end of a transcript says was last done."""

import contextlib
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from gauged.core.steps import Action
from gauged.core.window import ms_of
from gauged.harnesses.claude_code import records, tools
from gauged.harnesses.claude_code.records import Block, Record
from gauged.harnesses.reader import Notes

TAIL_BYTES = 1 << 20


class Done(NamedTuple):
    at_ms: int = 0
    cwd: str | None = None
    call_id: str | None = None


class LastWork(NamedTuple):
    turn: Done
    call: Done
    """The last one that is sure to have raised a hook: one that is refused may raise none."""


def time_ms(record: Record) -> int:
    """0 if it does not say."""
    with contextlib.suppress(ValueError, OverflowError):
        return ms_of(datetime.fromisoformat(str(record.timestamp)))
    return 0


def last_work_in(chunks: Iterable[bytes]) -> LastWork:
    """`chunks` are the last `TAIL_BYTES` of a transcript."""
    tail = b"".join(chunks)
    whole_lines = tail.partition(b"\n")[2] if len(tail) >= TAIL_BYTES else tail
    turn, call, asked = Done(), Done(), {}
    for _, record in records.read_records([whole_lines], 0, Notes()):
        if not record.message:
            continue
        turn = Done(time_ms(record), record.cwd)
        content = record.message.content
        for block in content if isinstance(content, list) else ():
            if isinstance(block, Block) and _raises_hooks(block):
                asked[block.id] = turn._replace(call_id=block.id)
            elif isinstance(block, Block) and block.tool_use_id and not block.is_error:
                call = asked.get(block.tool_use_id, call)
    return LastWork(turn, call)


def _raises_hooks(block: Block) -> bool:
    """A built-in tool that gauged does not know might not."""
    if block.type != "tool_use" or not block.name:
        return False
    action = tools.call_of("", block.name, block.input, None).action
    return action is not Action.OTHER or block.name.startswith("mcp__")
