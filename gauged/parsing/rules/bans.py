"""What one sentence forbids."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gauged.parsing.invocations import program_name
from gauged.parsing.rules import conditions, grammar, names
from gauged.parsing.rules.checks import Check
from gauged.parsing.rules.commands import Command
from gauged.parsing.rules.objects import Objects, commands_after, paths_after, recommended
from gauged.parsing.rules.prose import MARK, Prose

_NO_SUBJECT = re.compile(
    r"(?:\b(?:from|by|via|with|using|run|see|edit|change|update|instead)\b[^,;:]*"
    rf"|{MARK} in )$"
)
_IS_SOURCE = re.compile(r" (?:generates|produces|builds|writes|is the source)")
_NO_CONTRAST = re.compile(
    r"\b(?:is|are|do|does|did|will|can|could|would|need|but|why|to|or) $"
    r"|\b(?:never|don't|do not|avoid)\b[^,:;(—]*$"
)
_CHOOSES = re.compile(r"\b(?:uses?|using|run|prefer|stage|commit|install|add|via|with|through)\b")
_EDITING = re.compile(r"^ (?:hand-)?(?:editing|modifying)")
_RUNNING = re.compile(r"^ (?:running|invoking)")
_CAN_WRITE = ("awk", "cat", "echo", "perl", "sed")
# A ban on one of these for some purpose says nothing of its other uses.
_GENERAL = ("bash", "bun", "curl", "deno", "node", "perl", "python", "ruby", "sh")

Said = tuple[Check, str] | None
"""A check, and the words after the last thing that it names."""


class Ban(NamedTuple):
    check: Check
    start: int
    end: int
    """With `start`, where it stands in its sentence."""


class Bans:
    """`earlier` are the sentences before, in which "it" may find its meaning."""

    def __init__(self, prose: Prose, text: str, earlier: Sequence[str]) -> None:
        self._prose, self._text, self._earlier = prose, text, earlier

    def __iter__(self) -> Iterator[Ban]:
        text = self._text
        for phrase, read in (
            (grammar.NEGATION, self._negated),
            (grammar.CONTRAST, self._contrasted),
            (grammar.PASSIVE, self._passive),
            (grammar.LEAVE_ALONE, self._left_alone),
        ):
            for first in phrase.finditer(text):
                found: re.Match[str] | None = first
                while found and (said := read(found)):
                    yield Ban(said[0], found.start(), end := len(text) - len(said[1]))
                    found = grammar.FURTHER.match(text, end) if phrase is grammar.NEGATION else None

    def _negated(self, found: re.Match[str]) -> Said:
        """As in "never run X" and "do not edit Y"."""
        no, verbs, after = found["no"], found["verbs"] or "", self._text[found.end() :]
        before = grammar.clause_before(self._text, found.start())
        may_contrast = no in ("not", "never") and not verbs and found.start()
        if may_contrast and (said := self._contrasted(found)):
            return said
        if no == "not" or not (found.re is grammar.FURTHER or _is_order(before)):
            return None
        edits, deletes = bool(grammar.EDITS.search(verbs)), bool(grammar.DELETES.search(verbs))
        edits |= verbs.endswith("add") and bool(re.match(rf" (an? )?{MARK} files?\b", after))
        if edits or deletes:
            paths = paths_after(self._prose, after, is_file="edit" in verbs)
            if edits and not paths:
                paths = self._referred_to(found.start(), grammar.PRONOUN.sub("", after, count=1))
            if paths and _is_whole(paths.tail):
                some = tuple(paths.paths)
                return Check(unedited=some * edits, undeleted=some * deletes), paths.tail
        runs = bool(grammar.RUNS.search(verbs))
        if runs or not verbs or grammar.USES.search(verbs):
            other = recommended(self._prose, f"{before};{grammar.CLAUSE_END.split(after, 1)[-1]}")
            named = commands_after(self._prose, after, is_run=runs, is_described=bool(verbs))
            if (
                not named
                and verbs
                and any(one.operands and names.is_known(one) for one in other.commands)
            ):
                named = commands_after(self._prose, after, is_run=True)
                named.commands[:] = filter(names.is_known, named.commands)
            # "No `curl`" can describe a machine, or list what is not needed.
            is_plain = all(one.detail or one.program == "sudo" for one in named.commands)
            if named and (no != "no" or is_plain or recommended(self._prose, self._text)):
                return _of_commands(named, None if runs else grammar.PURPOSE)
        return None if no == "no" else self._in_words(verbs + after)

    def _contrasted(self, found: re.Match[str]) -> Said:
        """In "use X, not Y" and "edit X, never Y", the verb before holds for both."""
        before, after = self._text[: found.start()], self._text[found.end() :]
        clause = grammar.clause_before(before.rstrip(" —\u2013-;"), len(before))
        if not clause.strip() and found.re is grammar.CONTRAST:
            clause = after.rpartition(", ")[2]
        if grammar.DESCRIBES.search(_last_part(clause.rstrip(" ("))) or _NO_CONTRAST.search(before):
            return None
        if found[0] == "over" and not re.search(r"\b(prefer|favou?r|use|choose)", clause):
            return None
        if grammar.EDITS.search(clause) or _EDITING.match(after):
            paths = paths_after(self._prose, _EDITING.sub("", after))
            if output := not paths and grammar.THE_OUTPUT.match(after):
                paths = self._referred_to(0, after[output.end() :])
            if paths and _is_whole(paths.tail):
                return Check(unedited=tuple(paths.paths)), paths.tail
        other = recommended(self._prose, clause)
        if not (other or _CHOOSES.search(clause)):
            return None
        known = [one for one in other.commands if names.as_command(str(one), is_run=False)]
        is_run = bool(known or other.tools or _RUNNING.match(after))
        named = commands_after(self._prose, _RUNNING.sub("", after), is_run=is_run)
        # A program can be preferred to a library. Only a whole command vouches for the other.
        if not any(one.detail for one in known):
            named.commands[:] = filter(names.is_known, named.commands)
        return _of_commands(named, re.compile("for |to ")) if named else None

    def _passive(self, found: re.Match[str]) -> Said:
        """As in "X must not be edited" and "Y is forbidden"."""
        subject = _last_part(grammar.clause_before(self._text, found.start()))
        tail = self._text[found.end() :]
        if not _is_whole(tail):
            return None
        if found["edited"] or found["frozen"]:
            paths = paths_after(self._prose, subject)
            if re.fullmatch(r"\s*(it|they|this file|these( files)?)( .* and)? ", subject):
                paths = self._referred_to(0, "")
            is_subject = re.fullmatch(r"\s*((is|are)\b.* and )?", paths.tail)
            return (Check(unedited=tuple(paths.paths)), tail) if paths and is_subject else None
        named = commands_after(self._prose, re.sub(r"^\s*(the )?use of", "", subject), is_run=False)
        check = Check(tuple(named.commands), tuple(named.tools))
        return (check, tail) if named and not named.tail.strip() else None

    def _left_alone(self, found: re.Match[str]) -> Said:
        tail, paths = self._text[found.end() :], paths_after(self._prose, found[1])
        if grammar.PRONOUN.fullmatch(found[1]):
            paths = self._referred_to(found.start(), "")
        is_order = _is_order(grammar.clause_before(self._text, found.start()))
        is_rule = paths and is_order and not paths.tail.strip() and _is_whole(tail)
        return (Check(unedited=tuple(paths.paths)), tail) if is_rule else None

    def _in_words(self, after: str) -> Said:
        for phrase, typed in grammar.IN_WORDS.items():
            if (found := phrase.match(after)) and (command := Command.of(typed)):
                commands, tail = [command], after[found.end() :]
                if "push" in typed and (to := grammar.TO_BRANCH.match(tail)):
                    branches = (self._prose.names_in(one) or [one] for one in to.groups() if one)
                    commands = [command._replace(operands=("push", *one)) for one in branches]
                    tail = tail[to.end() :]
                rest = grammar.after_harmless(tail)
                if re.match(r"$|[.!;,(—]|- ", rest) or conditions.WORD.match(rest):
                    return Check(tuple(commands)), tail
        return None

    def _referred_to(self, end: int, tail: str) -> Objects:
        """The paths that "it" stands for: the nearest that are not what it is made from."""
        for text in (self._text[:end], *reversed(self._earlier)):
            for mark in re.finditer(MARK, text):
                paths = paths_after(self._prose, text[mark.start() :])
                is_other = _NO_SUBJECT.search(text[: mark.start()]) or _IS_SOURCE.match(paths.tail)
                if paths and not is_other:
                    return paths._replace(tail=tail)
        return Objects([], [], [], tail)


def _last_part(clause: str) -> str:
    return re.split(r"[:(]", clause)[-1]


def _is_order(before: str) -> bool:
    """In "scripts must be quick and never call X", the scripts are meant."""
    goes_on = re.search(r"\b(and|but|so|then) $", before)
    is_described = goes_on and grammar.DESCRIBES.search(_last_part(before))
    return bool(grammar.ADDRESSES_AGENT.search(before)) and not is_described


def _is_whole(tail: str) -> bool:
    """Nothing narrows the rule to a place or a purpose. A condition is found apart."""
    rest = grammar.after_harmless(tail)
    is_end = grammar.ENDS.match(rest) or conditions.WORD.match(rest)
    return bool(is_end) and not grammar.NARROWS_LIST.match(rest)


def _of_commands(named: Objects, purpose: re.Pattern[str] | None) -> Said:
    """`purpose` is what may follow them without making the rule narrower than their use."""
    rest, commands = grammar.after_harmless(named.tail), named.commands
    to_write = grammar.TO_WRITE.match(rest)
    if not _is_whole(rest):
        is_all = re.match("for (all|any|running|executing)|to (run|execute)", rest)
        commands = [
            c for c in commands if is_all or c.detail or program_name(c.program) not in _GENERAL
        ]
        if not (purpose and purpose.match(rest) and (commands or named.tools)):
            return None
    is_direct = re.match(r"\s*(directly|globally)", named.tail)

    def refined(command: Command) -> Command:
        name = program_name(command.program)
        is_bare = command.is_bare or name == "python" or (is_direct and name not in ("git", "sudo"))
        return command._replace(is_bare=bool(is_bare), writes=bool(to_write) and name in _CAN_WRITE)

    return Check(tuple(map(refined, commands)), tuple(named.tools)), named.tail
