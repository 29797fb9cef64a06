"""A path as a text names it, and the files that it covers."""

import functools
import re
from collections.abc import Iterator, Sequence

from gauged.core import words

_ANY_HOME = re.compile(r"^(?:~|/root|(?:[A-Z]:)?/(?:Users|home)/[^/]+)/")


def covers(pattern: str, path: str, folders: Sequence[str]) -> bool:
    """Is `path` that file, or in that folder, at any depth under one of `folders`?"""
    return any(_regex(pattern).search(one) for one in _spellings(pattern, path, folders))


def _spellings(pattern: str, path: str, folders: Sequence[str]) -> Iterator[str]:
    if pattern.startswith("~"):
        # The session may have run on another machine.
        yield _ANY_HOME.sub("/~/", words.path(path))
    elif pattern.startswith("/"):
        yield path
    yield from (path[len(folder) :] for folder in folders if path.startswith(f"{folder}/"))


@functools.lru_cache(maxsize=1024)
def _regex(pattern: str) -> re.Pattern[str]:
    # `.g.dart` is an ending, and `.env` a name.
    is_ending = (
        re.fullmatch(r"\.\w{1,10}\.\w+|\.(lock|pyc|snap|map)", pattern) and ".env" not in pattern
    )
    parts = re.split(r"(\*\*/|\*+|<[^<>/]*>|\{[^{}/]*\})", re.sub(r"^\.?/|/$", "", pattern))
    body = "".join(_wildcard(part) if n % 2 else re.escape(part) for n, part in enumerate(parts))
    start = "" if is_ending else "^/" if pattern.startswith(("/", "./")) else "/"
    return re.compile(f"{start}{body}(/|$)")


def _wildcard(part: str) -> str:
    if "," in part:
        return f"(?:{'|'.join(re.escape(one.strip()) for one in part[1:-1].split(','))})"
    return {"**/": "(?:.*/)?", "**": ".*"}.get(part, "[^/]*")
