"""What a plain PowerShell command does to files. Anything cleverer is left unread."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gauged.core.steps import Effects
from gauged.parsing import shell

_READERS = ("get-content", "gc", "cat", "type", "more")
_WRITERS = ("set-content", "add-content", "ac", "clear-content", "out-file")
_TEES = ("tee-object", "tee")
_COPIERS = ("copy-item", "copy", "cp", "cpi")
_MOVERS = ("move-item", "move", "mv", "mi")
_REMOVERS = ("remove-item", "rm", "del", "erase", "ri", "rename-item", "ren")
_FOLDER_CHANGERS = ("set-location", "cd", "sl", "chdir", "push-location", "pushd")
_SEARCHERS = ("get-childitem", "gci", "ls", "dir", "select-string", "sls", "findstr", "rg", "grep")
_COUNTERS = ("measure-object", "measure", "out-null", "get-filehash")
_HOUSEKEEPING = (*_COPIERS, *_MOVERS, *_REMOVERS, *_COUNTERS, "git", "new-item", "mkdir")
_LISTERS = ("get-childitem", "gci", "ls", "dir", "get-item", "test-path", "echo", "write-output")
_PATH_OPTIONS = ("-path", "-literalpath", "-filepath", "-lp")
_OTHER_OPTIONS = re.compile(
    r"-(totalcount|head|first|tail|last|enc(oding)?|readcount|delimiter|erroraction|ea|value"
    r"|inputobject|width|filter|include|exclude|newname|variable)"
)
_HERE_STRING = re.compile(r"""@(['"])\r?\n.*?(?:^\1@|\Z)""", re.DOTALL | re.MULTILINE)
_WHOLE_FILE = re.compile(
    r"""\[(?:System\.)?IO\.File\]::(Read|Write|Append)All(?:Text|Lines)\(\s*('[^']*'|"[^"]*")""",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"""#[^\n]*|&&|\|\||[\d*]?>>?(?:&\d)?|[;|\n(){},=]|(?:"[^"]*"|'[^']*'|[^\s;|>(){},="'])+"""
)
_QUOTES = re.compile(r""""([^"]*)"|'([^']*)'""")
_HOME = re.compile(r"^\$(home|env:userprofile|env:home)/", re.IGNORECASE)
_SIZE = re.compile(r"\.(count|length)", re.IGNORECASE)
_MAX_CHARS = 100_000


class _Command(NamedTuple):
    words: list[str]
    outputs: list[str]
    """The files that `>` sends its output to."""
    then: str
    """The bracket or separator that ends it."""

    @property
    def program(self) -> str:
        return self.words[0].lower() if self.words else ""

    def paths(self) -> tuple[list[str], list[str]]:
        """Its first argument, which can be a list, and its second."""
        named: dict[str, list[str]] = {}
        unnamed: list[list[str]] = []
        values: list[str] = []
        for before, word in zip(self.words, self.words[1:], strict=False):
            option = before.lower()
            if word == "," or word.startswith("-"):
                continue
            if option in (*_PATH_OPTIONS, "-destination") or _OTHER_OPTIONS.fullmatch(option):
                values = named["-path" if option in _PATH_OPTIONS else option] = []
            elif before != ",":
                unnamed.append(values := [])
            values.append(word)
        rest = iter(unnamed)
        return named.get("-path") or next(rest, []), named.get("-destination") or next(rest, [])


@dataclass
class _Block:
    """The whole script, or what stands between two brackets."""

    is_stored: bool = False
    """The output of its present statement goes to a variable or steers a branch."""
    piped: list[str] = field(default_factory=list)
    """The files whose text is in that output."""
    printed: list[str] = field(default_factory=list)

    def end_statement(self) -> list[str]:
        self.printed += [] if self.is_stored else self.piped
        self.is_stored, self.piped = False, []
        return self.printed


def effects(script: str) -> Effects:
    """Paths are as typed, after any change of folder, and have forward slashes."""
    writes: list[str] = []
    removes: list[str] = []
    searches, folder, blocks = False, "", [_Block()]
    for command in _commands(script) if len(script) <= _MAX_CHARS else ():
        program = command.program
        first, second = ([shell.under(folder, p) for p in paths] for paths in command.paths())
        if program in _FOLDER_CHANGERS:
            folder = first[0] if first else "$unknown"
        writes += first if program in (*_WRITERS, *_TEES) else []
        writes += second if program in (*_COPIERS, *_MOVERS) else []
        writes += [shell.under(folder, path) for path in command.outputs]
        removes += first if program in (*_MOVERS, *_REMOVERS) else []
        searches |= program in _SEARCHERS or command.words[:2] == ["git", "grep"]
        _follow_output(blocks, command, first if program in _READERS else [])
    reads = blocks[0].end_statement()
    return Effects(shell.literal(reads), shell.literal(writes), searches, shell.literal(removes))


def _follow_output(blocks: list[_Block], command: _Command, read: list[str]) -> None:
    """What is stored, sent to a file or only counted never reaches the model."""
    block, program = blocks[-1], command.program
    is_hidden = program in (*_WRITERS, *_COUNTERS) or bool(_SIZE.fullmatch(program))
    block.piped = [] if is_hidden or command.outputs else block.piped + read
    if command.then == "=":
        block.is_stored = True
    elif command.then in ("(", "{"):
        blocks.append(_Block(is_hidden or program in ("if", "elseif", "while", "switch")))
    elif command.then in (")", "}") and len(blocks) > 1:
        printed = blocks.pop().end_statement()
        blocks[-1].piped += printed
    elif command.then != "|":
        block.end_statement()


def words_at_work(script: str) -> Iterator[str]:
    """Programs and their arguments, but for those that only tend, list or count files."""
    for command in _commands(script[:_MAX_CHARS]):
        if command.program not in (*_HOUSEKEEPING, *_LISTERS):
            yield from (word for word in command.words if "*" not in word)


def _commands(script: str) -> Iterator[_Command]:
    script = _HERE_STRING.sub("''", re.sub(r"`\r?\n", " ", script))
    script = _WHOLE_FILE.sub(
        lambda call: f"({'gc' if call[1].lower() == 'read' else 'ac'} {call[2]}", script
    )
    words: list[str] = []
    outputs: list[str] = []
    tokens = iter(_TOKEN.findall(re.sub(r"\|\s+", "| ", script)))
    for token in tokens:
        if token in (";", "\n", "&&", "||", "|", "(", ")", "{", "}", "="):
            yield _Command(words, outputs, token)
            words, outputs = [], []
        elif token.lstrip("0123456789*").startswith(">"):
            target = "" if "&" in token else _unquoted(next(tokens, ""))
            outputs += [target] if token.rstrip(">") in ("", "1", "*") else []
        elif token != "&" and token[0] != "#":
            words.append(_unquoted(token))
    yield _Command(words, outputs, ";")


def _unquoted(token: str) -> str:
    plain = _QUOTES.sub(lambda found: found[1] or found[2] or "", token)
    return _HOME.sub("~/", plain.replace("\\", "/"))
