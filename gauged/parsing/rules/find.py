"""Finding the rules in an instruction file or a memory."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from gauged.parsing import outline
from gauged.parsing.outline import Statement
from gauged.parsing.rules import conditions, grammar
from gauged.parsing.rules.bans import Ban, Bans
from gauged.parsing.rules.checks import Check
from gauged.parsing.rules.commands import Command
from gauged.parsing.rules.objects import recommended
from gauged.parsing.rules.prose import Prose, Sentence

_MAY_FORBID = re.compile(
    r"n[o'\u2019]?ts?\b|\bno\b|never|avoid|refrain|instead|rather|\bover\b|(place|lieu) of|forbid"
    r"|preference|banned|prohibit|disallow|read-only|off.limits|untouched|unmodified|alone|[❌🚫⛔]",
    re.IGNORECASE,
)
_EXCEPTION = re.compile(r"(?i)\W*(exception|except|unless)\b")
_LIST_OF_BANS = re.compile(r"\W*(strictly )?(forbidden|banned|prohibited)( \w+){0,2}\W*")
_LEFT_OPEN = re.compile(
    r"( (any|of|the|these|this|those|following|below|commands?|files?|paths|directories|things"
    r"|tools|directly|manually|by hand|(unless|without) [\w ]+))*\W*"
)
Part = TypeVar("Part")


class Rule(NamedTuple):
    line: int
    text: str
    """The lines that its sentence stands on."""
    check: Check


class Found(NamedTuple):
    rules: list[Rule]
    conditional: list[Rule]
    """They would be rules, but for an "unless" or the like."""
    lines: list[int]
    """The numbers of all lines of prose, but for the headings."""


def rules_in(text: str) -> Found:
    found, source = Found([], [], []), text.split("\n")
    for statement, after in itertools.pairwise([*outline.statements(text), Statement(0, "", ())]):
        start = statement.line
        if not statement.is_heading:
            found.lines.extend(range(start, start + statement.text.count("\n") + 1))
        if _MAY_FORBID.search(" ".join([statement.text, *statement.leads])):
            is_excepted = _EXCEPTION.match(after.text)
            for first, last, is_conditional, check in _checks(statement):
                said = " ".join(map(str.strip, source[start - 1 + first : start + last]))
                rules = found.conditional if is_conditional or is_excepted else found.rules
                rules.append(Rule(start + first, said, check))
    return found


def _checks(statement: Statement) -> Iterator[tuple[int, int, bool, Check]]:
    """One for each line on which such a sentence begins, with the line on which it ends."""
    prose = Prose(statement.text)
    leads = ["".join(one.text for one in Prose(lead).sentences[-1:]) for lead in statement.leads]
    sentences = list(prose.sentences)
    bans = [_bans(prose, sentences, number) for number in range(len(sentences))]
    order = _order_in(next(filter(None, reversed(leads)), "")) if leads[1:] else None
    if order and bans and not bans[0]:
        sentences[0] = sentences[0]._replace(text=f"{order} {sentences[0].text}")
        bans[0] = _bans(prose, sentences, 0)
    is_led = any(map(conditions.opens_with_one, leads))
    merged: dict[tuple[int, bool], list[Check]] = defaultdict(list)
    ends: dict[int, int] = {}
    for number, (sentence, some) in enumerate(zip(sentences, bans, strict=True)):
        following = _near(sentence, sentences[number + 1 : number + 3])
        following = list(itertools.takewhile(lambda t: not grammar.NEGATION.match(t), following))
        for check, start, end in some:
            is_conditional = is_led or conditions.applies(sentence.text, start, end, following)
            merged[sentence.line, is_conditional].append(check)
            ends[sentence.line] = sentence.last_line
    others = list(map(_without, sentences, bans))
    for (line, is_conditional), checks in merged.items():
        whole = Check(*(_united(parts) for parts in zip(*checks, strict=True)))
        around = _near(Sentence(line, ends[line], ""), others)
        if any((check := _with_preferred(whole, prose, around))[:4]):
            yield line, ends[line], is_conditional, check


def _bans(prose: Prose, sentences: list[Sentence], number: int) -> list[Ban]:
    earlier = _near(sentences[number], sentences[:number][-2:])
    return list(Bans(prose, sentences[number].text, earlier))


def _near(sentence: Sentence, others: Iterable[Sentence]) -> list[str]:
    first, last = sentence.line - 1, sentence.last_line + 1
    return [one.text for one in others if one.last_line >= first and one.line <= last]


def _united(parts: Iterable[Iterable[Part]]) -> tuple[Part, ...]:
    return tuple(dict.fromkeys(itertools.chain(*parts)))


def _without(sentence: Sentence, bans: list[Ban]) -> Sentence:
    text = sentence.text
    for _, start, end in bans:
        text = text[:start] + ";" * (end - start) + text[end:]
    return sentence._replace(text=text)


def _with_preferred(check: Check, prose: Prose, around: list[str]) -> Check:
    found = [recommended(prose, text) for text in around]
    banned = {str(one) for one in check.commands}
    commands = (Command(*one[:3]) for one in _united(some.commands for some in found))
    tools = _united(some.tools for some in found)
    # A short option means something else to each program, so it is that of the one named.
    program = next((one.program for some in found for one in some.commands), "")
    owned = (
        one._replace(program=program) if re.fullmatch(r"-\w+", str(one)) else one
        for one in check.commands
    )
    return check._replace(
        commands=tuple(one for one in owned if one.program or one.options[0].startswith("--")),
        preferred=_united([[one for one in commands if one.program and str(one) not in banned]]),
        preferred_tools=tuple(tool for tool in tools if tool not in (*check.tools, "Bash")),
    )


def _order_in(lead: str) -> str | None:
    """What a lead such as "Never run these:" says of each item under it."""
    if _LIST_OF_BANS.fullmatch(lead):
        return "never edit" if re.search(r"files|paths", lead) else "never"
    if re.search(r"\bdo'?s\b|\bdo (and|/)", lead):
        return None
    lead = re.sub(r"don'ts|what not to do", "never", lead)
    for found in grammar.NEGATION.finditer(lead):
        if found["no"] not in ("no", "not") and _LEFT_OPEN.fullmatch(lead, found.end()):
            return "never" + (found["verbs"] or "").removesuffix(" do")
    return None
