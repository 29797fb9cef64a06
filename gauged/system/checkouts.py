"""A repository's files as another checkout would have them. Nothing is checked out or written."""

import functools
import os
from collections import defaultdict
from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.system import git
from gauged.system.files import MAX_FILE_BYTES, Files

_LINK, _FOLDER, _SUBMODULE = "120000", "040000", "160000"
_MAX_LINKS = 40


class _Entry(NamedTuple):
    mode: str
    id: str


class WorkTree:
    def __init__(self, folder: str) -> None:
        if (top := git.ask(folder, "rev-parse", "--show-toplevel")) is None:
            if git.ask(folder, "--version") is None:
                raise GaugedError("This needs git, which is not installed or does not answer.")
            raise GaugedError(
                f"{folder} is not in a git repository, or git refuses to read that. For its "
                "reason, run `git status` there."
            )
        self.top = os.path.realpath(os.fsdecode(top).removesuffix("\n"))
        self.is_personal = functools.cache(self._is_personal)

    def holds(self, path: str) -> bool:
        return path.startswith(f"{self.top}/")

    def output(self, *arguments: str) -> bytes:
        if (answer := git.ask(self.top, *arguments)) is None:
            raise GaugedError(
                f"`git {' '.join(arguments)}` failed in {self.top}. If this is a partial clone, "
                "fetch that commit's files first."
            )
        return answer

    def _is_personal(self, path: str) -> bool:
        """Untracked, and meant to stay so: git ignores it, or its name says that it is local."""
        if ".local." in os.path.basename(path):
            return not self.output("ls-files", "--", f":(literal){path}")
        return git.ask(self.top, "check-ignore", "--", path) is not None


class Shared(Files):
    """Only what a clone would have too: nothing personal, and nothing outside the repository."""

    def __init__(self, tree: WorkTree) -> None:
        self._tree = tree

    def is_file(self, path: str) -> bool:
        if not super().is_file(path):
            return False
        forms = {path, self.real(path)}
        return all(self._tree.holds(one) and not self._tree.is_personal(one) for one in forms)


class AtCommit(Files):
    """`now`, with the work tree as a commit has it. Personal files and submodules stay as now."""

    def __init__(self, tree: WorkTree, ref: str, now: Files) -> None:
        self._tree, self._now = tree, now
        # git would take a leading dash for an option, and no ref has one.
        found = not ref.startswith("-") and git.ask(tree.top, "rev-parse", "--verify", "-q", ref)
        named = f"{found.decode().strip()}^{{commit}}" if found else None
        if not (commit := named and git.ask(tree.top, "rev-parse", "--verify", "-q", named)):
            raise GaugedError(
                f"git knows no commit called {ref!r} in {tree.top}. If it is on a remote, fetch it "
                "and give its name there, such as origin/main."
            )
        self.commit = commit.decode().strip()
        self._entries: dict[str, _Entry] = {}
        self._names: dict[str, set[str]] = defaultdict(set)
        for line in self._listed("ls-tree", "-r", "-t", "-z", self.commit):
            about, _, name = line.partition("\t")
            mode, _, blob = about.split()
            folder, _, last = (path := f"{tree.top}/{name}").rpartition("/")
            self._entries[path] = _Entry(mode, blob)
            self._names[folder].add(last)
        self._submodules = tuple(f"{p}/" for p, e in self._entries.items() if e.mode == _SUBMODULE)
        # What a sparse checkout leaves out was not removed.
        for line in self._listed("ls-files", "-t", "-z"):
            if line.startswith("S ") and not os.path.lexists(path := f"{tree.top}/{line[2:]}"):
                self._entries.pop(path, None)
        self._target = functools.cache(self._read_link)

    def real(self, path: str) -> str:
        done, waiting, links = "", path.split("/"), 0
        while waiting:
            name = waiting.pop(0)
            if name == "..":
                done = done.rpartition("/")[0]
            elif name in ("", "."):
                continue
            elif links < _MAX_LINKS and (target := self._target(f"{done}/{name}")):
                done = "" if target.startswith("/") else done
                waiting, links = [*target.split("/"), *waiting], links + 1
            else:
                done = f"{done}/{name}"
        return done or "/"

    def is_file(self, path: str) -> bool:
        if entry := self._entries.get(real := self.real(path)):
            return entry.mode not in (_LINK, _FOLDER, _SUBMODULE)
        return self._now.is_file(real) and self._stays(real)

    def is_folder(self, path: str) -> bool:
        if entry := self._entries.get(real := self.real(path)):
            return entry.mode in (_FOLDER, _SUBMODULE)
        if os.path.islink(real) or not self._now.is_folder(real):
            return False
        inside = (f"{real}/{name}" for name in self._now.names_in(real))
        return self._stays(real) or any(self.is_file(p) or self.is_folder(p) for p in inside)

    def names_in(self, folder: str) -> list[str]:
        """Also those that only the work tree has, which are then neither file nor folder."""
        real = self.real(folder)
        return sorted({*self._names.get(real, ()), *self._now.names_in(real)})

    def read(self, path: str) -> bytes | None:
        if not (entry := self._entries.get(real := self.real(path))):
            return self._now.read(real)
        # With the line ends that a checkout would give it.
        inside = real.removeprefix(f"{self._tree.top}/")
        data = self._tree.output("cat-file", "--filters", f"--path={inside}", entry.id)
        return data if len(data) <= MAX_FILE_BYTES else None

    def _stays(self, path: str) -> bool:
        """Of a path that the commit lacks: would it be there all the same?"""
        is_apart = not self._tree.holds(path) or path.startswith(self._submodules)
        return is_apart or self._tree.is_personal(path)

    def _read_link(self, path: str) -> str | None:
        if entry := self._entries.get(path):
            is_link = entry.mode == _LINK
            return os.fsdecode(self._tree.output("cat-file", "blob", entry.id)) if is_link else None
        return os.readlink(path) if os.path.islink(path) and self._stays(path) else None

    def _listed(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._tree.output(*arguments)).split("\0")[:-1]
