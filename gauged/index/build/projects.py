"""The project of each working folder, which the ledger keeps, since folders move and go."""

from gauged.evidence import repositories
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.harnesses.protocol import Harness
from gauged.index import tables
from gauged.system import paths
from gauged.system.projects import project_of


class Projects:
    """A folder keeps the project that it first had, and a project keeps its first spelling."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unsaved: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self._imported = repositories.imported_projects(ledger)
        self._unsaved_imported: set[tuple[str, str]] = set()

    def of_session(self, header: tables.Session) -> str | None:
        """Its project's path on its own machine."""
        if not (header.cwd and header.machine):
            return header.cwd and self._of(header.cwd, registry.by_name()[header.harness])
        if (key := (header.machine, header.cwd)) not in self._imported:
            self._imported[key] = project_of(header.cwd)
            self._unsaved_imported.add(key)
        return self._imported[key]

    def _of(self, cwd: str, harness: Harness) -> str:
        stored = self._unsaved.get(cwd) or self._ledger.project(cwd)
        project = stored or project_of(harness.project_of(cwd) or cwd)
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
        for key in self._unsaved_imported:
            repositories.remember_imported(self._ledger, *key, self._imported[key])
        self._unsaved.clear()
        self._unsaved_imported.clear()

    def _first_spelling(self, project: str) -> str:
        if not self._spellings:
            for stored in self._ledger.projects().values():
                if paths.is_windows(stored):
                    self._spellings.setdefault(paths.identity(stored), project_of(stored))
        return self._spellings.setdefault(paths.identity(project), project_of(project))
