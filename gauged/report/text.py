"""The report as one screen of text."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from gauged.report import words
from gauged.report.model import Report, Selection
from gauged.report.terminal import Page
from gauged.report.words import count, short

_LABEL = 12
Section = tuple[str, Sequence[str | list[list[str]]]]
"""A label, and paragraphs or small tables."""


def render(report: Report, page: Page) -> str:
    title = f"gauged  {'DEMO, generated data  ' * report.demo}{describe(report.selection)}"
    lines = [*map(page.bold, page.wrap(title)), ""]
    for label, paragraphs in _sections(report):
        for number, paragraph in enumerate(paragraphs):
            if isinstance(paragraph, list):
                right = [False, *[True] * (len(paragraph[0]) - 1)]
                lines += (" " * _LABEL + line for line in page.grid(paragraph, right))
                continue
            first, *rest = page.wrap(paragraph, _LABEL)
            lines += [page.bold(("" if number else label).ljust(_LABEL)) + first, *rest]
    return "\n".join(lines)


def describe(selection: Selection) -> str:
    since = words.day(selection.since)
    until = selection.until and words.day(selection.until - timedelta(milliseconds=1))
    if selection.since:
        span = f"{since} to {until or 'now'} ({selection.time_zone})"
    else:
        span = f"up to {until} ({selection.time_zone})" if until else "all history"
    project = selection.project and f"project {words.path(selection.project)}"
    session = selection.session and f"session {selection.session}"
    mode = selection.mode and f"{selection.mode} only"
    return ", ".join(filter(None, (span, project, session, mode)))


def _sections(report: Report) -> Iterator[Section]:
    corpus = report.corpus
    if corpus.sessions or corpus.requests:
        yield from _activity(report)
        yield from _boot(report)
        yield from _memory(report)
        yield from _evidence(report)
    else:
        yield from _nothing(report)
    if report.archive.files and not report.demo:
        yield "ARCHIVE", [_archive(report)]
    if caveats := list(_caveats(report)):
        yield "NOTE", caveats


def _nothing(report: Report) -> Iterator[Section]:
    history = report.history
    if history.sessions:
        last = words.day(history.last_active_at)
        found = f"{count(history.sessions, 'session')} in all, the last active on {last}"
        yield (
            "SESSIONS",
            [f"None in this selection. There {'is' if history.sessions == 1 else 'are'} {found}."],
        )
        advice = ["To see everything, run: gauged report --all"]
    else:
        yield "SESSIONS", ["No Claude Code history was found."]
        advice = [
            "If it is somewhere else, run: CLAUDE_CONFIG_DIR=FOLDER gauged report",
            "To see a report on generated data, run: gauged report --demo",
        ]
    yield "LOOKED IN", [words.path(root) for root in history.roots]
    yield "NEXT", advice


def _activity(report: Report) -> Iterator[Section]:
    corpus, tokens = report.corpus, report.corpus.tokens
    modes = ", ".join(
        f"{n:,} {'of unknown mode' if mode == 'unknown' else mode}"
        for mode, n in corpus.sessions_by_mode.items()
        if n
    )
    where = f"in {count(corpus.projects, 'project')}"
    yield "SESSIONS", [f"{corpus.sessions:,} {where}{': ' if modes else ''}{modes}"]
    work = (
        f"{count(corpus.requests, 'request')}, "
        f"{count(corpus.tool_calls, 'tool call')} ({count(corpus.reads, 'read')}), "
        f"{count(corpus.subagents, 'subagent')}"
    )
    yield "WORK", [work]
    at_least = "+" if corpus.requests_unfinished and tokens.output is not None else ""
    spent = (
        f"{short(tokens.cache_read)} cache read, {short(tokens.cache_creation)} cache write, "
        f"{short(tokens.input)} input, {short(tokens.output)}{at_least} output"
    )
    yield "TOKENS", [spent]
    if report.top_skills:
        used = (f"{row.name} ({count(row.used, 'session')})" for row in report.top_skills)
        yield "SKILLS", [f"Most used: {', '.join(used)}"]


def _boot(report: Report) -> Iterator[Section]:
    boot = report.boot
    if not boot.by_mode:
        return
    main, *others = boot.by_mode
    mode = "" if main.mode == "unknown" else f"{main.mode} "
    also = "".join(f"; {other.mode} {short(other.typical_tokens)}" for other in others)
    typical = f"{short(main.typical_tokens)} tokens in a typical {mode}session{also}"
    used = "used in 30 days" if report.selection.since else "ever used"
    grid = [[f"mean of {count(main.sessions, 'start')}", "tokens", "unused", used]]
    for part in sorted(main.parts, key=lambda part: -(part.tokens or 0)):
        if part.tokens:
            partly = f" ({part.sessions:,} known)" * (part.sessions < main.sessions)
            judged = (
                [short(part.unused_tokens), words.fraction(part.used)] if part.used else ["", ""]
            )
            grid.append(
                [part.name + partly, short(part.tokens) + "+" * (not part.is_whole), *judged]
            )
    grid.append(["not attributed", short(main.unattributed_tokens), "", ""])
    lines: list[str | list[list[str]]] = [typical, grid]
    if unknown := [part.name for part in main.parts if not part.is_whole]:
        lines.append(f"Not wholly on record: {'; '.join(unknown)}.")
    if boot.unmatched_rules:
        lines.append(f"! {count(len(boot.unmatched_rules), 'rule')} never matched a path.")
    if boot.loaded_twice:
        lines.append(
            f"! {count(sum(r.lines for r in boot.loaded_twice), 'instruction line')} loaded twice."
        )
    yield "BOOT", lines
    if boot.carried.loaded.total:
        never = f"; never used: {words.cost(boot.carried.never_used)}"
        yield (
            "CARRIED",
            [words.cost(boot.carried.loaded) + never * bool(boot.carried.never_used.total)],
        )


def _memory(report: Report) -> Iterator[Section]:
    memory, compaction = report.memory, report.compaction
    if memory.files:
        routes = {"read": memory.read, "pushed": memory.pushed, "otherwise": memory.otherwise}
        how = ", ".join(f"{n:,} {route}" for route, n in routes.items() if n)
        figures = [
            count(memory.files, "file")
            + f", {memory.written:,} new" * bool(report.selection.since),
            f"{memory.came_back:,} came back" + f" ({how})" * bool(how),
            memory.never_returned and f"{memory.never_returned:,} never returned",
            memory.too_new and f"{memory.too_new:,} too new to judge",
        ]
        cuts = [
            f"! {words.memory_name(cut.path)}: {count(len(cut.entries), 'entry', 'entries')} "
            "below the cut, which the model never sees."
            for cut in memory.cut_indexes[:2]
        ]
        yield "MEMORY", ["; ".join(str(figure) for figure in figures if figure), *cuts]
    if report.corpus.compactions:
        again = f"{count(compaction.files_read_again, 'unchanged file')} read again"
        tokens = f", {short(compaction.read_again_tokens)} tokens" * bool(
            compaction.files_read_again
        )
        yield "COMPACTION", [f"{count(report.corpus.compactions, 'time')}; {again}{tokens}"]


def _evidence(report: Report) -> Iterator[Section]:
    if known := ", ".join(f"{n:,} {how}" for how, n in report.boot.evidence.items() if n):
        yield (
            "EVIDENCE",
            [f"Sessions' instructions: {known}. {words.estimates(report.boot.estimates)}"],
        )


def _archive(report: Report) -> str:
    archive = report.archive
    only_here = f"; {archive.only_here:,} now exist only here" if archive.only_here else ""
    sizes = f"{words.size(archive.source_bytes)} kept in {words.size(archive.stored_bytes)}"
    return f"{count(archive.files, 'file')}, {sizes}{only_here}"


def _caveats(report: Report) -> Iterator[str]:
    corpus = report.corpus
    if report.demo:
        yield "This history was generated. Your own was neither read nor changed."
        return
    if corpus.sessions_from_hooks_only:
        sessions = count(corpus.sessions_from_hooks_only, "session")
        yield f"{sessions} left no transcript: requests and tokens there are unknown."
    if corpus.requests_without_usage:
        yield f"{count(corpus.requests_without_usage, 'request')} recorded no token usage."
    if corpus.unparsed_lines:
        yield f"{count(corpus.unparsed_lines, 'line')} could not be read. Run: gauged doctor"
    if unreadable := report.history.unreadable_transcripts:
        yield (
            f"No conversation was found in {count(unreadable, 'archived transcript')}. "
            "Run: gauged doctor"
        )
    if report.history.damaged_files:
        files = count(report.history.damaged_files, "archived file")
        yield f"Damage in {files} leaves these counts short. Run: gauged doctor"
    if not report.history.hooks_installed:
        yield "Not recording by itself yet. To start, run: gauged install"
