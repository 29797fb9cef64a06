"""Which projects of different machines are one repository."""

import os
from typing import NamedTuple

from gauged.core import machines
from gauged.evidence import machine_records
from gauged.evidence.ledger import Ledger
from gauged.system import git, paths

_HERE = ""


class _Project(NamedTuple):
    path: str
    marks: set[str]
    in_home: str | None
    """Its path from the user's home folder on."""


def note(ledger: Ledger) -> None:
    """Ask git about the projects on this disk that have no marks yet."""
    known = marks(ledger)
    every = {(_HERE, project) for project in ledger.projects().values()}
    every |= {(machine, project) for (machine, _), project in imported_projects(ledger).items()}
    for machine, project in sorted(every - known.keys()):
        is_repository = paths.is_local(project) and os.path.exists(f"{project}/.git")
        if is_repository and (found := git.identity(project)[0]):
            with ledger.db:
                remember_marks(ledger, machine, project, set(found))


def marks(ledger: Ledger) -> dict[tuple[str, str], set[str]]:
    """By machine and project. This machine has no name here."""
    rows = ledger.fetch("SELECT machine, project, marks FROM repositories")
    return {(machine, project): set(found.split()) for machine, project, found in rows}


def remember_marks(ledger: Ledger, machine: str, project: str, found: set[str]) -> None:
    """The caller commits."""
    query = "REPLACE INTO repositories VALUES (?, ?, ?)"
    ledger.execute(query, machine, project, " ".join(sorted(found)))


def imported_projects(ledger: Ledger) -> dict[tuple[str, str], str]:
    """By machine and working folder, the project's path on that machine."""
    rows = ledger.fetch("SELECT machine, cwd, project FROM imported_projects")
    return {(machine, cwd): project for machine, cwd, project in rows}


def remember_imported(ledger: Ledger, machine: str, cwd: str, project: str) -> None:
    """The caller commits."""
    ledger.execute("REPLACE INTO imported_projects VALUES (?, ?, ?)", machine, cwd, project)


def joined(ledger: Ledger) -> dict[tuple[str, str], str]:
    """By machine and path, the imported projects that go by another path here."""
    theirs = sorted({(key[0], project) for key, project in imported_projects(ledger).items()})
    if not theirs:
        return {}
    homes = {one.name: one.home for one in machine_records.imported(ledger) if one.home}
    homes[_HERE], its_marks = machine_records.user_home(), marks(ledger)

    def described(machine: str, path: str) -> _Project:
        is_in_home = machine in homes and path.startswith(f"{homes[machine]}/")
        in_home = path.removeprefix(homes[machine]) if is_in_home else None
        return _Project(path, its_marks.get((machine, path), set()), in_home)

    known = [(_HERE, described(_HERE, path)) for path in sorted(set(ledger.projects().values()))]
    found = {}
    for machine, path in theirs:
        project = described(machine, path)
        others = [one for its_machine, one in known if its_machine != machine]
        best = max(others, key=lambda one: _likeness(project, one), default=None)
        if best and any(_likeness(project, best)[:3]):
            found[machine, path] = best.path
        else:
            is_taken = any(one.path == path for one in others)
            found[machine, path] = machines.on(machine, path) if is_taken else path
            known.append((machine, project._replace(path=found[machine, path])))
    return {key: path for key, path in found.items() if key[1] != path}


def _likeness(one: _Project, other: _Project) -> tuple[int, bool, bool, bool]:
    """Paths decide only where git cannot, or among several clones."""
    shared = len(one.marks & other.marks)
    may_be = bool(shared) or not (one.marks and other.marks)
    same_in_home = one.in_home is not None and one.in_home == other.in_home
    same_name = os.path.basename(one.path) == os.path.basename(other.path)
    return shared, may_be and one.path == other.path, may_be and same_in_home, same_name
