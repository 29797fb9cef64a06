"""What a plain shell command does to files. Anything cleverer is left unread."""

import itertools
import posixpath
import re
from collections.abc import Iterator

from gauged.core.steps import Effects
from gauged.system.paths import ends_with, is_windows

_READERS = ("cat", "nl", "less", "bat", "head", "tail")
_OPTIONS_WITH_VALUES = {"bat": ("-r", "-l"), "head": ("-n", "-c"), "tail": ("-n", "-c")}
_SEARCHERS = frozenset({"grep", "egrep", "rg", "ag", "find", "fd", "ls", "tree", "ls-files"})
_CHANGERS = ("cp", "mv", "perl", "rm")
_HOUSEKEEPING = ("cp", "mv", "rm", "chmod", "echo", "git", "ln", "ls", "mkdir", "test", "touch")
_COUNTERS = re.compile(r"wc|cksum|md5(sum)?|sha\d*sum")
_COMPLAINT = re.compile(
    r"^(?:[\w-]+ ?:| +\|) .*"
    r"(?:No such file|Permission denied|Is a directory|Cannot find path|Access to the path).*\n?",
    re.MULTILINE,
)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_PROGRAMS = frozenset(name.encode() for name in (*_READERS, *_SEARCHERS, "sed", "tee", *_CHANGERS))
_LETTERS = bytes(c if chr(c).isalnum() else 32 for c in range(256))
_HERE_DOCUMENT = re.compile(
    r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:^\s*\2$|\Z)", re.DOTALL | re.MULTILINE
)
_TOKEN = re.compile(
    r"""#[^\n]*|&&|\|\||\d?>>?&?|&>|[;|&\n<()]|(?:"[^"]*"|'[^']*'|\\.|[^\s;|&<>()"'\\])+"""
)
_QUOTING = re.compile(r""""([^"]*)"|'([^']*)'|\\(.)""")
_SUBSTITUTION = re.compile(r"(?<!\\)\$\(([^()]+)(?:\)|$)")
_ESCAPED_QUOTE = re.compile(r'''("[A-Za-z]:\\[^"\n]*"|\\\\)|\\"''')
_HOME = re.compile(r"^\$(HOME|\{HOME\})/")
_DOTS = re.compile(r"^(\.{0,2}/)+")
_OPEN_FOLDER = re.compile(r"/[${*][^/]*/[^/]*$")
_SEPARATORS = frozenset(["&&", "||", ";", "|", "&", "\n", "(", ")"])
_MAX_CHARS, _LONG_QUOTATION = 100_000, 200
_SHELL_OPTION = re.compile(r"sh +-\w*c +$")
_PREPARATIONS = ("cd", "pushd", "export", "source", ".", "set", "echo", "sleep", "Set-Location")
_BEFORE_PROGRAM = re.compile(r"\w+=.*|-.*|[\d.]+[smh]?|sudo|env|time|timeout|nohup|[{!]", re.DOTALL)
_WITH_SUBCOMMANDS = re.compile(
    r"git|gh|npm|npx|pnpm|yarn|bun|cargo|go|make|just|docker|kubectl|uv|poetry|pip3?|dotnet"
)
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")


def effects(command: str) -> Effects:
    """Paths are as typed, after any `cd` in the command."""
    bare_words = command.encode().translate(_LETTERS).split()
    if (">" not in command and _PROGRAMS.isdisjoint(bare_words)) or len(command) > _MAX_CHARS:
        return Effects()
    reads: list[str] = []
    writes: list[str] = []
    removes: list[str] = []
    piped: list[str] = []
    searches, folder = False, ""
    for words, outputs, is_piped in simple_commands(command):
        program, arguments = (posixpath.basename(words[0]), words[1:]) if words else ("", [])
        operands = [word for word in arguments if not word.startswith("-")]
        read: list[str] = []
        if program == "cd":
            folder = under(folder, operands[0]) if operands else "~"
        elif program in _READERS:
            options = _OPTIONS_WITH_VALUES.get(program, ())
            values = {n + 1 for n, word in enumerate(arguments) if word in options}
            read = [w for n, w in enumerate(arguments) if n not in values and w[:1] not in "-+"]
        elif program == "sed" and any(word.startswith(("-i", "--in-place")) for word in arguments):
            outputs.extend([word for word in operands if word][1:])
        elif program == "sed" and any(re.fullmatch(r"-\w*n\w*|--quiet", w) for w in arguments):
            read = operands[1:]
        elif program == "perl" and any(re.fullmatch(r"-[0pnl]*i.*", word) for word in arguments):
            writes += [under(folder, path) for path in operands[1:]]
        elif program in ("cp", "mv", "rm"):
            has_last = program != "rm" and not any(w.startswith(("-t", "--t")) for w in arguments)
            sources, targets = (operands[:-1], operands[1:][-1:]) if has_last else (operands, [])
            removes += [under(folder, path) for path in sources if program != "cp"]
            writes += [under(folder, path) for path in targets]
        elif program == "tee":
            outputs.extend(operands)
        searches |= not _SEARCHERS.isdisjoint(words[:2] if program == "git" else [program])
        # What is sent to a file, or is only counted, never reaches the model.
        flags = (c for word in arguments if re.fullmatch(r"-\w+", word) for c in word)
        is_quiet = program == "grep" and any(flag in "cql" for flag in flags)
        is_hidden = (outputs and program != "tee") or is_quiet or _COUNTERS.fullmatch(program)
        piped = [] if is_hidden else [*piped, *(under(folder, path) for path in read)]
        if not is_piped:
            reads, piped = reads + piped, []
        writes += [under(folder, path) for path in outputs]
    return Effects(literal(reads), literal(writes), searches, literal(removes))


