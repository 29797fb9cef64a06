"""The project of each working folder, which the ledger keeps, since folders move and go."""

from gauged.evidence.ledger import Ledger
from gauged.system import paths
from gauged.system.projects import project_of


class Projects:
    """A folder keeps the project that it first had, and a project keeps its first spelling."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unsaved: dict[str, str] = {}
        self._spellings: dict[str, str] = {}

    def of(self, cwd: str) -> str:
        stored = self._unsaved.get(cwd) or self._ledger.project(cwd)
        project = stored or project_of(cwd)
        if paths.is_windows(project):
            project = self._first_spelling(project)
        if project != stored:
            self._unsaved[cwd] = project
        return project

    def save(self) -> None:
        """The caller commits."""
        for cwd, project in self._unsaved.items():
            # A hook or an older release stores a Windows folder as it was spelt.
            self._ledger.remember_project(cwd, project, replace=paths.is_windows(project))
        self._unsaved.clear()

    def _first_spelling(self, project: str) -> str:
        if not self._spellings:
            for stored in self._ledger.projects().values():
                if paths.is_windows(stored):
                    self._spellings.setdefault(paths.identity(stored), project_of(stored))
        return self._spellings.setdefault(paths.identity(project), project_of(project))
