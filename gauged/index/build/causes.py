"""Why was a file read? The latest thing in the context that named it."""

import posixpath
import re
from collections import deque

from gauged.core.boots import Boot
from gauged.core.steps import INSTRUCTION_KINDS, Kind
from gauged.system import paths

# How many of the latest searches, prompts and files can still be a read's cause.
_REMEMBERED = {"search": 10, "prompt": 5, "link": 3}
_MAX_CHARS = 200_000
_FOLDERS = re.compile(r"[\w.@+~/\\-]*")
_NAME_GOES_ON = re.compile(r"\.?\w")
_RELATIVE = re.compile(r"^(@|~/|(\.\.?/)+|[A-Za-z]:)+")


class Leads:
    """The latest search results, prompts and files, any of which can name a file to read."""

    def __init__(self) -> None:
        self._count = 0
        self._recent: dict[str, deque[tuple[int, str, str | None]]] = {}

    def add(self, cause: str, text: str, path: str | None = None) -> None:
        self._count += 1
        leads = self._recent.setdefault(cause, deque(maxlen=_REMEMBERED[cause]))
        leads.appendleft((self._count, text[:_MAX_CHARS], path))

    def to(self, path: str) -> str | None:
        name, latest, found = posixpath.basename(path), 0, None
        for cause, leads in self._recent.items():
            for number, text, source in leads:
                if number > latest and name in text and source != path and names(text, path):
                    latest, found = number, cause
        return found


def names(text: str, path: str) -> bool:
    """Does the text name this file, by its whole path or by an ending of it?"""
    name = posixpath.basename(path)
    start = text.find(name) if name else -1
    for _ in range(200):
        if start < 0:
            break
        # Backwards, since a pattern anchored at its end is tried from every start.
        before = _FOLDERS.match(text[max(0, start - 300) : start][::-1])
        named = _RELATIVE.sub("", (before[0][::-1] if before else "").replace("\\", "/")) + name
        if not _NAME_GOES_ON.match(text, start + len(name)) and paths.ends_with(path, named):
            return True
        start = text.find(name, start + 1)
    return False


def in_boot(boot: Boot, path: str, skill: str | None) -> tuple[bool, bool]:
    """Was the file itself loaded at this boot, and did anything loaded there point to it?"""
    loaded = pointed = False
    for items in (held.bundle.items for held in boot.held if held.since == 0):
        for item in items if items and (skill or items[0].kind is not Kind.SKILL) else ():
            if item.kind in INSTRUCTION_KINDS or item.kind is Kind.HOOK:
                loaded |= paths.identity(item.path or "") == paths.identity(path)
                pointed = pointed or (item.path != path and names(item.text, path))
            pointed |= item.kind is Kind.SKILL and item.name == skill
    return loaded, pointed
