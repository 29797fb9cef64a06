"""The optional part of a harness that installs gauged's hooks, and says why they do not run."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.harnesses.edits import Edit
from gauged.harnesses.protocol import Harness

BLOCKED, SILENT = "hooks_blocked", "hooks_silent"
"""The kinds of finding: a setting stops the hooks, or they sent nothing for another reason."""
NO_EVENTS = "Sessions ran without hook events"
TAIL_BYTES = 1 << 20


class Work(NamedTuple):
    """A turn or a tool call. Its time is 0 if there was none, or its record does not say."""

    at_ms: int = 0
    cwd: str | None = None
    call_id: str | None = None


class StatusLineSetting(Protocol):
    """gauged's status line in one config folder. `script` prints it."""

    def others(self) -> str | None:
        """The settings file that gives the user another status line, if one does."""

    def adding(self, script: Path) -> Edit: ...

    def removing(self, script: Path) -> Edit:
        """It removes gauged's own whichever script that names, and leaves any other."""


class Hooks(Protocol):
    """gauged's hooks in one config folder. `script` is the path of gauged's hook script."""

    events: tuple[str, ...]
    file_name: str
    """Of the settings file that the hooks go into."""
    doctor_command: str
    """The harness's own command for checking its settings."""
    harness: Harness
    root: Path
    file: Path

    def __init__(self, harness: Harness, root: Path) -> None:
        self.harness, self.root, self.file = harness, root, root / self.file_name

    def adding(self, script: Path) -> Edit: ...

    def removing(self, script: Path) -> Edit:
        """It removes gauged's hooks whichever script they name."""

    def status_line(self) -> StatusLineSetting | None:
        """None if the harness has no status line."""
        return None

    def missing(self, script: Path | None = None) -> list[str]:
        """The events without gauged's hook, or this script's. Raises if the file is unreadable."""

    def scripts(self) -> set[str]:
        """The scripts that gauged's hooks name now. Each lies in a data folder."""

    def blockers(self) -> Iterator[Finding]:
        """What is sure to stop the hooks in every project, such as a policy or a lack of trust."""

    def why_silent(self, cwd: str | None) -> Finding | None:
        """The setting that explains why a session in `cwd` sent no events."""

    def blocked_since_ms(self, cwd: str | None) -> int:
        """When a file that stops the hooks in `cwd` was last written. 0 if there is none."""

    def activity(self, chunks: Iterable[bytes], tail: bytes) -> tuple[Work, Work, Work]:
        """A transcript's first turn, last turn, and last call that is sure to have raised a hook.

        `chunks` are its bytes, read only as far as needed, and `tail` its last `TAIL_BYTES`.
        """

    def are_installed(self) -> bool:
        try:
            return not self.missing()
        except GaugedError:
            return False


def hooks_of(roots: Mapping[Path, Harness]) -> list[Hooks]:
    """Without the config folders whose harness has no hooks."""
    return [hooks(harness, root) for root, harness in roots.items() if (hooks := harness.hooks())]
