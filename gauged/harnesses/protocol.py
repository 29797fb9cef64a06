"""What gauged asks of a coding agent's program, which it calls a harness.

A *root* is a config folder. A *tree* is a folder in it whose files are archived. A subclass of
`Harness` needs its names and the three abstract methods; everything else has a default.
"""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gauged.core.steps import MAIN
from gauged.harnesses.boots import BootRules
from gauged.harnesses.memory import MemoryRules
from gauged.harnesses.payloads import Payloads
from gauged.harnesses.reader import Reader
from gauged.parsing import json_lines

if TYPE_CHECKING:
    from gauged.harnesses.hooks import Hooks
    from gauged.harnesses.switches import Switches


class Role(Enum):
    """What a file in a tree is."""

    TRANSCRIPT = auto()
    METADATA = auto()
    """Facts about a transcript, which the session's reader is given first."""
    SIDE_FILE = auto()
    """Part of a session, such as a long tool result, that is archived but not parsed."""
    MEMORY = auto()
    SESSION_LIST = auto()
    """Holds text of several sessions, such as their titles."""
    CLAIMED = auto()
    """Part of each session whose transcript names it, such as a plan."""
    OTHER = auto()
    IGNORED = auto()
    """Not archived."""


OF_A_SESSION = (Role.TRANSCRIPT, Role.METADATA, Role.SIDE_FILE)


class FileInfo(NamedTuple):
    role: Role
    session: str | None = None
    agent: str | None = MAIN
    """With `session`: None where only the file's records say, which `Harness.identify` reads."""


class Base(NamedTuple):
    """A fork that copies nothing names the session whose transcript it goes on from."""

    session: str
    records: int
    """Where it branches off, in the harness's own count."""
    size: int
    """The same in bytes, which only tells whether enough of the transcript is archived."""


def as_root(folder: str | Path) -> Path:
    """One spelling per config folder, so that none is archived twice."""
    return Path(os.path.realpath(os.path.expanduser(folder)))


