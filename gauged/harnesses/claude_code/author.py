"""Writes transcripts, skills and plugins as Claude Code does, for the demo and the tests."""

import copy
import json
import random
import re
import uuid
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, Self

from gauged.core.tokens import guess_of, scale_of
from gauged.harnesses.claude_code.settings.plugins import MANIFEST
from gauged.harnesses.switches import Switch, with_switches
from gauged.parsing.config_files import peek

_CHARS_PER_TOKEN = 3.6
_TOKENS_PER_BLOCK = 24
_UNEVENNESS = 0.12
_TOKENS_PER_SECOND = 60


def project_folder(root: Path, cwd: str) -> Path:
    return root / "projects" / re.sub(r"[^A-Za-z0-9]", "-", cwd)


class Author:
    """One context. Its usage grows with its text, as a real one's does."""

    def __init__(
        self, root: Path, cwd: str, at: datetime, rng: random.Random, **fields: str | None
    ) -> None:
        """`fields` go into every record, unless they are None."""
        self.at = at
        self.model = "claude-sonnet-4-5"
        self.records: list[dict[str, Any]] = []
        self._rng = rng
        self.id = self._uuid()
        self.path = project_folder(root, cwd) / f"{self.id}.jsonl"
        common = {"cwd": cwd, "sessionId": self.id, "version": "2.1.358", "entrypoint": "cli"}
        self._common: dict[str, Any] = {k: v for k, v in (common | fields).items() if v is not None}
        self._subagents: list[Author] = []
        self._saved = 0
        self._context_tokens = self._cached_tokens = 0

    def record(self, kind: str, sent: str = "", **fields: Any) -> Self:
        """Add any record. `sent` is the text that it puts into the context."""
        self.at += timedelta(seconds=self._rng.randint(1, 9))
        stamp = self.at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        parent = self.records[-1].get("uuid") if self.records else None
        head = {"parentUuid": parent, "isSidechain": False, "type": kind} | self._common
        self.records.append(head | {"uuid": self._uuid(), "timestamp": stamp} | fields)
        self._context_tokens += self._tokens_sent(sent) + _TOKENS_PER_BLOCK * bool(sent)
        return self

    def attach(self, kind: str, sent: str, /, **fields: Any) -> Self:
        return self.record("attachment", sent, attachment={"type": kind, **fields})

    def system(self, prompt: str, tools: Mapping[str, str]) -> Self:
        schemas = [{"name": n, "schema": {"name": n, "description": d}} for n, d in tools.items()]
        sent = prompt + json.dumps([tool["schema"] for tool in schemas])
        return self.attach("prompt_snapshot", sent, systemPrompt=[prompt], tools=schemas)

    def instructions(self, texts: Mapping[Any, str]) -> Self:
        files = [
            {"path": str(p), "type": "AutoMem" if "/memory/" in str(p) else "Project", "content": t}
            for p, t in texts.items()
        ]
        return self.attach("instructions", "".join(texts.values()), files=files)

    def skills(self, descriptions: Mapping[str, str]) -> Self:
        listing = "\n".join(f"- {n}: {d}" if d else f"- {n}" for n, d in descriptions.items())
        return self.attach("skill_listing", listing, content=listing, names=list(descriptions))

    def recall(self, path: object, text: str) -> Self:
        memory = {"path": str(path), "content": text}
        return self.attach("relevant_memories", text, memories=[memory])

    def prompt(self, text: str, **fields: Any) -> Self:
        return self.record("user", text, message={"role": "user", "content": text}, **fields)

    def say(self, text: str) -> Self:
        return self._reply({"type": "text", "text": text}, "end_turn")

    def call(self, tool: str, result: str = "ok", /, **arguments: Any) -> Self:
        """`failed` and `detail` describe the result. The other arguments are the tool's."""
        failed, detail = arguments.pop("failed", False), arguments.pop("detail", None)
        call_id = f"toolu_{self._rng.getrandbits(96):024x}"
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        self._reply(use, "tool_use")
        block = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        message = {"role": "user", "content": [block | {"is_error": failed}]}
        return self.record("user", result, message=message, toolUseResult=detail)

    def read(self, path: object, text: str = "text") -> Self:
        lines = text.split("\n")
        shown = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
        file = {"content": text, "startLine": 1, "numLines": len(lines), "totalLines": len(lines)}
        return self.call("Read", shown, detail={"type": "text", "file": file}, file_path=str(path))

    def write(self, path: object, text: str, before: str | None = None) -> Self:
        detail = {"type": "create" if before is None else "update", "originalFile": before}
        return self.call("Write", detail=detail, file_path=str(path), content=text)

    def edit(self, path: object, old: str, new: str, before: str | None = None) -> Self:
        detail = {"originalFile": before}
        return self.call("Edit", detail=detail, file_path=str(path), old_string=old, new_string=new)

    def invoke_skill(self, name: str, body: str = "Follow these steps.") -> Self:
        return self.call("Skill", f"Launching skill: {name}", skill=name).prompt(body, isMeta=True)

    def type_skill(self, name: str, body: str = "Follow these steps.") -> Self:
        tags = f"<command-message>{name}</command-message>\n<command-name>/{name}</command-name>"
        return self.prompt(tags).prompt(body, isMeta=True)

    def compact(self, summary: str = "A summary of the work so far.") -> Self:
        before, after = self._context_tokens, tokens_in(summary)
        sizes = {"trigger": "auto", "preTokens": before, "postTokens": after}
        self._context_tokens = self._cached_tokens = 0
        self.record("system", subtype="compact_boundary", compactMetadata=sizes)
        return self.prompt(summary, isCompactSummary=True)

    def go_cold(self, pause: timedelta) -> Self:
        """A break in which the cache expires."""
        self.at, self._cached_tokens = self.at + pause, 0
        return self

    def side_call(self, purpose: str) -> Self:
        """A request beside the conversation that reads all of it, as a compaction's does."""
        path = self.path.with_suffix("") / "subagents/model-calls/calls.jsonl.record"
        if not (calls := next((one for one in self._subagents if one.path == path), None)):
            self._subagents.append(calls := self._blank_copy())
        calls.path, calls.at = path, self.at
        usage = {"input_tokens": 900, "cache_read_input_tokens": self._cached_tokens}
        came = {"stop_reason": "end_turn", "usage": usage | {"output_tokens": 1500}}
        calls.attach("model_call", "", source=purpose, sent={"model": self.model})
        calls.attach("model_call", "", source=purpose, came=came)
        return self

    def delegate(self, brief: str, agent_type: str = "general-purpose", answer: str = "ok") -> Self:
        """Return the subagent, which has been given its brief."""
        agent, child = f"a{self._rng.getrandbits(64):016x}", self._blank_copy()
        child.path = self.path.with_suffix("") / "subagents" / f"agent-{agent}.jsonl"
        child._common = self._common | {"isSidechain": True, "agentId": agent}
        child._context_tokens = child._cached_tokens = 0
        self._subagents.append(child)
        self.call(
            "Agent", answer, detail={"agentId": agent}, prompt=brief, subagent_type=agent_type
        )
        return child.prompt(brief)

    def save(self) -> Self:
        """Append what is new to the file."""
        if self._saved < len(self.records):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                for record in self.records[self._saved :]:
                    file.write(json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n")
            self._saved = len(self.records)
        for subagent in self._subagents:
            subagent.save()
        return self

    def _tokens_sent(self, text: str) -> int:
        """Real tokens stray from a text's length. A listing that gains an entry keeps its rate."""
        return round(tokens_in(text) * random.Random(text[:40]).lognormvariate(0, _UNEVENNESS))

    def _blank_copy(self) -> Self:
        child = copy.copy(self)
        child.records, child._subagents, child._saved = [], [], 0
        return child

    def _reply(self, block: dict[str, Any], stop_reason: str) -> Self:
        usage = {
            "input_tokens": 3,
            "cache_creation_input_tokens": self._context_tokens - self._cached_tokens,
            "cache_read_input_tokens": self._cached_tokens,
            "output_tokens": tokens_in(block.get("text") or json.dumps(block["input"])),
        }
        self._cached_tokens = self._context_tokens
        self._context_tokens += usage["output_tokens"]
        number = self._rng.getrandbits(96)
        message = {"id": f"msg_{number:024x}", "role": "assistant", "model": self.model}
        body = {"content": [block], "stop_reason": stop_reason, "usage": usage}
        return self.record("assistant", message=message | body, requestId=f"req_{number:024x}")

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self._rng.getrandbits(128), version=4))


