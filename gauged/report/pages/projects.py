"""Short names for projects, which tell two of one name apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gauged.core import words
from gauged.core.output import Column


def short_names(projects: Iterable[str]) -> dict[str, str]:
    """The folder's name and, where others have it too, the least of its path that differs."""
    namesakes = defaultdict(list)
    for project in projects:
        namesakes[words.last_part(project)].append(project)
    names = {}
    for name, paths in namesakes.items():
        folders = [path.replace("\\", "/").split("/")[:-1] for path in paths]
        start = _shared(folders)
        end = _shared([parts[start:][::-1] for parts in folders])
        own = [parts[start : len(parts) - end][::-1] for parts in folders]
        for path, parts in zip(paths, own, strict=True):
            alike = max((_shared([parts, other]) for other in own if other is not parts), default=0)
            differing = "/".join(parts[alike::-1]).strip("/")
            names[path] = f"{name} ({differing})" if differing else name
    return dict(sorted(names.items(), key=lambda pair: pair[1].casefold()))


def _shared(paths: Sequence[list[str]]) -> int:
    """How many first parts they all have in common."""
    differing = (n for n, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1)
    return next(differing, min(map(len, paths)))


def told_apart(column: Column, names: Mapping[str, str]) -> Column:
    """A cell that is its row's project, or a path from there, gets the project's short name."""
    shared = {path: name for path, name in names.items() if name != words.last_part(path)}

    def cell(row: Any) -> str:
        text, file = column.cell(row), getattr(row, "path", None) or ""
        project = getattr(row, "project", None)
        project = project or next((path for path in shared if file.startswith(f"{path}/")), None)
        if text and project in shared and f"{text}/".startswith(f"{words.last_part(project)}/"):
            return shared[project] + text.removeprefix(words.last_part(project))
        return text

    return column._replace(cell=cell) if shared and not column.value else column
