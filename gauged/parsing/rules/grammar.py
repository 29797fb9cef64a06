"""The phrases by which English forbids a thing. They are matched against `prose.Sentence`s."""

import re

from gauged.parsing.rules.prose import MARK

_ADVERBS = (
    r"(?:,? (?:ever|never|manually|directly|automatically|also|accidentally"
    r"|hand(?= )|attempt to|try to|under any circumstances),?)*"
)
_RUN = r"run(?:ning)?|execut(?:e|ing)|invok(?:e|ing)|launch(?:ing)?|start(?:ing)?|issue|re-?run"
_USE = (
    r"us(?:e|ing)|call(?:ing)?|pass(?:ing)?|do|reach for|fall back (?:to|on)|resort to|shell out to"
    r"|suggest|(?:commit|push|stage|install|bypass|skip)(?: [\w-]+){0,2} (?:with|via|using)"
)
_EDIT = (
    r"(?:hand-?)?(?:edit(?:ing)?|modify(?:ing)?|writ(?:e|ing))|chang(?:e|ing)|touch(?:ing)?"
    r"|updat(?:e|ing)|overwrit(?:e|ing)|alter(?:ing)?|patch|(?:re-?)?creat(?:e|ing)|reintroduce"
    r"|make (?:any |manual |direct )?(?:changes|edits|modifications)"
)
_DELETE = r"delet(?:e|ing)|remov(?:e|ing)"
_OTHER = r"read|open|view|commit|stage|add|move|rename|(?:re)?format|refactor|generate|regenerate"
_VERB = rf"(?:{_RUN}|{_USE}|{_EDIT}|{_DELETE}|{_OTHER})\b"
_VERBS = rf"(?P<verbs> {_VERB}(?:(?:,|,? or|,? and| ?/){_ADVERBS} ?{_VERB})*)"
RUNS, USES, EDITS, DELETES = (
    re.compile(rf"\b(?:{verbs})\b") for verbs in (_RUN, _USE, _EDIT, _DELETE)
)

NEGATION = re.compile(
    r"(?P<no>\b(?:never|do not|don'?t|(?:must|should|shall|may) not|mustn't|shouldn't|avoid"
    r"|under no circumstances?(?: should you)?"
    r"|refrain from|(?:are )?not allowed to|(?:are )?forbidden (?:to|from)|no|not)\b"
    r"|\b(?:forbidden|banned|prohibited|disallowed)(?: commands?)?(?= ?:)|[❌🚫⛔]\ufe0f?)"
    rf"{_ADVERBS}(?: ?:)?{_ADVERBS}{_VERBS}?"
)
FURTHER = re.compile(rf"(?: directly| manually| by hand|\))?,? (?P<no>n?or){_ADVERBS}{_VERBS}")
"""The second half of "never run this or edit that"."""
CONTRAST = re.compile(r"\b(?:instead of|rather than|in (?:place|lieu) of|in preference to|over)\b")
_DONE = r"(?:hand-)?edited|modified|changed|touched|updated|written|overwritten"
PASSIVE = re.compile(
    r"\b(?:(?:must|should|shall|may|is|are) (?:not|never)(?: to)? be(?: \w+ly)?"
    rf" (?:(?P<edited>{_DONE})|run|used|executed|invoked|called)"
    r"|(?:is|are) (?:strictly |absolutely )?(?:forbidden|banned|prohibited|not allowed|disallowed"
    r"|not permitted|(?P<frozen>read-only|off[- ]limits|never hand-edited)))\b"
)
LEAVE_ALONE = re.compile(r"\b(?:leave|keep)( .{1,40}?) (?:untouched|(?<!it )alone|unmodified)\b")
PRONOUN = re.compile(
    r"(?: (?:in|to))?(?: (?:it|them|(?:(?:any )?files |anything )?here"
    r"|(?:this|these|that|those|the)(?: generated)?(?: files?| folder| directory| output)?)\b)?"
)
THE_OUTPUT = re.compile(r" the (?:generated |compiled |built )?(?:output|files?|result)\b")

