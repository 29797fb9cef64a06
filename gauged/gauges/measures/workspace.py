"""A project's Markdown, from today's disk. A list made from reads would hold only what was read."""

import itertools
import os

from gauged.system import git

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
