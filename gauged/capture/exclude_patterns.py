"""The `exclude` patterns, matched however a folder is spelled: by a link, or in another case."""

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from gauged.core.settings import HOME_VARIABLE
from gauged.harnesses.protocol import Harness
from gauged.system import paths
from gauged.system.projects import project_of

_DRIVE = re.compile(r"[A-Za-z]:/")
_BEFORE_WILDCARD = re.compile(r"(/[^/*?\[]*)*(?=/|$)")
_found = functools.partial(glob.glob, include_hidden=True)


class Exclusions:
    def __init__(self, typed: Iterable[str]) -> None:
        self.patterns = sorted({paths.composed(form) for one in typed for form in _forms(one)})
        """As today's disk resolves them."""
        self.cover = functools.cache(self._cover)

    def _cover(self, folder: str | None) -> bool:
        """Is this folder, or the repository that it belongs to, excluded?"""
        if not (folder and self.patterns):
            return False
        spellings = {folder.replace("\\", "/"), project_of(folder)}
        spellings |= {os.path.realpath(one) for one in spellings if paths.is_local(one)}
        return any(map(self._match, spellings))

    def cover_root(self, root: Path, harness: Harness) -> bool:
        """A config folder is excluded by its own path, or by a folder that was opened in it."""
        return any(map(self.cover, (str(root), *harness.folders_opened_in(root))))

    def cover_name(self, name: str, harness: Harness) -> bool:
        """For a project that is known only by the name of its folder in a harness's tree.

        The name cannot tell a folder inside the project from a neighbour, so both stay out.
        """
        for pattern in self.patterns:
            wanted = harness.project_folder_name(pattern, is_pattern=True)
            fold = str.lower if paths.ignores_case(pattern) else str
            if wanted is not None and fnmatch.fnmatchcase(fold(f"{name}-"), fold(f"{wanted}-*")):
                return True
        return False

    def exist_on_disk(self) -> bool:
        local = filter(paths.is_local, self.patterns)
        return any(os.path.exists(pattern) or _found(pattern) for pattern in local)

    def _match(self, folder: str) -> bool:
        folder = paths.composed(folder)
        if any(_holds(pattern, folder) for pattern in self.patterns):
            return True
        if_folded = any(_holds(pattern.casefold(), folder.casefold()) for pattern in self.patterns)
        return if_folded and paths.ignores_case(folder)


def _forms(typed: str) -> list[str]:
    """A bare name is a folder of that name anywhere. A link stands for where it leads, too."""
    typed = HOME_VARIABLE.sub(lambda _: os.path.expanduser("~"), typed)
    pattern = os.path.expanduser(typed.strip()).replace("\\", "/").rstrip("/")
    if pattern.startswith("*") or _DRIVE.match(f"{pattern}/") or "\0" in pattern:
        return [pattern]
    if not pattern.startswith("/"):
        pattern = pattern.removeprefix("./")
        return [f"*/{pattern}", *_targets(f"{os.path.expanduser('~')}/{pattern}")]
    fixed = found[0] if (found := _BEFORE_WILDCARD.match(pattern)) else ""
    resolved = os.path.realpath(fixed or "/").rstrip("/") + pattern.removeprefix(fixed)
    return [pattern, resolved or pattern, *_targets(pattern)]


def _targets(pattern: str) -> list[str]:
    """Where the links lead that the pattern matches, or that lie directly in what it names."""
    named = [*_found(pattern), *glob.glob(f"{glob.escape(pattern)}/*/")]
    targets = {os.path.realpath(path): path.rstrip("/") for path in named}
    # A link that leads back up, as to the home folder, does not make all of that excluded.
    outward = (r for r, path in targets.items() if not f"{path}/".startswith(f"{r.rstrip('/')}/"))
    return list(filter(os.path.isdir, outward))


def _holds(pattern: str, folder: str) -> bool:
    inside = f"{folder}/"
    return fnmatch.fnmatchcase(inside, f"{pattern}/*") or inside.startswith(f"{pattern}/")
