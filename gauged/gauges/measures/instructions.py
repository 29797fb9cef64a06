"""Instructions are never called unused, since obeying one leaves no trace. Two things do show."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from gauged.core.steps import INSTRUCTION_KINDS
from gauged.index.queries.boots import waiting_rules
from gauged.index.queries.contents import Entry
from gauged.index.queries.view import View

_MIN_WORDS = 8
_WORDS = re.compile(r"[^\W_]+")
_SHOWN_CHARS = 200


class UnmatchedRule(Struct):
    path: str
    paths: str
    sessions: int
    """Sessions in which it was waiting, and its loading would have been recorded."""


class Repeat(Struct):
    """Lines that one boot was given twice."""

    paths: list[str]
    lines: int
    chars: int
    boots: int
    example: str


def unmatched_rules(view: View) -> list[UnmatchedRule]:
    """Rules whose `paths` matched in no session of all history."""
    rules = waiting_rules(view.scope)
    return [UnmatchedRule(rule.path, view.text(rule.text), rule.sessions) for rule in rules]


def repeats(view: View) -> list[Repeat]:
    """Lines of eight words or more, whatever their case and punctuation."""
    sets: Counter[tuple[Entry, ...]] = Counter()

    @functools.cache
    def files(bundle: int) -> list[Entry]:
        return [e for e in view.entries(bundle) if e.kind in INSTRUCTION_KINDS and e.is_held]

    for bundles, boots in Counter(boot.bundles for boot in view.boots).items():
        by_path = {entry.path: entry for bundle in bundles for entry in files(bundle)}
        sets[tuple(by_path.values())] += boots
    lines_of = functools.cache(lambda text: long_lines(view.text(text)))
    found: dict[tuple[str, str], Repeat] = {}
    for members, boots in sets.items():
        for repeat in repeats_in((e.path or e.name, lines_of(e.text or 0)) for e in members):
            pair = repeat.paths[0], repeat.paths[1]
            repeat.boots = boots + (found[pair].boots if pair in found else 0)
            found[pair] = repeat
    return sorted(found.values(), key=lambda repeat: (-repeat.chars * repeat.boots, repeat.paths))


def repeats_in(files: Iterable[tuple[str, list[tuple[str, str]]]]) -> list[Repeat]:
    """In one boot, given each file's path and `long_lines`."""
    first_in: dict[str, str] = {}
    twice = defaultdict(list)
    for path, worded in files:
        for words, line in worded:
            if words in first_in:
                twice[first_in[words], path].append(line)
            first_in.setdefault(words, path)
    return [
        Repeat(list(pair), len(lines), sum(map(len, lines)), 1, lines[0][:_SHOWN_CHARS])
        for pair, lines in twice.items()
    ]


def long_lines(text: str) -> list[tuple[str, str]]:
    """The words of each, and the line as written."""
    worded = ((_WORDS.findall(line.casefold()), line.strip()) for line in text.split("\n"))
    return [(" ".join(words), line) for words, line in worded if len(words) >= _MIN_WORDS]
