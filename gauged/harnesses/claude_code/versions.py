"""What each version of Claude Code records and loads, as measured against its API requests."""

import functools
import re
from typing import NamedTuple

from gauged.core.steps import Kind

Version = tuple[int, ...]

# From these versions on, a transcript without such a record means that nothing was sent.
_RECORDED_SINCE: dict[Kind, Version] = {
    Kind.INSTRUCTION: (2, 1, 295),
    Kind.RULE: (2, 1, 168),
    Kind.SKILL: (2, 1, 168),
    Kind.AGENT: (2, 1, 242),
    Kind.MCP_INSTRUCTIONS: (2, 1, 168),
    Kind.HOOK: (2, 1, 168),
}


class Rules(NamedTuple):
    """How a measured version loads what it does not record."""

    version: Version
    has_rules_and_skills: bool
    is_modern: bool
    """It reads real YAML, strips comments, has a memory index and lists a skill on one line."""
    has_skill_overrides: bool
    has_agents_md: bool
    lists_a_name_once: bool = True
    has_managed_text: bool = False
    """It sends the managed setting `claudeMd`."""


_MEASURED = (
    Rules((1, 0, 110), False, False, False, False),
    Rules((2, 0, 65), True, False, False, False, lists_a_name_once=False),
    Rules((2, 1, 87), True, True, False, False, lists_a_name_once=False),
    Rules((2, 1, 168), True, True, True, False, has_managed_text=True),
    Rules((2, 1, 242), True, True, True, False, has_managed_text=True),
    Rules((2, 1, 295), True, True, True, True, has_managed_text=True),
)


@functools.cache
def parse(version: str | None) -> Version | None:
    found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version or "")
    return tuple(map(int, found.groups())) if found else None


def records(version: str | None, kind: Kind) -> bool:
    parsed = parse(version)
    return parsed is not None and kind in _RECORDED_SINCE and parsed >= _RECORDED_SINCE[kind]


def possible_rules(version: str | None) -> tuple[Rules, ...]:
    """The rules of the measured versions on either side. Only what they agree on is known."""
    parsed = parse(version)
    if parsed is None:
        return _MEASURED
    before = [rules for rules in _MEASURED if rules.version <= parsed][-1:]
    after = [rules for rules in _MEASURED if rules.version >= parsed][:1]
    return tuple(dict.fromkeys([*before, *after]))


def has_skill_overrides(version: str | None) -> bool:
    return all(rules.has_skill_overrides for rules in possible_rules(version))


def reads_repository_settings(version: str | None) -> bool:
    """From a subfolder or a worktree. Measured on either side: 2.1.168 and 2.1.242."""
    return (parse(version) or ()) >= (2, 1, 211)