class Harness(ABC):
    """It holds no state. `chunks` are a file's bytes as stored, compressed if the file is."""

    name: str
    """As it is stored, so it never changes."""
    title: str
    """As people call it."""
    tree_names: tuple[str, ...]
    """The trees of a root. New transcripts appear in the first."""
    root_variable: str | None = None
    """The environment variable that chooses another config folder."""
    what_is_archived = "transcript"
    """As in "gauged keeps a copy of every transcript"."""
    account_file: str | None = None
    """It holds the credentials, so gauged never opens it to look for text."""
    days_kept: int | None = None
    """After so many, it deletes a transcript by default."""
    instruction_files = "instructions"
    """As people call them."""
    instruction_part = "instructions"
    """The same with all that loads like them, as a part of the boot."""
    has_read_tool = True
    """Otherwise a shell command that prints a file is its way to read one."""
    checkpoint_tree: str | None = None
    """The one of them that holds copies of the user's own files. It is archived only if asked."""
    resume_command: str | None = None
    """What a user types, before a session's id, to go on with it."""

    memory = MemoryRules()
    boots = BootRules()
    payloads = Payloads()

    def hooks(self) -> "type[Hooks] | None":
        return None

    def switches(self) -> "Switches | None":
        return None

    # Roots and trees

    @abstractmethod
    def current_root(self) -> Path:
        """The config folder that the program would use in this environment, through `as_root`."""

    def is_root(self, folder: Path) -> bool:
        """Does this folder hold history of the harness?"""
        return os.path.isdir(self.tree_of(folder))

    def trees_of(self, root: Path) -> list[str]:
        return [str(root / name) for name in self.tree_names]

    def tree_of(self, root: Path) -> str:
        return self.trees_of(root)[0]

    def root_of(self, tree: str) -> Path | None:
        """None if the folder is not named like one of this harness's trees."""
        names = (name for name in self.tree_names if tree.endswith(f"/{name}"))
        return next((Path(tree.removesuffix(name)) for name in names), None)

    def own_roots(self, known: list[Path]) -> list[Path]:
        """Further roots that a program made for this user. gauged archives them unasked."""
        return []

    def other_roots(self, known: list[Path]) -> list[Path]:
        """Further roots that a person made, and may keep apart on purpose. gauged names them."""
        return []

    def windows_roots(self, known: list[Path]) -> list[Path]:
        """From WSL, the roots on the Windows side. gauged names them."""
        return []

    def place_of(self, root: Path) -> Path:
        """How to name a root to a person. The roots that an app makes per task share one name."""
        return root

    def is_task(self, root: Path) -> bool:
        """Did an app make this root for one task? No settings apply there, and no hook runs."""
        return self.place_of(root) != root

    def folders_opened_in(self, root: Path) -> list[str]:
        """The user's folders that a task worked on, if its records name only a sandbox."""
        return []

    # Files

    @abstractmethod
    def classify(self, tree: str, path: str) -> FileInfo:
        """By its path alone. A session can have many files, and a moved file keeps its session."""

    def identify(self, file: FileInfo, chunks: Iterable[bytes]) -> FileInfo:
        """Fill in, from the file's records, the session or agent that `classify` left open."""
        return file

    def transcript_id(self, path: str) -> str | None:
        """If a transcript can move or be compressed: what all its paths share.

        A context's transcripts are read in this order, and otherwise by their times.
        """
        return None

    def unpacked_path(self, path: str) -> str:
        """For a file that the harness compressed with zstd, the path that it had before.

        Such a file is archived unpacked, so that it can be searched and scrubbed.
        """
        return path

    def command_to_resume(self, session: str, tree: str) -> str | None:
        """For a session whose transcript lies in this tree of this machine."""
        return self.resume_command and f"{self.resume_command} {shlex.quote(session)}"

    def project_of(self, cwd: str) -> str | None:
        """For a worktree that the harness made and has removed: the project that it was of."""
        return None

    def base_of(self, chunks: Iterable[bytes]) -> Base | None:
        """Of a session's first transcript. Its reader is given the base's transcripts first."""
        return None

    def sessions_listed_in(self, chunks: Iterable[bytes]) -> list[str]:
        """The sessions that a `SESSION_LIST` holds text of."""
        return []

    def transcripts_of(self, tree: str, path: str) -> Iterator[str]:
        """Where on disk the transcripts of this file's session lie, the main one first."""
        if self.classify(tree, path).role is Role.TRANSCRIPT:
            yield path

    def claims_in(self, chunks: Iterable[bytes]) -> set[str]:
        """The names by which a transcript claims files whose role is `CLAIMED`."""
        return set()

    def claim_for(self, path: str) -> str | None:
        """The name that such a file is claimed by."""
        return None

    def lies_apart(self, tree: str) -> bool:
        """Does this tree hold no transcripts, so that only theirs say where a file is from?"""
        return False

    def project_folder(self, tree: str, path: str) -> str | None:
        """The folder above a file that holds one project's files, if the tree has such folders."""
        return None

    def project_folder_name(self, project: str, *, is_pattern: bool = False) -> str | None:
        """The name of that folder, or for a pattern of paths a pattern of names."""
        return None

    def home_in_folder_name(self, name: str) -> str | None:
        """The start of such a name that stands for a home folder in one of the usual places."""
        return None

    def leftovers(
        self, root: Path, sessions: Collection[str], cwds: Collection[str], archived: list[str]
    ) -> Iterable[str]:
        """What holds text of these sessions on disk, besides their `archived` files in the root."""
        return ()

    def places_with_text(self, root: Path, projects: Collection[str]) -> list[str]:
        """What can hold what was said, in a root and in projects. None holds credentials."""
        return self.trees_of(root)

    # Records

    @abstractmethod
    def reader(self, session: str) -> Reader:
        """A new reader for one session."""

    def lines(self, chunks: Iterable[bytes]) -> Iterator[bytes | None]:
        """A transcript's lines, as a step's place counts them. None for one that is too long."""
        return (line for line, _ in json_lines.split_lines(chunks))

    def is_plain(self, data: bytes) -> bool:
        """Do these bytes begin a record in a file that can be read on from any line break?"""
        return data.startswith(b'{"')

    def working_folders(self, chunks: Iterable[bytes]) -> Iterator[str]:
        """The folders that a transcript's records ran in, in order and with repeats."""
        steps = self.reader("").steps(0, MAIN, chunks)
        return (step.setting.cwd for step in steps if step.setting.cwd)

    def signed_texts_in(self, line: bytes) -> list[bytes]:
        """The parts of a record that the API refuses if they were changed."""
        return []

    def has_conversation(self, chunks: Iterable[bytes]) -> bool:
        """False for a transcript that was rewritten to a stub."""
        return any(self.reader("").steps(0, MAIN, chunks))
