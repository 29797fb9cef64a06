"""A working folder's project, which is its repository with worktrees folded in, and its notes."""

import itertools
import os
import re

from gauged.core.text import clean
from gauged.system import git, paths

_MANAGED_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\]")
_IN_WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+(?=/)")


def project_of(cwd: str) -> str:
    """The project, by today's disk. Callers store the answer, because worktrees are deleted."""
    folder = _MANAGED_WORKTREE.split(cwd, maxsplit=1)[0] or cwd
    if paths.is_windows(folder):
        return paths.absolute(folder, None).replace("/", "\\")
    return repository_of(folder) or folder


def repository_of(cwd: str) -> str | None:
    folder = checkout_of(cwd)
    return folder and (_main_worktree(os.path.join(folder, ".git")) or folder)


def checkout_of(cwd: str) -> str | None:
    """The top of the work tree that holds the folder."""
    if not paths.is_local(cwd):
        return None
    folder = os.path.normpath(cwd)
    home = os.path.expanduser("~")
    while True:
        marker = os.path.join(folder, ".git")
        if os.path.isdir(marker) or os.path.isfile(marker):
            return folder
        parent = os.path.dirname(folder)
        # A repository of dotfiles would otherwise claim every folder in the home.
        if parent in (folder, home):
            return None
        folder = parent


def _main_worktree(marker: str) -> str | None:
    try:
        with open(marker, encoding="utf-8", errors="replace") as file:
            pointer = file.read(8192).strip().removeprefix("gitdir:").strip()
    except OSError:
        return None
    private = os.path.normpath(os.path.join(os.path.dirname(marker), pointer))
    common, separator, name = private.rpartition("/worktrees/")
    if not separator or "/" in name:
        return None
    is_hidden = os.path.basename(common) in (".git", ".bare")
    return clean(os.path.dirname(common) if is_hidden else common)


def own_copy(project: str | None, cwd: str | None, path: str) -> str:
    """A file's path in the main checkout, whichever worktree a session read it from."""
    project, cwd = (paths.absolute(f, None) if f else f for f in (project, cwd))
    is_elsewhere = project and cwd and not f"{cwd}/".startswith(f"{project}/")
    if is_elsewhere and path.startswith(f"{cwd}/"):
        return f"{project}{path.removeprefix(cwd or '')}"
    return _IN_WORKTREE.sub("", path)


_SKIPPED = ("node_modules", "venv", "site-packages", "target", "vendor", "build", "dist")
_MAX_FOLDERS = 2000


def notes_in(project: str) -> dict[str, int]:
    """The size of each file that git tracks, or outside a repository of each one in plain sight."""
    sizes = {}
    for path in _tracked(project) if os.path.exists(f"{project}/.git") else _walked(project):
        try:
            sizes[path] = os.stat(path).st_size
        except OSError:
            continue
    return sizes


def _tracked(project: str) -> list[str]:
    listed = git.ask(project, "ls-files", "-z", "*.md")
    if listed is None:
        return _walked(project)
    return [f"{project}/{os.fsdecode(name)}" for name in listed.split(b"\0") if name]


def _walked(project: str) -> list[str]:
    if project in ("/", os.path.expanduser("~")) or "\0" in project:
        return []
    found = []
    for folder, folders, names in itertools.islice(os.walk(project), _MAX_FOLDERS):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _SKIPPED)
        found += [f"{folder}/{name}" for name in names if name.endswith(".md")]
    return found
