"""Claude Code's memory: where its files live, and what its index points to."""

import os
import posixpath
import re
from typing import NamedTuple
from urllib.parse import unquote

from gauged.core.steps import Kind
from gauged.harnesses.claude_code import layout, listings
from gauged.harnesses.claude_code.attachments import instruction_item
from gauged.parsing import markdown

_DEFAULT = re.compile(r"/projects/([^/]+)/memory/(.+\.md)$")
_PROJECT_FOLDER = re.compile(r"-|[A-Za-z]--")
_WINDOWS_FOLDER = re.compile(r"/projects/[A-Za-z]--[^/]*/memory$")
_LINK = re.compile(r"\]\(\s*<([^>\n]+)>|\]\(\s*([^)\n\"]+?)\s*(?:\"[^\"\n]*\")?\)|\[\[([^\]|#\n]+)")
_BARE_NAME = re.compile(r"(?<![\w./\\-])[\w./\\-]+\.md\b")
_LABELLED_LINK = re.compile(r"\[([^][\n]*)\]\([^)\n]*\)")
_WIKI_LINK = re.compile(r"\[\[[^][\n]*\]\]")
_FENCED_CODE = re.compile(r"^ {0,3}(```|~~~).*?(^ {0,3}\1|\Z)", re.DOTALL | re.MULTILINE)
_PARTS = re.compile(r"""[\s/\\'";&|=:]+""")
_NO_ENTRY = re.compile(r"#+\s(?!.*\.md\b)|(> )?WARNING: MEMORY\.md")


def default_folder(tree: str, project: str) -> str:
    return f"{tree}/{layout.folder_name(project)}/memory"


def is_custom(folder: str) -> bool:
    """Is this a folder that `autoMemoryDirectory` chose, and narrow enough to archive?"""
    too_wide = folder.count("/") < 2 or folder == os.path.expanduser("~")
    return folder.startswith("/") and not too_wide and not _DEFAULT.search(f"{folder}/a.md")


def is_windows_folder(folder: str) -> bool:
    """Is this the memory folder of a project on a Windows drive?"""
    return bool(_WINDOWS_FOLDER.search(folder))


class Alias(NamedTuple):
    """Another path to a memory folder, or to something in one."""

    other: str
    name: str


class Subject(NamedTuple):
    """A file whose text is followed from session to session."""

    kind: Kind
    name: str
    """A path, or for a skill its name."""
    folder: str | None = None
    """For a memory or its index, the memory folder."""


class Subjects(NamedTuple):
    """Says what a path is, as seen from one config folder's `projects` tree."""

    tree: str | None
    custom_folders: tuple[str, ...]
    aliases: tuple[Alias, ...] = ()

    def of(self, path: str) -> Subject | None:
        if not path.endswith(".md"):
            return None
        memory = self._memory(path)
        if not memory and (skill := listings.skill_at(path)):
            return Subject(Kind.SKILL_BODY, skill)
        if not memory and instruction_item(path, None, "").kind is not Kind.IMPORT:
            return Subject(Kind.INSTRUCTION, path)
        if linked := self._unaliased("/".join(memory) if memory else path):
            memory = self._memory(linked) or memory
        if not memory:
            return None
        folder, name = memory
        if is_windows_folder(folder) and name.casefold() == markdown.INDEX_NAME.casefold():
            name = markdown.INDEX_NAME
        kind = Kind.MEMORY_INDEX if name == markdown.INDEX_NAME else Kind.MEMORY
        return Subject(kind, f"{folder}/{name}", folder)

    def folder_named(self, folder: str) -> str:
        """The one name of a memory folder."""
        index = self.of(f"{folder}/{markdown.INDEX_NAME}")
        return index.folder if index and index.folder else folder

    def name_of(self, path: str) -> str:
        return subject.name if (subject := self.of(path)) else path

    def names_a_folder(self, text: str) -> bool:
        """Could this command, or this list of paths, reach into a memory folder?"""
        folders = (*self.custom_folders, *(alias.other for alias in self.aliases))
        names = {"memory", *map(posixpath.basename, folders)}
        return any(name in text for name in names) and not names.isdisjoint(_PARTS.split(text))

    def _unaliased(self, path: str) -> str | None:
        path = _from_home(path)
        inside = f"{path}/"
        found = [alias for alias in self.aliases if inside.startswith(f"{alias.other}/")] or [
            alias
            for alias in self.aliases
            if inside.lower().startswith(f"{alias.other}/".lower())
            and is_windows_folder(alias.other)
        ]
        return found[0].name + path[len(found[0].other) :] if found else None

    def _memory(self, path: str) -> tuple[str, str] | None:
        path = _from_home(path)
        for folder in self.custom_folders:
            if path.startswith(f"{folder}/"):
                return folder, path[len(folder) + 1 :]
        found = _DEFAULT.search(path)
        if not found:
            return None
        # The config folder may have been reached by a link, by `~`, or on another machine.
        tree = path[: found.start()] + "/projects"
        if tree == self.tree:
            return f"{tree}/{found[1]}/memory", found[2]
        if _PROJECT_FOLDER.match(found[1]):
            return f"{self.tree or tree}/{found[1][0].upper()}{found[1][1:]}/memory", found[2]
        return None


def _from_home(path: str) -> str:
    return os.path.expanduser(path) if path.startswith("~/") else path


class Pointer(NamedTuple):
    line: str
    target: str
    is_link: bool
    """Otherwise it is a bare file name, which may be prose about some other file."""
    is_loaded: bool


def pointers(index: str, folder: str) -> list[Pointer]:
    """The files that a memory index names, and whether each line lies above the cut."""
    text = markdown.without_comments(index).strip()
    loaded = markdown.loaded_index(text).count("\n") + 1
    found = []
    for number, line in enumerate(text.split("\n")):
        links = [
            f"{wiki.strip().removesuffix('.md')}.md"
            if wiki
            else unquote((angled or plain).partition("#")[0])
            for angled, plain, wiki in _LINK.findall(line[:4000])
        ]
        for name in links or _BARE_NAME.findall(line[:4000]):
            if name.endswith(".md") and "://" not in name:
                target = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/")))
                found.append(Pointer(line.strip(), target, bool(links), number < loaded))
    return found


def entries(index: str) -> list[str]:
    """The lines of an index, as it was loaded, that are no heading, rule, code or warning."""
    lines = (line.strip()[:4000] for line in _FENCED_CODE.sub("", index).split("\n"))
    return [line for line in lines if re.search(r"\w", line) and not _NO_ENTRY.match(line)]


def prose_of(line: str) -> tuple[list[str], str]:
    """The labels of a line's links, and what it says beside its links and file names."""
    labels = _LABELLED_LINK.findall(line)
    return labels, _BARE_NAME.sub(" ", _WIKI_LINK.sub(" ", _LABELLED_LINK.sub(" ", line)))
