"""When a transcript began and what it last did, for telling whether hook events are missing."""

import contextlib
from collections.abc import Iterable
from datetime import datetime

from gauged.core.steps import Action
from gauged.core.window import ms_of
from gauged.harnesses.claude_code import records, tools
from gauged.harnesses.claude_code.records import Block, Record
from gauged.harnesses.hooks import TAIL_BYTES, Activity, Work
from gauged.harnesses.reader import Notes


def of_transcript(chunks: Iterable[bytes], tail: bytes) -> Activity:
    whole_lines = tail.partition(b"\n")[2] if len(tail) >= TAIL_BYTES else tail
    turn, call, asked = Work(), Work(), {}
    for _, record in records.read_records([whole_lines], 0, Notes()):
        if not record.message:
            continue
        turn = _turn(record)
        content = record.message.content
        for block in content if isinstance(content, list) else ():
            if isinstance(block, Block) and _raises_hooks(block):
                asked[block.id] = turn._replace(call_id=block.id)
            elif isinstance(block, Block) and block.tool_use_id and not block.is_error:
                call = asked.get(block.tool_use_id, call)
    first = records.first_message_in(chunks)
    return Activity(_turn(first) if first else Work(), turn, call)


def _turn(record: Record) -> Work:
    with contextlib.suppress(ValueError, OverflowError):
        return Work(ms_of(datetime.fromisoformat(str(record.timestamp))), record.cwd)
    return Work(cwd=record.cwd)


def _raises_hooks(block: Block) -> bool:
    """A built-in tool that gauged does not know might not."""
    if block.type != "tool_use" or not block.name:
        return False
    action = tools.call_of("", block.name, block.input, None).action
    return action is not Action.OTHER or block.name.startswith("mcp__")
