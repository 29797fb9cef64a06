"""Fingerprints of exactly eight words, and where a session was shown the ones that it repeated."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct, field

from gauged.core.steps import Action, Bundle, Call, Kind, Load, Prompt, Result, Step
from gauged.harnesses.memory import Subjects
from gauged.parsing import fingerprint

_WORDS = 8
# The harness's own ways of delivering memory. Everything else that it loads is another file.
_DELIVERIES = (Kind.MEMORY, Kind.HOOK, Kind.REMINDER, Kind.FRAMING)


class Shown(Struct):
    """Where a fingerprint stood in the session, other than in what the model wrote."""

    elsewhere: bool = False
    """In what the user gave it, in a file that was loaded, or in output from outside the memory."""
    in_index: bool = False
    files: set[str] = field(default_factory=set)
    """The files whose Read held it."""
    shell_files: list[set[str]] = field(default_factory=list)
    """For each command or search that printed it, the files that it is known to have read."""


def fingerprints(text: str) -> set[int]:
    return set(map(fingerprint.shingle, _runs(text)))


def quoted_in(text: str, sought: frozenset[int]) -> dict[int, bytes]:
    """The fingerprints that it holds, each with its words between blanks."""
    keyed = ((fingerprint.shingle(run), run) for run in _runs(text))
    return {key: b" %s " % b" ".join(run) for key, run in keyed if key in sought}


def shown(
    quoted: dict[int, bytes],
    steps: Iterable[Step],
    boot_text: Bundle,
    name_of: Callable[[str], str],
    subjects: Subjects,
) -> dict[int, Shown]:
    found = {key: Shown() for key in quoted}
    bundles = {boot_text}

    def holders(text: str) -> Iterator[Shown]:
        words = b" %s " % b" ".join(fingerprint.normal(text).split())
        return (found[key] for key, run in quoted.items() if run in words)

    for step in steps:
        if isinstance(step, Load):
            bundles.add(step.bundle)
        elif isinstance(step, Prompt) and step.source == "user":
            for one in holders(step.text):
                one.elsewhere = True
        elif isinstance(step, Result) and (call := step.call):
            if call.action is Action.READ and call.target:
                # A recalled memory can ride on a result, and is no part of the file.
                for one in holders(step.tool_text()):
                    one.files.add(name_of(call.target))
            elif call.action in (Action.SHELL, Action.SEARCH):
                for one in holders(step.text):
                    read = set(map(name_of, call.effects().reads))
                    one.shell_files.append(read)
                    one.elsewhere |= not (read or subjects.names_a_folder(_places(call, step)))
    for item in (item for bundle in bundles for item in bundle.items):
        for one in holders(item.text) if item.kind not in _DELIVERIES else ():
            one.in_index |= item.kind is Kind.MEMORY_INDEX
            one.elsewhere |= item.kind is not Kind.MEMORY_INDEX
    return found


def _places(call: Call, result: Result) -> str:
    """Whatever says where a search or a command looked. A hit starts with its file."""
    hits = (line.partition(":")[0] for line in result.text.split("\n"))
    return "\n".join([call.cwd or "", *call.texts(), *hits])


def _runs(text: str) -> Iterator[tuple[bytes, ...]]:
    words = fingerprint.normal(text).split()
    return zip(*(words[start:] for start in range(_WORDS)), strict=False)
