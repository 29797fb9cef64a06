"""What each version of Claude Code records and loads, as measured against its API requests."""

import functools
import re

from gauged.core.steps import Kind

Version = tuple[int, ...]

# From these versions on, a transcript without such a record means that nothing was sent.
_RECORDED = dict.fromkeys((Kind.RULE, Kind.SKILL, Kind.MCP_INSTRUCTIONS, Kind.HOOK), (2, 1, 168))
_RECORDED |= {Kind.AGENT: (2, 1, 242), Kind.INSTRUCTION: (2, 1, 295)}
_MEASURED = ((1, 0, 110), (2, 0, 65), (2, 1, 87), (2, 1, 168), (2, 1, 242), (2, 1, 295))


class Rules:
    """How a measured version loads what it does not record."""

    def __init__(self, version: Version) -> None:
        self.has_rules_and_skills = version >= (2, 0, 65)
        self.lists_a_name_once = version not in ((2, 0, 65), (2, 1, 87))
        self.is_modern = version >= (2, 1, 87)
        """It reads real YAML, strips comments, has a memory index and lists a skill on one line."""
        self.has_skill_overrides = version >= (2, 1, 168)
        self.has_managed_text = version >= (2, 1, 168)
        """It sends the managed setting `claudeMd`."""
        self.has_agents_md = version >= (2, 1, 295)


@functools.cache
def parse(version: str | None) -> Version | None:
    found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version or "")
    return tuple(map(int, found.groups())) if found else None


def records(version: str | None, kind: Kind) -> bool:
    parsed = parse(version)
    return parsed is not None and kind in _RECORDED and parsed >= _RECORDED[kind]


@functools.cache
def possible_rules(version: str | None) -> tuple[Rules, ...]:
    """The rules of the measured versions on either side. Only what they agree on is known."""
    if (parsed := parse(version)) is None:
        return tuple(map(Rules, _MEASURED))
    before = [measured for measured in _MEASURED if measured <= parsed][-1:]
    after = [measured for measured in _MEASURED if measured >= parsed][:1]
    return tuple(map(Rules, sorted({*before, *after})))


def has_skill_overrides(version: str | None) -> bool:
    return all(rules.has_skill_overrides for rules in possible_rules(version))


def reads_repository_settings(version: str | None) -> bool:
    """From a subfolder or a worktree. Measured on either side: 2.1.168 and 2.1.242."""
    return (parse(version) or ()) >= (2, 1, 211)
