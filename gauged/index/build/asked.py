"""Which paths a session asked about, so that a new memory folder costs only those it concerns."""

from gauged.harnesses.memory import Subject, Subjects


class Asked:
    """Answers as `Subjects` does, and remembers."""

    def __init__(self, subjects: Subjects) -> None:
        self.rules, self._subjects = subjects.rules, subjects
        self.answers: dict[str, Subject | None] = {}

    def of(self, path: str) -> Subject | None:
        if not path.endswith(".md"):
            return None
        if path not in self.answers:
            self.answers[path] = self._subjects.of(path)
        return self.answers[path]

    def name_of(self, path: str) -> str:
        return subject.name if (subject := self.of(path)) else path

    def folder_named(self, folder: str) -> str:
        self.of(f"{folder}/{self.rules.index_name}")
        return self._subjects.folder_named(folder)

    def shared_folder(self) -> str | None:
        return self._subjects.tree and self.rules.shared_folder(self._subjects.tree)
