"""The commands, paths and names that a text gives, and finding them in what an agent wrote."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from gauged.parsing import fingerprint, frontmatter

_LEAST_CHARS, _MOST_CHARS, _LEAST_PARTS = 8, 200, 3
_MOST_TEXT_CHARS = 100_000
_MENTION = re.compile(
    r"^ *```(?P<language>[^\n]*)\n(?P<block>(?s:.*?))^ *```"
    r"|\[\[[^][\n]*\]\]|(?<=\])\([^()\s:]*\.md\)"
    r"|`(?P<span>[^`\n]+)`"
    r"""|(?P<bare>https?://[^\s<>()\[\]`"']*[\w/]"""
    r"""|(?<![\w/.~-])(?:[~.]{0,2}/|\.|--)?\w[\w./@-]*\w)""",
    re.MULTILINE,
)
_IS_BARE = re.compile(
    r"https?:.*|.*[^\W_]_[^\W_].*|(?:[~.]*/|--).*|.*\w\w\.[A-Za-z]\w{0,4}|\w+(?:[./]\w[\w-]+){2,}|[a-z]+[A-Z].*"
)
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SNAKE_CASE = re.compile(r"[^\W_]_[^\W_]")
_IS_COMMON = re.compile(
    r"(git|import|from) |.*[,;{(]$|gh (pr|issue|run|repo) \w+$|Co-Authored-By"
    r"|.*(node_modules|package-lock\.json"
    r"|pnpm-lock\.yaml|docker-compose\.ya?ml|\.github/workflows/?|__\w+__(\.py)?)$",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\s*(<[^<>]*>|\.\.\.|…|\(\)$).*")
_WITHOUT_ARGUMENTS = re.compile(r"^[a-z]+(?: run)? \w+[:_-][\w:-]+(?= )")
_WARNS = re.compile(
    r"(?:\b(?:never|not|no|avoid|instead of|rather than|stop using)|n['\u2019]t)\b"
    r"(?: (?!but |without |before |forget |skip |until |unless )[a-z'-]+){0,5}"
    r":? (?:`[^`]*`(?:,| ?/|,? n?or|,? and) ?)*$",
    re.IGNORECASE,
)
_WAS_REPLACED = re.compile(
    r"`?\)?\W* (?:\w+ )?(?:(?:is|was|were|are|has been|have been|got) (?:now )?"
    r"(?:deprecated|removed|deleted|renamed|replaced|moved|broken|gone|obsolete|retired|wrong)"
    r"|no longer|does(?:n't| not) (?:exist|work))"
)
Holder = TypeVar("Holder")


class Mention(NamedTuple):
    text: str
    is_code: bool
    """It stands in backticks or a code block."""
    is_warned_of: bool
    """The text says not to use it, or that it is gone."""
    line: str
    is_shell: bool = False
    """It stands in a block that says so."""


def mentions(text: str) -> Iterator[Mention]:
    """Each code span, line of a code block, URL, path and identifier. Links to notes are none."""
    body = frontmatter.split(text)[1][:_MOST_TEXT_CHARS]
    for found in _MENTION.finditer(body):
        if not (found["block"] or found["span"] or _IS_BARE.fullmatch(found["bare"] or "")):
            continue
        before = body[max(0, found.start() - _MOST_CHARS) : found.start()].rpartition("\n")[2]
        line = before + body[found.start() : found.end() + _MOST_CHARS].partition("\n")[0]
        is_warned_of = bool(
            _WARNS.search(before.replace("*", "")) or _WAS_REPLACED.match(body, found.end())
        )
        if found["block"]:
            is_shell = found["language"].strip() in ("bash", "console", "sh", "shell", "zsh")
            commands = (
                re.sub(r"^\$ |(^|\s)#.*", "", one).strip() for one in found["block"].split("\n")
            )
            yield from (Mention(one, True, False, one, is_shell) for one in commands if one)
        else:
            said = (found["span"] or found["bare"]).strip()
            yield Mention(said, bool(found["span"]), is_warned_of, line)


def literals_in(text: str) -> set[str]:
    """What nobody is likely to write unless they were told. One that it warns of is left out."""
    wanted, unwanted = set[str](), set[str]()
    for mention in mentions(text):
        whole = _PLACEHOLDER.sub("", mention.text)
        inner = [one.text for one in mentions(whole)] if " " in whole else []
        inner += _WITHOUT_ARGUMENTS.findall(whole)
        named = (re.sub(r"^(~|\.\.?)/", "", one) for one in (whole, *inner))
        (unwanted if mention.is_warned_of else wanted).update(filter(is_distinctive, named))
    return wanted - unwanted


def is_distinctive(literal: str) -> bool:
    if not _LEAST_CHARS <= len(literal) <= _MOST_CHARS or _IS_COMMON.match(literal):
        return False
    has_shape = _SNAKE_CASE.search(literal) or len(_PARTS.findall(literal)) >= _LEAST_PARTS
    return bool(has_shape) and not fingerprint.is_everyday(fingerprint.normal(literal).split())


def core_of(literal: str) -> str:
    """In lower case, the part that gives it away: a listing shows a path as a file's name."""
    longest: str = max(re.findall(r"[\w./:@+-]+", literal), key=len)
    name = longest.rstrip("/").rpartition("/")[2]
    if is_distinctive(name) or re.search(r"\w[.:-]\w", name):
        return name.lower()
    return max(re.split(r'["\\]', literal), key=len).lower()


def holds(text: str, literal: str) -> bool:
    """As a whole word, and in its own letter case."""
    start = text.find(literal)
    while start >= 0:
        before, after = text[start - 1 : start], text[start + len(literal) :][:1]
        if not any(_joins(*pair) for pair in ((before, literal[0]), (after, literal[-1]))):
            return True
        start = text.find(literal, start + 1)
    return False


def _joins(beside: str, edge: str) -> bool:
    return edge.isalnum() and (beside.isalnum() or beside in ("_", "-"))


class Literals(Generic[Holder]):
    """Known literals, each with the texts that give it."""

    def __init__(self) -> None:
        self._by_word: dict[bytes, dict[str, list[Holder]]] = defaultdict(lambda: defaultdict(list))

    def add(self, holder: Holder, literal: str) -> None:
        self._by_word[max(fingerprint.normal(literal).split(), key=len)][literal].append(holder)

    def find(self, text: str, words: fingerprint.Words) -> list[tuple[str, list[Holder]]]:
        """`words` are those of the text."""
        likely = (
            (self._by_word[word] for word in self._by_word.keys() & words) if self._by_word else ()
        )
        found = (pair for some in likely for pair in some.items() if holds(text, pair[0]))
        return sorted(found, key=lambda pair: pair[0])
