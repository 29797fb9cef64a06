"""Which paths are memories, instruction files and skills, and how a memory index loads."""

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gauged.core import machines
from gauged.core.steps import Kind
from gauged.parsing import markdown

_PARTS = re.compile(r"""[\s/\\'";&|=:]+""")


def is_memory(inner: str) -> bool:
    """Could this path in a memory folder be one? The folder may be a repository, or a vault."""
    return inner.endswith(".md") and "/." not in inner and "/node_modules/" not in inner


class MemoryRules:
    """By default there are no memories, and no path is known as an instruction file or skill."""

    folder_name: str | None = None
    """What the harness calls the memory folders in its trees."""
    index_name = ""
    """The file of a memory folder that is loaded at boot and points to the others."""

    is_kept_by_harness = False
    """An agent of the harness writes and tidies the files, so the user has nothing to do there."""

    has_citations = False
    """The transcripts record which memories a reply says it relied on."""

    def shared_folder(self, tree: str) -> str | None:
        """The one that all of a config folder's projects use, if that is the harness's way."""
        return None

    def folders_told_of(self, chunks: Iterable[bytes]) -> set[str]:
        """For a memory in that folder: the working folders of the sessions that it comes from."""
        return set()

    def default_folder(self, tree: str, project: str) -> str | None:
        return None

    def folder_beside(self, transcript: str) -> str | None:
        """The default folder of the project whose transcript this is."""
        return None

    def configured_folder(self, root: Path) -> str | None:
        """The folder that a root's settings choose for all of its projects."""
        return None

    def is_custom(self, folder: str) -> bool:
        """Is this a folder that a setting chose, and narrow enough to archive?"""
        return False

    def ignores_case(self, folder: str) -> bool:
        """Is this the memory folder of a project on a Windows drive?"""
        return False

    def locate(self, path: str, tree: str | None) -> tuple[str, str] | None:
        """For a path into a default folder: that folder as `tree` has it, and the rest."""
        return None

    def agent_parent_in_root(self, root: Path) -> str | None:
        """The folder of a root that holds a memory folder, or *store*, for each agent."""
        return None

    def agent_parents_in(self, cwd: str) -> list[str]:
        """The same for a working folder."""
        return []

    def possible_agent_stores(
        self, agent_type: str, tree: str | None, cwd: str | None
    ) -> list[str]:
        return []

    def is_agent_store(self, folder: str) -> bool:
        """Is this memory folder named like an agent's?"""
        return False

    def locate_agent_store(self, path: str, tree: str | None) -> tuple[str, str] | None:
        """Like `locate`."""
        return None

    def is_instruction(self, path: str) -> bool:
        return False

    def skill_at(self, path: str) -> str | None:
        """The skill whose own file this is."""
        return None

    def skill_holding(self, path: str) -> str | None:
        """The skill that this file is or comes with, as a reference or a script does."""
        return self.skill_at(path)

    def skill_body(self, sent: str) -> str:
        """A skill's text without what the harness adds around it."""
        return sent

    def loaded_index(self, text: str) -> str:
        """The part of a memory index that reaches the model."""
        return text

    def entries(self, index: str) -> list[str]:
        """The lines of a loaded index that say something about a memory."""
        return markdown.entries(index)

    def pointers(self, index: str, folder: str) -> list[markdown.Pointer]:
        """The files that an index names, and whether each line is loaded."""
        # An agent gets its index with the comments, which so count towards the cut.
        text = (index if self.is_agent_store(folder) else markdown.without_comments(index)).strip()
        return markdown.pointers(text, folder, self.loaded_index(text).count("\n") + 1)


class Alias(NamedTuple):
    """Another path to a memory folder, or to something in one."""

    other: str
    name: str


class Subject(NamedTuple):
    """A memory, instruction file, skill or hook, whose text is tracked from session to session."""

    kind: Kind
    name: str
    """A path, or for a skill its name."""
    folder: str | None = None
    """For a memory or its index, the memory folder."""


class Subjects(NamedTuple):
    """Says which subject a path is, for the sessions of one tree."""

    rules: MemoryRules
    tree: str | None
    custom_folders: tuple[str, ...]
    aliases: tuple[Alias, ...] = ()
    follows_agents: bool = True

    def of(self, path: str) -> Subject | None:
        if not path.endswith(".md"):
            return None
        memory, index_name = self._memory(path), self.rules.index_name
        if not memory and (skill := self.rules.skill_at(path)):
            return Subject(Kind.SKILL_BODY, skill)
        if not memory and self.rules.is_instruction(path):
            return Subject(Kind.INSTRUCTION, path)
        if linked := self._unaliased("/".join(memory) if memory else path):
            memory = self._named(linked) or memory
        if not memory:
            return None
        folder, name = memory
        if self.rules.ignores_case(folder) and name.casefold() == index_name.casefold():
            name = index_name
        kind = Kind.MEMORY_INDEX if name == index_name else Kind.MEMORY
        return Subject(kind, f"{folder}/{name}", folder)

    def folder_named(self, folder: str) -> str:
        """The name that a memory folder goes by, however it was reached."""
        index = self.of(f"{folder}/{self.rules.index_name}")
        return index.folder if index and index.folder else folder

    def name_of(self, path: str) -> str:
        return subject.name if (subject := self.of(path)) else path

    def names_a_folder(self, text: str) -> bool:
        """Could this command, or this list of paths, reach into a memory folder?"""
        folders = (self.rules.folder_name, *self.custom_folders, *(a.other for a in self.aliases))
        names = {posixpath.basename(folder) for folder in folders if folder}
        return any(name in text for name in names) and not names.isdisjoint(_PARTS.split(text))

    def _unaliased(self, path: str) -> str | None:
        path = _from_home(path)
        alike = [a for a in self.aliases if f"{path}/".lower().startswith(f"{a.other}/".lower())]
        exact = [alias for alias in alike if f"{path}/".startswith(f"{alias.other}/")]
        found = exact or [alias for alias in alike if self.rules.ignores_case(alias.other)]
        return found[0].name + path[len(found[0].other) :] if found else None

    def _memory(self, path: str) -> tuple[str, str] | None:
        """A path in another machine's session is one of that machine."""
        path, machine = _from_home(path), machines.split(self.tree or "")[0]
        held = machines.on(machine, path) if machine else path
        for folder in self.custom_folders:
            if held.startswith(f"{folder}/"):
                return folder, held[len(folder) + 1 :]
        found = self.rules.locate(held, self.tree)
        if found or not self.follows_agents:
            return found
        return self.rules.locate_agent_store(held, self.tree)

    def _named(self, path: str) -> tuple[str, str] | None:
        """For the name that an alias gives, which can lie in another tree."""
        trees = (self.tree, *map(str, PurePosixPath(path).parents))
        found = (self._replace(tree=tree)._memory(path) for tree in trees)
        return next((one for one in found if one and "/".join(one) == path), self._memory(path))


def _from_home(path: str) -> str:
    return os.path.expanduser(path) if path.startswith("~/") else path
