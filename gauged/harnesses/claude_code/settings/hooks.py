"""Claude Code's hooks."""

from gauged.harnesses.hooks import Hooks


class ClaudeHooks(Hooks):
    pass
