"""Writes rollouts by hand, for what the real Codex cannot be made to do quickly."""

import itertools
import json
from datetime import UTC, datetime, timedelta

from tests.world import put

_serial = itertools.count(1)


def new_id(at):
    stamp = f"{int(at.timestamp() * 1000):012x}"
    return f"{stamp[:8]}-{stamp[8:]}-7000-8000-{next(_serial):012x}"


class Rollout:
    """In the form of Codex 0.142: usage is only in running counts."""

    def __init__(self, world, cwd=None, *, days_ago=1.0, boot=(), **meta):
        self.at = datetime.now(UTC) - timedelta(days=days_ago)
        self.id, self.cwd = new_id(self.at), str(cwd or world.project)
        name = f"rollout-{self.at:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"
        self.path = world.user / f".codex/sessions/{self.at:%Y/%m/%d}" / name
        self.lines, self.size, self._total = [], 9000, {}
        about = {
            "id": self.id,
            "cwd": self.cwd,
            "originator": "codex-tui",
            "cli_version": "0.142.2",
        }
        self.add("session_meta", **about, base_instructions={"text": "Be brief. " * 90}, **meta)
        self._boot = ["<permissions instructions>All.</permissions instructions>", *boot]

    def add(self, record, **payload):
        self.at += timedelta(seconds=1)
        line = {"timestamp": self.at.isoformat(), "type": record, "payload": payload}
        self.lines.append(json.dumps(line) + "\n")
        put(self.path, "".join(self.lines))
        return self

    def message(self, role, *texts):
        parts = [{"type": "input_text", "text": text} for text in texts]
        self.size += sum(map(len, texts)) // 5
        return self.add("response_item", type="message", role=role, content=parts)

    def ask(self, text, model="gpt-5.4"):
        self.add("event_msg", type="task_started", turn_id=new_id(self.at))
        if boot := self._boot:
            self.message("developer", *boot)._boot = []
        return self.add("turn_context", cwd=self.cwd, model=model).message("user", text)

    def bill(self, cached=None):
        last = {"input_tokens": self.size, "output_tokens": 20}
        last["cached_input_tokens"] = self.size - 100 if cached is None else cached
        self._total = {name: self._total.get(name, 0) + count for name, count in last.items()}
        self.size += 20
        info = {"total_token_usage": self._total, "last_token_usage": last}
        return self.add("event_msg", type="token_count", info=info)

    def say(self, text, **usage):
        content = [{"type": "output_text", "text": text}]
        self.add("response_item", type="message", role="assistant", content=content).bill(**usage)
        return self.add("event_msg", type="task_complete")

    def run(self, command, output, code=0):
        call = {"call_id": f"call_{next(_serial)}"}
        given = json.dumps({"cmd": command})
        self.add(
            "response_item", type="function_call", name="exec_command", arguments=given, **call
        )
        shown = f"Chunk ID: 1\nProcess exited with code {code}\nOutput:\n{output}"
        self.add("response_item", type="function_call_output", output=shown, **call).bill()
        self.size += len(shown) // 5
        return self


def listing(*names, folder="/home/u/.agents/skills"):
    lines = (f"- {n}: {f'About {n}. ' * 60}(file: {folder}/{n}/SKILL.md)\n" for n in names)
    return f"<skills_instructions>\n### Available skills\n{''.join(lines)}</skills_instructions>"


def instructions(folder, text):
    return f"# AGENTS.md instructions for {folder}\n\n<INSTRUCTIONS>\n{text}\n</INSTRUCTIONS>"
