"""Does a setting or a text name a skill, an agent, an MCP server or a plugin?"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gauged.core import items

_WORD = re.compile(r"[\w-]+(?:[:.][\w-]+)*")
_NOUN = r"(?:skill|(?:sub-?)?agent|command|plugin|mcp|server)s?"
_MARKS = r"""[`*_"']*"""


@dataclass(eq=False)
class Text:
    """Something that may call for an item. In `is_data`, such as a hook, every word counts."""

    where: str
    """Its path or name."""
    content: str
    is_data: bool = False
    server: str | None = None
    """The MCP server that it comes from, if any."""
    place: Path | str | None = None
    """The folder whose sessions it reaches. None if it may reach all."""

    def __post_init__(self) -> None:
        self.content = self.content.casefold()

    @functools.cached_property
    def words(self) -> set[str]:
        """Only tokens with punctuation need splitting, which is cached because they recur."""
        found = set(self.content.split())
        mixed = list(itertools.filterfalse(str.isalnum, found))
        found.update(itertools.chain.from_iterable(map(_words_in, mixed)))
        return found

    def has_word(self, word: str) -> bool:
        """In prose, a plain word counts only if it is marked as a name."""
        if word not in self.words:
            return False
        if self.is_data or not word.isalpha():
            return True
        # A mark never spans lines, and most lines do not have the word.
        lines = [line for line in self.content.split("\n") if word in line]
        return bool(_marked(word).search("\n".join(lines)))

    def names_server(self, server: str) -> bool:
        """`server` is spelled as in tool names, where `claude.ai Slack` is `claude_ai_Slack`."""
        server = server.casefold()
        if self.has_word(f"mcp__{server}") or self.has_word(server):
            return True
        spelled = re.escape(server).replace("_", r"[\W_]")
        return "_" in server and bool(re.search(spelled, self.content))


def naming(name: str, texts: Iterable[Text]) -> Iterator[Text]:
    name = name.casefold()
    if not _WORD.fullmatch(name):
        return (text for text in texts if name in text.content)
    return (text for text in texts if name in text.words and text.has_word(name))


@functools.lru_cache(maxsize=1 << 16)
def _words_in(token: str) -> tuple[str, ...]:
    """Its words, with the server of `mcp__NAME__tool` and both ends of `kit:audit`."""
    words = _WORD.findall(token)
    for word in [word for word in words if not word.isalnum()]:
        words += word.strip("_"), word.removeprefix("agent-")
        if server := items.server_of(word):
            words.append(f"mcp__{server}")
        elif ":" in word:
            words += *word.split(":"), items.server_id(word)
    return tuple(words)


def _marked(name: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?<![\w-]){_MARKS}{name}{_MARKS} {_NOUN}\b"
        rf"""|(?:{_NOUN}|agent_?type)["']?[:=( ] ?{_MARKS}{name}\b"""
        rf"|(?<![\w/.])(?:[`/@]+|\*\*)(?:agent-)?{name}\b|\w:{name}\b|\b{name}:\w"
    )
