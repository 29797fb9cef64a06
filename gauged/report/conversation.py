"""A conversation as text or Markdown. What anyone wrote stays text in both."""

import os
import re
import shlex
from collections.abc import Iterator

from gauged.core import words
from gauged.core.text import printable
from gauged.index.queries.conversation import Conversation, Thread, Turn
from gauged.report.markdown import escaped
from gauged.report.text import Page

_ONE_LINE_CHARS = 120
_SPEAKERS = {"prompt": "You", "reply": "Agent"}
NO_TURNS = "No message of it is on record."
DAMAGED = "A part of it is damaged, and is missing here. Run: gauged archive verify"


def facts(found: Conversation) -> str:
    said = [found.session, found.project and words.path(found.project)]
    said += [f"{words.minute(found.started_at)} to {words.minute(found.ended_at)}"]
    said += [
        found.machine and f"on {found.machine}",
        found.fork_of and f"a fork of {words.session_id(found.fork_of)}",
    ]
    return " · ".join(filter(None, said))


def resume_commands(found: Conversation) -> list[str]:
    """Empty if there is nothing to resume."""
    if not (resume := found.resume_line):
        return []
    name = shlex.quote(found.session)
    folder, restore = _folder(found), [f"gauged archive restore {name}"]
    resume = f"cd {shlex.quote(folder)} && {resume}" if folder else resume
    return [*restore, resume] if found.needs_restore or found.unscrubbed else [resume]


def resume_heading(found: Conversation) -> str:
    run = "run:" if _folder(found) else "run in its project's folder:"
    if found.unscrubbed:
        warning = f"{found.unscrubbed} still holds what was scrubbed"
        return f"{warning}. To resume it without that, move the file elsewhere and {run}"
    return f"To resume it, {run}"


def _folder(found: Conversation) -> str | None:
    folders = (found.project,) if found.machine else (found.cwd, found.project)
    return next((one for one in folders if one and os.path.isdir(one)), None)


def thread_title(thread: Thread) -> str:
    return f"Subagent {thread.agent}" + (f" ({thread.agent_type})" if thread.agent_type else "")


def speaker(turn: Turn, thread: Thread) -> str:
    return "Task" if thread.agent and turn.kind == "prompt" else _SPEAKERS[turn.kind]


def one_line(text: str) -> str:
    return words.clipped(" ".join(text[: 4 * _ONE_LINE_CHARS].split()), _ONE_LINE_CHARS)


def folded(turn: Turn) -> str:
    """What stands for a tool's result."""
    if turn.result is None:
        return "no result on record"
    size = words.count(len(turn.result.splitlines()), "line") if turn.result else "no output"
    return f"failed, {size}" if turn.failed else size


def event(turn: Turn) -> str:
    """What happened in a turn in which nobody spoke."""
    if turn.kind == "notice":
        return one_line(turn.text)
    prompts = words.count(len(turn.replaced), "prompt")
    if turn.kind == "rewind":
        return f"Rewound, which dropped {prompts}"
    return f"Compacted: a summary replaced {prompts}" if turn.replaced else "Compacted"


def lines_of(text: str) -> list[str]:
    """Each can then be made printable, which would otherwise spell out its breaks and tabs."""
    return text.replace("\r\n", "\n").expandtabs(4).split("\n")


def as_text(found: Conversation, page: Page, *, full: bool) -> Iterator[str]:
    def indented(text: str, indent: int) -> Iterator[str]:
        for line in map(printable, lines_of(text)):
            lead = " " * (indent + len(line) - len(line.lstrip()))
            is_long = page.width and len(line) + indent > min(page.width, 100)
            parts = page.indented(len(lead)).wrap(line.strip()) if is_long else [line.strip()]
            yield from (f"{lead}{part}".rstrip() for part in parts)

    yield page.styled(printable(found.title or "Session"), "bold")
    yield page.styled(printable(facts(found)), "dim")
    yield from [DAMAGED] if found.is_damaged else [] if found.threads else ["", NO_TURNS]
    for thread in found.threads:
        yield from (
            ("", page.styled(printable(thread_title(thread)), "bold")) if thread.agent else ()
        )
        previous = None
        for turn in thread.turns:
            when = page.styled(words.minute(turn.at), "dim")
            is_agents = turn.kind in ("reply", "tool")
            if is_agents and previous not in ("reply", "tool"):
                yield from ("", f"{page.styled(_SPEAKERS['reply'], 'added')}  {when}")
            elif is_agents and "reply" in (previous, turn.kind):
                yield ""
            previous = turn.kind
            if turn.kind == "tool":
                line = f"  > {turn.tool} {one_line(turn.text)}  [{folded(turn)}]"
                yield page.styled(printable(line), "dim")
                for text in filter(None, (turn.input, turn.result) if full else ()):
                    yield from indented(text, 6)
                continue
            if turn.kind == "prompt":
                yield from ("", f"{page.styled(speaker(turn, thread), 'label')}  {when}")
            elif not is_agents:
                yield from ("", f"{page.styled(printable(event(turn)), 'alert')}  {when}")
                yield from (f"  - {printable(one_line(one.text))}" for one in turn.replaced)
                yield from ["", "  Summary:"] if turn.text and turn.replaced else []
            yield from indented(turn.text, 2) if turn.text and turn.kind != "notice" else ()
    if commands := resume_commands(found):
        yield from (
            "",
            printable(resume_heading(found)),
            *(f"  {printable(one)}" for one in commands),
        )


def as_markdown(found: Conversation, *, full: bool) -> Iterator[str]:
    yield from (f"# {escaped(found.title or 'Session')}", "", escaped(facts(found)))
    yield from ["", DAMAGED] if found.is_damaged else [] if found.threads else ["", NO_TURNS]
    for thread in found.threads:
        yield from ("", f"## {escaped(thread_title(thread))}") if thread.agent else ()
        previous = None
        for turn in thread.turns:
            if turn.kind == "tool":
                if previous not in ("reply", "tool"):
                    yield from ("", f"**{_SPEAKERS['reply']}** · {words.minute(turn.at)}")
                yield from [""] if previous != "tool" or full else []
                said = f"{escaped(turn.tool or '')} {_code(one_line(turn.text))}"
                yield f"- {said} *({folded(turn)})*"
                for text in filter(None, (turn.input, turn.result) if full else ()):
                    yield from _fenced(text)
            else:
                title = speaker(turn, thread) if turn.kind in _SPEAKERS else escaped(event(turn))
                yield from (
                    "",
                    f"**{title}** · {words.minute(turn.at)}",
                    *[""] * bool(turn.replaced),
                )
                yield from (f"- {escaped(one_line(one.text))}" for one in turn.replaced)
                yield from _fenced(turn.text) if turn.text and turn.kind != "notice" else ()
            previous = turn.kind
    if commands := resume_commands(found):
        yield from ("", escaped(resume_heading(found)), *_fenced("\n".join(commands), "sh"))


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(line: str) -> str:
    ticks, pad = _backticks(line, 1), " " * ("`" in line)
    return f"{ticks}{pad}{printable(line)}{pad}{ticks}" if line else ""


def _fenced(text: str, language: str = "text") -> Iterator[str]:
    fence = _backticks(text, 3)
    yield from ("", fence + language, *map(printable, lines_of(text)), fence)
