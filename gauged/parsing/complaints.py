"""The lines in which a program says that something is not there, or why it failed."""

import re

_EDGE_CHARS, _MAX_LINE_CHARS, _MAX_LINES = 1500, 300, 3
_ABSENT = re.compile(
    r"no such (?:file|command|option|task|target|service)|not found|does(?: not|n't) exist|enoent"
    r"|missing script|no rule to make target|no module named|can(?:not|'t) (?:find|open|access)"
    r"|could(?: not|n't) (?:find|resolve host)|is not recognized|is not a \w+ command"
    r"|(?:unknown|unrecognized|invalid|illegal|unexpected) (?:\w+ )?"
    r"(?:option|flag|argument|(?:sub)?command|choice|target|task|switch)"
    r"|does not contain recipe|no longer (?:supported|exists)|has been (?:removed|renamed)"
)
# A pipe or a later command can hide the exit code, but not the shell's own words.
_FROM_SHELL = re.compile(
    r"^[\w/().-]+:(?: line \d+:| ?\d+:)? (?:[^\s:]+: (?:No such file or directory|(?:command )?not"
    r" found)|(?:command not found|no such file or directory): \S+)$",
    re.MULTILINE,
)


def absence_in(output: str, *, failed: bool) -> str:
    """Empty if there is none near the output's start or end."""
    if len(output) > 2 * _EDGE_CHARS:
        output = f"{output[:_EDGE_CHARS]}\n{output[-_EDGE_CHARS:]}"
    if failed:
        lines = [line for line in output.split("\n") if _ABSENT.search(line.lower())]
    else:
        is_likely = "such file" in output or "not found" in output
        lines = _FROM_SHELL.findall(output) if is_likely else []
    return "\n".join(line.strip()[:_MAX_LINE_CHARS] for line in lines[:_MAX_LINES])


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:_MAX_LINE_CHARS]
