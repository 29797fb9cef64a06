"""A made-up project's source files, and what its tools print: the bulk of the demo's tokens."""

import random
from string import Template

from gauged.demo.script import Language, Project

_VERBS = ("load", "validate", "resolve", "merge", "archive", "refresh", "publish", "reconcile")
_FIELDS = ("status", "region", "version", "owner", "currency", "source", "priority", "channel")
_DIFFERENT_TEXTS = 150


class Codebase:
    """Texts are put together from a small stock, since filling in a template is slow."""

    def __init__(self, cwd: str, project: Project, language: Language, rng: random.Random) -> None:
        self.cwd, self.project, self._rng = cwd, project, rng
        self._blocks = self._stock(language.blocks)
        self._test_lines = self._stock([language.test_line])
        self._warnings = self._stock([language.warning])
        self._paths = {
            noun: [
                Template(path).substitute(noun=noun, Noun=noun.title()) for path in project.paths
            ]
            for noun in project.nouns
        }
        self.files = {
            path: self._some_blocks(4, 20) for paths in self._paths.values() for path in paths
        }
        """The blocks of each file, by its path in the project."""

    def paths_for(self, task: str) -> list[str]:
        """All files, those of the things that the task names first."""
        nouns = self._rng.sample(self.project.nouns, len(self.project.nouns))
        nouns.sort(key=lambda noun: noun not in task.lower())
        return [path for noun in nouns for path in self._paths[noun]]

    def tests_of(self, path: str) -> str:
        return next(paths[-1] for paths in self._paths.values() if path in paths)

    def text(self, path: str) -> str:
        return "\n".join(self.files[path])

    def excerpt(self, path: str) -> str:
        return "\n".join(self.files[path][: self._rng.randint(2, 6)])

    def edit(self, path: str) -> tuple[str, str]:
        """Change a file, and return the text that went and the text that came."""
        blocks = self.files.get(path) or self._some_blocks(4, 6)
        at, new = self._rng.randrange(len(blocks) - 2), self._some_blocks(3, 4)
        old, blocks[at : at + 3] = blocks[at : at + 3], new
        return "\n".join(old), "\n".join(new)

    def rewrite(self, path: str) -> str:
        self.files[path] = self._some_blocks(6, 18)
        return self.text(path)

    def search(self) -> tuple[str, str]:
        """A word, and the lines that hold it."""
        word, paths = self._rng.choice(_VERBS), self._rng.sample(list(self.files), 3)
        lines = (
            f"{path}:{number}:{line}"
            for path in paths
            for number, line in enumerate(self.text(path).split("\n"), 1)
            if word in line.lower()
        )
        return word, "\n".join(lines) or "No matches found"

    def diff(self, path: str) -> str:
        changes = (
            sign + line
            for sign in " -+ +"
            for block in self._some_blocks(1, 2)
            for line in block.splitlines(keepends=True)
        )
        return f"--- a/{path}\n+++ b/{path}\n{''.join(changes)}"

    def test_output(self, tests: int) -> str:
        lines = self._rng.choices(self._test_lines, k=tests)
        return "\n".join([*lines, f"{tests} passed in {tests * self._rng.uniform(0.02, 0.2):.2f}s"])

    def warnings(self, path: str) -> str:
        some = self._rng.sample(self._warnings, self._rng.randint(2, 12))
        return "\n".join(f"{path}:{warning}" for warning in some)

    def _some_blocks(self, least: int, most: int) -> list[str]:
        return self._rng.sample(self._blocks, self._rng.randint(least, most))

    def _stock(self, templates: list[str]) -> list[str]:
        rng, texts = self._rng, []
        for template in rng.choices(templates, k=_DIFFERENT_TEXTS):
            noun, verb = rng.choice(self.project.nouns), rng.choice(_VERBS)
            words = {"noun": noun, "Noun": noun.title(), "verb": verb, "Verb": verb.title()}
            more = {"field": rng.choice(_FIELDS), "n": rng.randint(2, 400)}
            texts.append(Template(template).substitute(words | more))
        return texts
