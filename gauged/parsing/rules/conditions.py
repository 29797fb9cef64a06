"""Does a rule depend on something that one tool call does not show, such as "unless asked"?"""

import re
from collections.abc import Iterable

from gauged.parsing.rules import grammar

WORD = re.compile(
    r"\b(?:unless|except|excepting|without|until|while|whenever|if|when|where|before|after|during"
    r"|once|other than|generally|usually|ideally|sparingly|casually|unnecessarily|twice|again"
    r"|first|possible|unprompted|proactively|automatically)\b"
)
_NONE = re.compile(
    r"\b(?:even (?:if|when|after|for)\b[^,.;]*|without exceptions?|no exceptions?|when in doubt"
    r"|when (?:file )?(?:running|executing|committing|staging|pushing|searching|installing|invoking"
    r"|adding (?:dependencies|packages)|working (?:in|on) this)\b)"
)
_LEAVE = r"(?:permission|approval|consent|confirm)"
_EXCEPTION = re.compile(
    r"(?:^|[—;(,\u2013-] ?|\bbut )(?:unless|except|(?:the (?:only|one|sole) )?exceptions?\b"
    rf"|only (?:\w+ ){{0,4}}(?:if|when|after|for|with (?:\w+ )?{_LEAVE})"
    r"|(?:always )?ask (?:\w+ ){0,2}(?:first|before (?:\w+ing|you \w+) (?:so|it|this|them))"
    rf"|without asking|(?:without|wait for|get|ask for) [^.;]{{0,50}}{_LEAVE})"
)
_OPENING = re.compile(
    r"^\W*(?:if|when|whenever|while|during|before|after|until|once"
    r"|in (?:ci|production|scripts|tests))\b"
    r"|^\W*(?:in|inside|under|within|on) (?!this|general|short|all|any|every|the (?:repo|proj))"
    r"[^,]{1,30},|^\W*(?:\w+ only|production|windows|macos|linux)\W*$"
    rf"|\b(?:unless|except|without (?:asking|(?:\w+ ){{0,2}}{_LEAVE}))"
)
_IN_BRACKETS = re.compile(r"\s*\((?:if|when|where|while|without|until)\b")
_REMARK = re.compile(r"\([^()]*\)|: .*")


def opens_with_one(text: str) -> bool:
    """Of a heading, the lead of a list, or the start of a sentence."""
    return bool(_OPENING.search(_NONE.sub("", text)))


def applies(sentence: str, start: int, end: int, following: Iterable[str]) -> bool:
    """To the ban at that place. One in a reason, as in "it hangs if idle", does not."""
    rest = _NONE.sub("", sentence[end:])
    own = grammar.CLAUSE_END.split(_REMARK.sub("", rest))[0]
    clause = grammar.clause_before(sentence, start) + sentence[start:end]
    return bool(
        WORD.search(_NONE.sub("", clause) + own)
        or opens_with_one(sentence[:start])
        or _EXCEPTION.search(rest)
        or _IN_BRACKETS.match(rest)
        or any(_EXCEPTION.match(_NONE.sub("", one)) for one in following)
    )
