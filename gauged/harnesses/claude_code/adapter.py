"""Claude Code, as the registry offers it."""

from pathlib import Path
from typing import TYPE_CHECKING

from gauged.harnesses.claude_code import layout
from gauged.harnesses.protocol import Harness

if TYPE_CHECKING:
    from gauged.harnesses.hooks import Hooks
    from gauged.harnesses.switches import Switches


class ClaudeCode(Harness):
    name = "claude_code"
    title = "Claude Code"

    def current_root(self) -> Path:
        return layout.current_root()

    def tree_of(self, root: Path) -> str:
        return layout.tree_of(root)

    def hooks(self) -> "Hooks":
        from gauged.harnesses.claude_code.settings.hooks import ClaudeHooks

        return ClaudeHooks()

    def switches(self) -> "Switches":
        from gauged.harnesses.claude_code.settings.switching import ClaudeSwitches

        return ClaudeSwitches()


HARNESS = ClaudeCode()
