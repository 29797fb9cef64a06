"""The folders and settings that a new session would have, and how it reads a file."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from gauged.core.steps import Item, Kind
from gauged.core.text import clean, decode
from gauged.harnesses.claude_code import candidates
from gauged.harnesses.claude_code.settings import layers
from gauged.harnesses.startup import Omission, Sent, Startup
from gauged.parsing.config_files import Settings, object_in
from gauged.system.files import Files
from gauged.system.projects import checkout_of, project_of

# The block ends at the first three dashes, even inside a line.
_FRONTMATTER = re.compile(r"---\s*\n(.*?)---\s*", re.DOTALL)
_VALUE_TO_QUOTE = re.compile(
    r"""^([A-Za-z_-]+): +(?!".*"$|'.*'$)(.*(?:[][{}*&#!|>%@`]|: ).*)$""", re.MULTILINE
)
UNREADABLE = "it cannot be read, or is over 4 MiB"


class Setup:
    def __init__(self, root: str, cwd: str, files: Files, *, is_shared: bool) -> None:
        self.root, self.cwd, self.files, self.is_shared = root, cwd, files, is_shared
        self.found = Startup()
        self.home, self.project = os.path.expanduser("~"), project_of(cwd)
        checkout = checkout_of(cwd)
        has_main = checkout != self.project and os.path.isdir(f"{self.project}/.git")
        self.worktree = checkout if has_main and not is_shared else None
        self.layers = list(self._layers())
        self.settings = [layer.settings for layer in self.layers]
        self.env = ({} if is_shared else dict(os.environ)) | self.merged("env")
        is_off = is_true(self.env.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY"))
        self.has_memory = not is_off and self.setting("autoMemoryEnabled") is not False

    def setting(self, key: str) -> Any:
        layer = layers.deciding(self.layers, key)
        return layer and layer.settings[key]

    def merged(self, key: str) -> dict[str, Any]:
        return candidates.merged(self.settings, key)

    def json(self, path: str) -> Settings:
        return object_in(decode(self.files.read(path) or b"")) if self.files.is_file(path) else {}

    def text(self, path: str) -> str | None:
        """Every file is taken for UTF-8, and keeps its line ends."""
        data = self.files.read(path)
        if data and json.detect_encoding(data) not in ("utf-8", "utf-8-sig"):
            self.found.garbled = [*dict.fromkeys([*self.found.garbled, clean(path)])]
        return None if data is None else data.decode("utf-8-sig", "replace")

    def send(self, item: Item, framing: str) -> None:
        self.found.sent.append(Sent(item, clean(framing)))

    def leave_out(self, kind: str, name: str, path: str | None, reason: str) -> None:
        self.found.left_out.append(omission(kind, name, path, reason))

    def _layers(self) -> Iterator[layers.Layer]:
        for layer in layers.of_session(self.root, self.cwd):
            settings = self.json(layer.path)
            if key := layers.invalid_key(settings):
                name = os.path.basename(layer.path)
                self.leave_out("settings", name, layer.path, f"its {key} is not valid")
            else:
                yield layer._replace(settings=settings)


def omission(kind: str, name: str, path: str | None, reason: str) -> Omission:
    return Omission(kind, clean(name), path and clean(path), reason)


def prose(chars: int) -> str:
    """Stands in for one of Claude Code's own sentences, of which only the size matters."""
    return ("plain words " * chars)[:chars]


def preamble(name: str, chars: int) -> Sent:
    text = f"<system-reminder>\n{prose(chars)}\n</system-reminder>"
    return Sent(Item(Kind.FRAMING, name, ""), text)


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1")


def split(text: str) -> tuple[dict[str, Any], str]:
    """The frontmatter's fields and the body. Bad YAML is tried again with its values quoted."""
    if not (found := _FRONTMATTER.match(text)):
        return {}, text
    block = found[1].replace("\r\n", "\n")
    return _yaml(block) or _yaml(_VALUE_TO_QUOTE.sub(_quoted, block)), text[found.end() :]


def _quoted(line: re.Match[str]) -> str:
    return f"{line[1]}: {json.dumps(line[2])}"


def _yaml(block: str) -> dict[str, Any]:
    import yaml

    try:
        loaded = yaml.load(block, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return {}
    return loaded if isinstance(loaded, dict) else {}


def string(fields: dict[str, Any], key: str) -> str:
    return clean(value) if isinstance(value := fields.get(key), str) else ""


def strings(fields: dict[str, Any], key: str) -> list[str]:
    """A field that is one text or a list of them."""
    values = value if isinstance(value := fields.get(key), list) else [value]
    return [clean(one) for one in values if isinstance(one, str) and one]


def awaited_paths(fields: dict[str, Any]) -> str:
    """The patterns that a rule or a skill waits for. Empty if they match everything."""
    patterns = strings(fields, "paths")
    return "" if all(p.removesuffix("/**") in ("", "**") for p in patterns) else ", ".join(patterns)