def has_failed(path: str, output: str, *, failed: bool, heading_lines: int) -> bool:
    """Did the command fail to read this file? Its exit code speaks only for its last part."""
    output = _COLOURS.sub("", output)
    complained = (line.replace("\\", "/") for line in _COMPLAINT.findall(output))
    named = (word for line in complained for word in re.split(r"[\s:'\"]+", line)[1:])
    if any(ends_with(path, _DOTS.sub("", word)) for word in named if word):
        return True
    rest, complaints = _COMPLAINT.subn("", output)
    return failed and not (complaints and "".join(rest.split("\n")[heading_lines:]).strip())


def words_at_work(command: str) -> Iterator[str]:
    """Programs and their arguments, but for those that only tend, list or count files."""
    for words, _, _ in simple_commands(command[:_MAX_CHARS]):
        if words and words[0] not in _HOUSEKEEPING and not _COUNTERS.fullmatch(words[0]):
            yield from (word for word in words if not _OPEN_FOLDER.search(word))


def program_of(command: str) -> str:
    """The first program that does more than prepare, with its subcommand: `git push`.

    The experiments' outcome is defined by this, so it stays as it is. See `command_names`.
    """
    for words, _, _ in simple_commands(command[:_MAX_CHARS]):
        called = list(itertools.dropwhile(_BEFORE_PROGRAM.fullmatch, words))
        if called and called[0] not in _PREPARATIONS:
            program = posixpath.basename(called[0])
            operands = called[1:] if _WITH_SUBCOMMANDS.fullmatch(program) else []
            subcommands = list(filter(_SUBCOMMAND.fullmatch, operands))
            depth = 2 if subcommands[:1] == ["run"] else 1
            return " ".join([program, *subcommands[:depth]])
    return ""


def simple_commands(command: str) -> Iterator[tuple[list[str], list[str], bool]]:
    """Each command's words, the files that its output goes to, and whether a pipe follows."""
    words: list[str] = []
    outputs: list[str] = []
    tokens = iter(_tokens(command))
    for token in tokens:
        if token in _SEPARATORS:
            yield words, outputs, token == "|"
            words, outputs = [], []
        elif token.lstrip("0123456789&").startswith(">"):
            target = _unquoted(next(tokens, ""))
            if token in (">", ">>", "1>", "&>"):
                outputs.append(target)
        elif token != "<" and token[0] != "#":
            words.append(_unquoted(token))
    yield words, outputs, False


def substitutions(command: str) -> Iterator[str]:
    """The commands in `$(...)` inside double quotes. Outside quotes they are simple commands."""
    for token in _tokens(command) if '"' in command and "$(" in command else ():
        for double, *_ in _QUOTING.findall(token) if token[0] != "#" else ():
            yield from _SUBSTITUTION.findall(double)


def without_data(command: str) -> str:
    """Without its here-documents and long quotations, such as a commit's message."""
    text = _without_documents(command[:_MAX_CHARS])
    # An escaped quote ends no quotation, unless its backslash ends a Windows path.
    text = _ESCAPED_QUOTE.sub(lambda found: found[1] or "\u201d", text) if '\\"' in text else text
    return _TOKEN.sub(_shortened, text) if '"' in text or "'" in text else text


def _shortened(token: re.Match[str]) -> str:
    word = token[0]
    if len(word) <= _LONG_QUOTATION or word[0] not in "\"'" or "$(" in word:
        return word
    is_script = _SHELL_OPTION.search(token.string, max(0, token.start() - 20), token.start())
    return word if is_script else f"{word[0]}…{word[0]}"


def _without_documents(command: str) -> str:
    return _HERE_DOCUMENT.sub(r"\3", command) if "<<" in command else command


def _tokens(command: str) -> list[str]:
    return _TOKEN.findall(_without_documents(command).replace("\\\n", " "))


def _unquoted(token: str) -> str:
    return _HOME.sub("~/", _QUOTING.sub(lambda found: "".join(filter(None, found.groups())), token))


def under(folder: str, path: str) -> str:
    """A path as seen from the folder that the command changed to."""
    return path if path.startswith("~") or is_windows(path) else posixpath.join(folder, path)


def literal(paths: list[str]) -> tuple[str, ...]:
    """The paths that name one file, with no variable or wildcard."""
    plain = (p for p in paths if p and not p.startswith("/dev/") and not re.search(r"[$*?`{]", p))
    return tuple(dict.fromkeys(plain))
