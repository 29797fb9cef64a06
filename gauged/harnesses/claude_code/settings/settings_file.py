"""Claude Code's settings.json: reading it strictly, and writing it back in its own style."""

import codecs
import json
import re
from typing import Any

from gauged.harnesses.claude_code.payloads import EVENTS
from gauged.harnesses.edits import SettingsFile
from gauged.parsing.config_files import Settings

# A missing script must not fail a hook or the status line. A shell's exit 2 even blocks the tool.
NEVER_FAILS = "2>/dev/null || true"


class SettingsJson(SettingsFile):
    def parse(self) -> Settings:
        try:
            settings = json.loads(
                self.text if self.text.strip() else "{}",
                object_pairs_hook=self._unique,
                parse_constant=self._finite,
                parse_float=self._finite,
            )
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise self.refusal(f"is not valid JSON ({where}: {error.msg}{_hint(error)})") from error
        except (RecursionError, ValueError) as error:
            raise self.refusal("is nested too deeply, or holds too long a number") from error
        if not isinstance(settings, dict):
            raise self.refusal("does not hold a JSON object")
        hooks = settings.get("hooks", {})
        if not isinstance(hooks, dict):
            raise self.refusal('has a "hooks" that is not an object')
        if odd := [event for event in EVENTS if not isinstance(hooks.get(event, []), list)]:
            raise self.refusal(f'has a "hooks.{odd[0]}" that is not a list')
        return settings

    def encode(self, settings: Settings) -> bytes:
        indent = re.search(r'\n([ \t]+)"', self.text)
        escapes = self.text.isascii() and "\\u" in self.text
        text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=escapes)
        text += "\n" if self.text.endswith("\n") or not self.text else ""
        line_end = "\r\n" if "\r\n" in self.text else "\n"
        data = text.replace("\n", line_end).encode("utf-8", "backslashreplace")
        return codecs.BOM_UTF8 + data if (self.data or b"").startswith(codecs.BOM_UTF8) else data

    def _unique(self, pairs: list[tuple[str, Any]]) -> Settings:
        names = [name for name, _ in pairs]
        if twice := [name for name in set(names) if names.count(name) > 1]:
            raise self.refusal(f"has the key {twice[0]!r} twice in one object")
        return dict(pairs)

    def _finite(self, text: str) -> float:
        if abs(value := float(text)) < float("inf"):
            return value
        raise self.refusal(f"holds {text}, which is not a JSON number")


def _hint(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "; JSON has no comments"
    is_trailing = before.endswith(",") and rest.startswith(("}", "]"))
    return "; remove the last comma before it" if is_trailing else ""