class ThinkingAuthor(Author):
    """A model that thinks, with a cache that is kept for an hour. Code costs more than prose."""

    _thinking_tokens = 0
    _miss: str | None = None

    def think(self, tokens: int) -> Self:
        """Before the next reply. Only the count is recorded."""
        self._thinking_tokens = tokens
        self.at += timedelta(seconds=tokens / _TOKENS_PER_SECOND)
        return self

    def title(self, text: str) -> Self:
        self.records.append({"type": "ai-title", "aiTitle": text, "sessionId": self.id})
        return self

    def user_instructions(self, path: Path, text: str) -> Self:
        file = {"path": str(path), "type": "User", "content": text}
        return self.attach("instructions", text, files=[file])

    def hook(self, event: str, text: str) -> Self:
        return self.attach("hook_additional_context", text, content=[text], hookEvent=event)

    def switch_model(self, model: str) -> Self:
        self.model, self._cached_tokens = model, 0
        return self

    def change(self, part: Literal["tools", "system"]) -> Self:
        """The next request misses the cache, and the API says why."""
        self._miss, self._cached_tokens = f"{part}_changed", 0
        return self

    def _tokens_sent(self, text: str) -> int:
        rate = random.Random(text[:40]).lognormvariate(0, _UNEVENNESS)
        return round(guess_of(text, 0).tokens * scale_of(self.model) * rate) if text else 0

    def _reply(self, block: dict[str, Any], stop_reason: str) -> Self:
        message = super()._reply(block, stop_reason).records[-1]["message"]
        # Without paths, so that a history has the same tokens wherever it is written.
        given = (value for name, value in block.get("input", {}).items() if name != "file_path")
        usage, text = message["usage"], block.get("text") or " ".join(given)
        output = self._tokens_sent(text) + _TOKENS_PER_BLOCK + self._thinking_tokens
        self._context_tokens += output - usage["output_tokens"]
        usage["output_tokens"] = output
        usage["cache_creation"] = {
            "ephemeral_1h_input_tokens": usage["cache_creation_input_tokens"]
        }
        if self._thinking_tokens:
            usage["output_tokens_details"] = {"thinking_tokens": self._thinking_tokens}
            message["content"].insert(0, {"type": "thinking", "thinking": "", "signature": ""})
        if self._miss:
            message["diagnostics"] = {"cache_miss_reason": {"type": self._miss}}
        self._thinking_tokens, self._miss = 0, None
        return self