CLAUSE_END = re.compile(
    r" [—\u2013|-]+ |[—;]|\b(?:because|since|so that|otherwise|which)\b|\bas (?=it|th)"
)
_AGENT = (
    r"you|we|i|claude(?: code)?|codex|ai|llms?|agents?|assistants?|contributors|please|project"
    r"|repo|repository|codebase|monorepo|workspace|commands?|manager|runner|runtime|tooling"
)
ADDRESSES_AGENT = re.compile(
    rf"(?:^|[^\w\s{MARK[1:-1]}]|\b(?:and|but|so|then|also|important|critical|note|absolutely))\s*$"
    rf"|\b(?:{_AGENT})(?: (?:must|should|shall|will|are|do|can|absolutely|strictly))* $"
)
"""What can stand before "never" in an order, as against a statement about some program."""
DESCRIBES = re.compile(
    rf"(?:\b(?!(?:{_AGENT}|always|that|it|this)\b)\w+|{MARK}) (?:must|should|shall|will|can|may"
    r"|runs|calls|invokes|uses|executes|does|spawns|installs|builds|writes|reads|returns|means"
    r"|shells|was|were)\b"
)

HARMLESS = re.compile(
    r"(?:\s*(?:(?:directly|manually|by hand|yourself|ever|at all|anywhere|here|locally|anymore"
    r"|whatsoever|globally|(?:from )?(?:in|inside|within) claude(?: code)?"
    r"|for (?:any reason|anything|everything|me)|in any way"
    r"|under any circumstances?|as part of (?:\w+ )?work|on (?:the host|your own|path)"
    r"|when \w+ing(?: \w+)?|(?:in|on|for|from|inside|within|throughout|across)"
    r" (?:this|the|our|any|an?)(?: \w+)? (?:repo|repository|project|codebase|monorepo|workspace"
    r"|session|workflow|environment|machine)|(?:in|via|through|from) (?:the )?(?:bash|shell"
    rf"|terminal|command line)(?: tool)?)\b|on {MARK}(?=\))|via {MARK}(?: tool)?|[)\]\"']))*\s*"
)
"""What can follow the thing that is forbidden, and not narrow the rule."""
ENDS = re.compile(
    rf"$|[,.:;!(|+=/-]|[^\x00-\x7f{MARK[1:-1]}]"
    r"|(?:or|nor|and|but|instead|as(?! an? | the )|so|even|use)\b"
)
NARROWS_LIST = re.compile(
    r",? ?(?:or|and) (?!never|do not|don't)[^.;:—(]*\b(?:in|on|inside|against|to) (?!this)"
)
PURPOSE = re.compile(
    r"for (?:all|any|(?:\w+ )?\w+ing|(?:\w+ )+(?:operations|management|edits|search))\b"
    r"|to (?!the |an? |main|master|prod)\w+ "
)
TO_WRITE = re.compile(r"(?:for|to) (?:\w+ )?(?:edit|writ|creat|modif|chang|replac)")

IN_WORDS = {
    re.compile(rf" ?(?:{phrase})\b"): command
    for phrase, command in (
        (r"force[- ]?push(?:ing|es)?", "git push --force"),
        (r"amend(?:ing)?(?: (?:a |any )?commits?)?", "git commit --amend"),
        (r"push(?:ing)?(?: (?:changes|commits|code))?(?: to (?:the )?remote)?", "git push"),
        (
            r"(?:(?:make|create) (?:any )?(?:git )?)?commits?(?: changes| code| anything)?",
            "git commit",
        ),
        (r"rebase|rebasing", "git rebase"),
        (r"(?:skip|bypass)(?: git| pre-commit| commit)? hooks", "git --no-verify"),
    )
}
"""Git's everyday commands, as people say them."""
TO_BRANCH = re.compile(
    rf"(?: directly)? to (?:the )?(main|master|{MARK})(?: ?(?:/|or) ?(master|{MARK}))?(?: branch)?"
)


def clause_before(text: str, end: int) -> str:
    return CLAUSE_END.split(text[:end])[-1]


def after_harmless(tail: str) -> str:
    return HARMLESS.sub("", tail, count=1)
