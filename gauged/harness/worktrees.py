"""The worktrees that Claude Code makes inside a repository."""

import re

_MANAGED = re.compile(r"/\.claude/worktrees/[^/]+(?=/)")


def in_repository(path: str) -> str:
    """The repository's own copy of a file that lies in one of them."""
    return _MANAGED.sub("", path)
