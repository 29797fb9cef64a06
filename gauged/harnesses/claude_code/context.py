"""What the earlier records of one context say about its next one."""

from gauged.core.steps import MAIN, Setting, TypedSkill
from gauged.harnesses.claude_code import history, hosts, prefixes
from gauged.harnesses.claude_code.records import Record
from gauged.harnesses.records import time_ms

Rank = tuple[str, str, int]
"""A file's turn in a whole reading: when it went on from another, its agent, and its number."""


class Context:
    def __init__(self) -> None:
        self.at_ms: int | None = None
        self.setting = Setting()
        self.recorded: tuple[str | None, ...] = ()
        self.unsure: TypedSkill | None = None
        """A typed command, which is a skill if a body follows."""
        self.awaiting_body: list[str] = []
        self.invoked: list[str] = []
        self.has_replied = self.has_begun = False
        self.counts = 0, 0
        """How many prompts and how many results it has had."""
        self.rank: Rank = "", MAIN, -1
        self.branches, self.prefixes = history.Branches(), prefixes.Prefixes()

    def advance(self, record: Record) -> int | None:
        """A record that lacks a time or a folder has those of the record before it."""
        recorded = (record.cwd, record.version, record.entrypoint)
        if recorded != self.recorded:
            self.setting, self.recorded = setting_of(self.setting, record), recorded
            self.has_begun = True
        self.at_ms = time_ms(record.timestamp) or self.at_ms
        return self.at_ms


def setting_of(before: Setting, record: Record) -> Setting:
    mode = hosts.mode_of(record.entrypoint) if record.entrypoint else before.mode
    return Setting(record.cwd or before.cwd, record.version or before.version, mode)
