"""Hook payloads: what the ledger keeps of one, and the steps that kept ones stand for."""

import json
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

import msgspec
import xxhash

from gauged.core.steps import MAIN, Compaction, Reply, Result, Setting, Step
from gauged.core.text import key_of
from gauged.harnesses.claude_code import hosts, tools
from gauged.harnesses.payloads import HookEvent, PayloadError, Payloads
from gauged.parsing import json_lines

SESSION_START = "SessionStart"
# Every version accepts these four. An old one that meets another name runs no hook at all.
EVENTS = (SESSION_START, "PreToolUse", "PostToolUse", "PreCompact")
_KEPT = (
    *("transcript_path", "cwd", "source", "trigger", "model", "permission_mode"),
    *("agent_id", "agent_type", "tool_name", "tool_use_id"),
)
_BODIES = ("tool_input", "tool_response")
_MAX_FIELD_CHARS = 4096


class ClaudePayloads(Payloads):
    start_event = SESSION_START

    def digest(
        self, payload: bytes, entrypoint: str | None, attended: str | None
    ) -> tuple[str, str, dict[str, Any]]:
        fields = json_lines.decode(dict[str, Any], payload)
        if fields is None:
            raise PayloadError(f"the event is {_fault_of(payload)}")
        for required in ("session_id", "hook_event_name"):
            value = fields.get(required)
            if not (isinstance(value, str) and 0 < len(value) <= _MAX_FIELD_CHARS):
                raise PayloadError(f"the event has no {required}, or it is not a short string")
        known = {key: fields.get(key) for key in _KEPT}
        known |= {"entrypoint": entrypoint, "attended": attended}
        detail: dict[str, Any] = {
            key: value[:_MAX_FIELD_CHARS] for key, value in known.items() if isinstance(value, str)
        }
        for key in _BODIES:
            if key in fields:
                body = msgspec.json.encode(fields[key])
                detail[key] = {"bytes": len(body), "xxh64": xxhash.xxh3_64_hexdigest(body)}
        if target := tools.target_arguments(detail.get("tool_name", ""), fields.get("tool_input")):
            detail["target"] = target
        return fields["session_id"], fields["hook_event_name"], detail

    def sessions_named_in(self, data: bytes) -> list[str]:
        return _values_in(data, b"session_id")

    def calls_named_in(self, data: bytes) -> list[str]:
        return _values_in(data, b"tool_use_id")

    def interpret(self, at_ms: int, name: str, detail: dict[str, Any]) -> HookEvent:
        return HookEvent(
            at_ms,
            name,
            detail,
            cwd=detail.get("cwd"),
            transcript=detail.get("transcript_path"),
            call_id=detail.get("tool_use_id"),
            mode=hosts.mode_of(detail.get("entrypoint"), detail.get("attended")),
            start=detail.get("source", "startup") if name == SESSION_START else None,
            agent=detail.get("agent_id"),
            agent_type=detail.get("agent_type"),
        )

    def steps(
        self, session: str, events: Sequence[HookEvent], calls: Container[str], has_transcript: bool
    ) -> Iterator[Step]:
        called = set()
        for number, event in enumerate(events, 1):
            detail, call_id = event.detail, event.call_id
            head = (event.agent or MAIN, -number, event.at_ms, Setting(event.cwd, mode=event.mode))
            key = key_of(session, "hook", number)
            if event.name == "PreCompact" and not has_transcript:
                yield Compaction(*head, key, detail.get("trigger"), None)
            # The oldest versions send no id, so there is nothing to match a record by.
            if call_id is None and not has_transcript and event.name == "PreToolUse":
                call_id = str(number)
            if "tool_name" not in detail or call_id is None or call_id in calls:
                continue
            if call_id not in called:
                called.add(call_id)
                call = tools.call_of(call_id, detail["tool_name"], detail.get("target"), event.cwd)
                yield Reply(*head, key, None, None, False, False, [], [call])
            if event.name.startswith("PostToolUse"):
                yield Result(*head, call_id, "", failed=event.name != "PostToolUse")


def _fault_of(payload: bytes) -> str:
    try:
        json.loads(payload)
    except RecursionError:
        return "nested too deeply"
    except ValueError as error:
        cause = getattr(error, "msg", "bad bytes").lower()
        return f"not a JSON object ({cause})" if payload.strip() else "empty"
    return "not a JSON object, or is nested too deeply"


def _values_in(data: bytes, key: bytes) -> list[str]:
    found = re.findall(rb'"%s"\s*:\s*"([^"]+)' % key, data)
    return [value.decode("utf-8", "replace") for value in found]