def tokens_in(text: str) -> int:
    return round(len(text) / _CHARS_PER_TOKEN)


def install_plugin(root: Path, key: str, entry: Mapping[str, Any] | None = None) -> Path:
    """Record and enable `NAME@MARKETPLACE`, and return its folder, which holds only a manifest."""
    name, _, market = key.partition("@")
    source, folder = root / "plugins/marketplaces" / market, root / "plugins/cache" / market / name
    for path, keys, value in (
        (folder / MANIFEST, ("name",), name),
        (root / "settings.json", ("enabledPlugins", key), True),
        (root / "plugins/installed_plugins.json", ("plugins", key), [{"installPath": str(folder)}]),
        (root / "plugins/known_marketplaces.json", (market, "installLocation"), str(source)),
        (source / ".claude-plugin/marketplace.json", ("plugins",), {"name": name, **(entry or {})}),
    ):
        switch = Switch(keys, value, is_member=path.name == "marketplace.json")
        _write(path, json.dumps(with_switches(peek(path), [switch])[0]))
    return folder


def define_skill(folder: Path, name: str, more: str = "", body: str = "Follow the steps.") -> Path:
    """In a config folder, a project's `.claude` or a plugin. `more` is lines of frontmatter."""
    return _write(folder / "skills" / name / "SKILL.md", f"---\nname: {name}\n{more}---\n{body}\n")


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path
