"""The files that define skills, commands and agents, and what in them gauged does not know."""

import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gauged.core.steps import Kind
from gauged.parsing import frontmatter
from gauged.parsing.config_files import children, files_under, text_at

# These describe a skill or an agent, or apply only while it runs. `hooks` is left out on purpose.
_KNOWN_KEYS = frozenset(
    """agent allowed-tools argument-hint arguments author background category color compatibility
    context description disable-model-invocation disallowed-tools disallowedTools effort
    hide-from-slash-command-tool homepage initialPrompt isolation keywords license maxTurns
    mcpServers memory metadata model name paths permissionMode shell skills tags title tools
    user-invocable version when_to_use""".split()  # noqa: SIM905
)


class Definition(NamedTuple):
    kind: str
    name: str
    path: Path
    block: str
    """Its frontmatter, as written."""
    is_broken: bool

    @property
    def extent(self) -> Path:
        """All that belongs to it: a skill's folder, or the one file."""
        return self.path.parent if self.path.name == "SKILL.md" else self.path

    @property
    def unknown_keys(self) -> list[str]:
        return sorted((_keys(self.block) or set()) - _KNOWN_KEYS)

    @property
    def can_be_typed(self) -> bool:
        value = frontmatter.fields(self.block).get("user-invocable", "true")
        return str(value).lower() == "true"


def definitions_in(folder: Path) -> Iterator[Definition]:
    """The skills, commands and agents of a config folder, a project's `.claude` or a plugin."""
    for skill in children(folder / "skills"):
        if os.path.isfile(skill / "SKILL.md"):
            yield definition_at(skill / "SKILL.md", Kind.SKILL, skill.name)
    for kind, base in ((Kind.SKILL, folder / "commands"), (Kind.AGENT, folder / "agents")):
        for path in files_under(base, (".md",)):
            place = path.parent if path.name == "SKILL.md" else path.with_suffix("")
            yield definition_at(path, kind, ":".join(place.relative_to(base).parts))


def definition_at(path: Path, kind: str, name: str) -> Definition:
    """An agent is listed by the name in its frontmatter, and a skill by where it lies."""
    text = text_at(path)
    block, body = frontmatter.split(text)
    is_unclosed = body == text and text.lstrip().startswith("---")
    if kind == Kind.AGENT:
        name = frontmatter.text_of(frontmatter.fields(block), "name") or name
    return Definition(kind, name, path, block, is_unclosed or _keys(block) is None)


@functools.lru_cache(maxsize=4096)
def _keys(block: str) -> set[str] | None:
    """Frontmatter's keys, or None. Claude Code forgives a stray colon in a one-line value."""
    lines = [line for line in block.split("\n") if line.strip() and not line.startswith("#")]
    keys = [line.partition(": ")[0] for line in lines]
    if all(key.replace("-", "_").isidentifier() and key not in lines for key in keys):
        return set(keys)
    import yaml

    try:
        loaded = yaml.load(block, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return None
    return set(loaded) if isinstance(loaded, dict) else None
