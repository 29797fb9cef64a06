"""What gauged asks of a coding agent's program."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gauged.harnesses.hooks import Hooks
    from gauged.harnesses.switches import Switches


class Harness:
    name: str
    """As it is stored, so it never changes."""
    title: str
    """As people call it."""

    def current_root(self) -> Path:
        """The config folder that the program would use in this environment."""
        raise NotImplementedError

    def tree_of(self, root: Path) -> str:
        """The folder that holds a config folder's transcripts."""
        raise NotImplementedError

    def hooks(self) -> "Hooks | None":
        return None

    def switches(self) -> "Switches | None":
        return None
