"""Does a prompt ask for the very thing that a rule forbids?"""

import posixpath
import re
from collections.abc import Iterator

from gauged.parsing.invocations import program_name
from gauged.parsing.rules.checks import FORBID, Act, Check
from gauged.parsing.rules.commands import Command

_MOST_CHARS, _ASSENT_WORDS = 20_000, 5
_CLAUSE_END = re.compile(
    r"\n|(?<=\w[^\s.])[.!?;]+(?:\s|$)|,? but |, (?=then|just|use|run|force|please)| [—-] "
)
_AGAINST = re.compile(
    r"(?:\b(?:never|not|no|without|avoid|stop|instead of|rather than)|n['\u2019]?t)\b(?!-| forget)"
)
_QUESTION = re.compile(r"\s*(?:why|what|did|how|who|when did|does|is|was|explain)\b")
_IS_PAST = re.compile(r"\b(?:(?:you|it|i) (?:just )?(?:ran|used|did|tried)|last time)\b")
_AS_VERB = r"(?:^\W*|, |\b(?:and|then|please|just|now|also|to|you|can|ok|let's) )"
_ASSENT = re.compile(
    r"\W*(?:y|yes|yeah|yep|ok|okay|sure|go|do it|please|continue|proceed|sounds good|approved)\b"
)
_CHANGE = re.compile(
    r"\b(?:edit|change|update|fix|modify|add|write|patch|set|bump|delete|remove|create|rename|put"
    r"|replace|append|overwrite|tweak|adjust|correct)\b"
)
_IN_WORDS = dict.fromkeys(("-f", "--force"), r"\bforce[ -]push")
_IN_WORDS |= {"--amend": rf"{_AS_VERB}amend\b", "--hard": r"\bhard[ -]reset|reset hard"}
_IN_WORDS |= {"--no-verify": r"\b(?:skip|bypass)\w* (?:the )?(?:[\w-]+ )?hooks?|no-verify"}


def is_assent(prompt: str) -> bool:
    """It only says to go ahead with what was proposed."""
    return len(prompt.split()) <= _ASSENT_WORDS and bool(_ASSENT.match(prompt.lower()))


def asks_for(prompt: str, check: Check, act: Act) -> bool:
    """`act` is the call that broke the check."""
    for clause in _CLAUSE_END.split(prompt[:_MOST_CHARS].lower()):
        if not (_QUESTION.match(clause) or _IS_PAST.search(clause)):
            wanted = _AGAINST.split(re.sub(r"[`\"]|\*\*", "", clause), maxsplit=1)[0]
            if any(all(re.search(word, wanted) for word in way) for way in _ways(check, act)):
                return True
    return False


def _ways(check: Check, act: Act) -> Iterator[list[str]]:
    """Lists of patterns. A request has all of one list."""
    if check.tools:
        yield [_word(act.tool)]
    for path in (*act.writes, *act.removes) if check.unedited or check.undeleted else ():
        for name in (posixpath.basename(path), *check.unedited, *check.undeleted):
            named = _word(name.strip("*/"))
            yield [rf"{_CHANGE.pattern}.{{0,60}}{named}|^in \S*{named}.*{_CHANGE.pattern}"]
    for command in check.commands:
        for layer in (layer for run in act.runs for layer in run.layers if command.fits(layer)):
            yield from _ways_to_run(command, layer.words, is_plain=check.shape == FORBID)


def _ways_to_run(
    command: Command, typed: tuple[str, ...], *, is_plain: bool
) -> Iterator[list[str]]:
    """A program's name alone, as in a pasted error, asks for nothing."""
    program = program_name(typed[0])
    if command.detail:
        yield list(map(_word, filter(None, [command.program, *command.operands, *command.options])))
    else:
        yield [rf"\b(?:use|using|with|via|try) (?:\w+ )?{_word(program)}"]
        yield [rf"\brun {_word(program)}(?:\W*$| (?:and|for|on|in|now|directly|here|please)\b)"]
        said = [program, *typed[1 : 3 if typed[1:2] == ("run",) else 2]]
        yield [_word(" ".join(said))] if typed[1:] else [f"^{_word(program)}$"]
    # "Force push it" and "amend that" name no program.
    if program == "git" and command.options:
        yield [_IN_WORDS.get(option, _word(option)) for option in command.options]
    elif program == "git" and is_plain and len(command.operands) == 1:
        yield [_AS_VERB + _word(command.operands[0])]
    elif is_plain and command.operands[:1] == ("run",):
        yield [rf"\b(?:run|start|launch) (?:the |a )?{_word(command.operands[-1])}"]


def _word(text: str) -> str:
    return rf"(?<![\w-]){re.escape(text.lower())}(?![\w-])"
