"""What a headless session did, from the events that it printed."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from msgspec import Struct

from gauged.core.text import clean

Event = dict[str, Any]
_NO_MODEL = "<synthetic>"
_TOKENS = {
    "input": "input_tokens",
    "cache_creation": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
    "output": "output_tokens",
}
_SHOWN_CHARS = 400


class Failure(StrEnum):
    OUTAGE = "outage"
    """The service, the network or the program failed. It may pass."""
    ACCESS = "access"
    """No login, no credit or no such model. It lasts until the user acts."""
    BUDGET = "budget"
    ISOLATION = "isolation"
    """The session had more than it was meant to, or less."""
    REJECTED = "rejected"
    """This request was too long, or was refused. It would be again."""


class Reply(Struct):
    text: str
    """The model's last message, or what went wrong."""
    failure: Failure | None = None
    version: str | None = None
    models: list[str] = []
    reads: list[str] = []
    """Relative to the working folder, if they lie in it."""
    searches: list[dict[str, str]] = []
    """Each with its `tool`, `pattern` and `path`."""
    tokens: dict[str, int] | None = None
    turns: int | None = None
    dollars: float | None = None
    """At list prices, by Claude Code's own count."""


def read_reply(stdout: bytes, stderr: bytes, tools: Sequence[str], folder: Path) -> Reply:
    events = list(_events(stdout))
    start = next((event for event in events if event.get("subtype") == "init"), {})
    result = next((event for event in reversed(events) if event.get("type") == "result"), None)
    if result is None:
        said = stderr.decode(errors="replace").strip()[-_SHOWN_CHARS:]
        return Reply(said or "it ended without a result", Failure.OUTAGE)
    turns = [event for event in events if event.get("type") == "assistant"]
    messages = [turn.get("message") or {} for turn in turns]
    usage = result.get("usage") or {}
    reply = Reply(
        text=clean(result.get("result") or " ".join(map(str, result.get("errors") or ()))),
        failure=_failure(result, turns[-1].get("error") if turns else None),
        version=start.get("claude_code_version"),
        models=sorted({message.get("model") or _NO_MODEL for message in messages} - {_NO_MODEL}),
        tokens={ours: usage.get(theirs) or 0 for ours, theirs in _TOKENS.items()},
        turns=result.get("num_turns"),
        dollars=result.get("total_cost_usd"),
    )
    for message in messages:
        _add_calls(reply, message, tools, folder)
    had = sorted(start.get("tools") or ())
    had += [kind for kind in ("mcp_servers", "skills") if start.get(kind)]
    if start and had != sorted(tools):
        reply.failure = Failure.ISOLATION
        reply.text = f"it had {', '.join(had) or 'no tools'}, not {', '.join(tools) or 'no tools'}"
    return reply


def _events(stdout: bytes) -> Iterator[Event]:
    for line in stdout.split(b"\n"):
        with contextlib.suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                yield event


def _failure(result: Event, api_error: str | None) -> Failure | None:
    status = result.get("api_error_status")
    if result.get("subtype") == "error_max_budget_usd":
        return Failure.BUDGET
    if result.get("subtype") == "success" and not result.get("is_error"):
        return None
    if status in (401, 402, 403, 404) or api_error in ("authentication_failed", "billing_error"):
        return Failure.ACCESS
    if status in (400, 413) or api_error in ("invalid_request", "max_output_tokens"):
        return Failure.REJECTED
    return Failure.OUTAGE


def _add_calls(reply: Reply, message: Event, tools: Sequence[str], folder: Path) -> None:
    """A call to a tool that was not offered is answered with an error, and so is no read."""
    for block in message.get("content") or ():
        if block.get("type") != "tool_use" or block.get("name") not in tools:
            continue
        given = block["input"] if isinstance(block.get("input"), dict) else {}
        if block["name"] != "Read":
            pattern, path = clean(str(given.get("pattern", ""))), given.get("path") or ""
            search = {"tool": block["name"], "pattern": pattern, "path": _within(folder, path)}
            reply.searches.append(search)
        elif given.get("file_path"):
            reply.reads.append(_within(folder, given["file_path"]))


def _within(folder: Path, path: object) -> str:
    whole = Path(os.path.normpath(folder / clean(str(path))))
    return str(whole.relative_to(folder) if whole.is_relative_to(folder) else whole)
