"""What the report says, in words. Text, Markdown and HTML each lay these sections out."""

from collections.abc import Iterator

from gauged.advice import wording
from gauged.advice.changes.measure import Marker
from gauged.core import words
from gauged.core.output import Alert, Grid, Section
from gauged.core.words import against, count, short
from gauged.gauges.boot_cost import BootCost, Part
from gauged.report import costs
from gauged.report.model import Report

_PARTS = 5
_LINES = 2


def title(report: Report) -> str:
    return f"{'DEMO, generated data: ' * report.demo}{report.selection.described()}"


def sections(report: Report) -> list[Section]:
    is_active = report.corpus.sessions or report.corpus.requests
    parts = (_sessions, _cost, _boot, _boot_cost, _memory) if is_active else (_nothing,)
    found = [
        part(report) for part in (*parts, _advice, _changes, _research, _archive, _evidence, _notes)
    ]
    return [section for some in found for section in some if section.blocks]


def _nothing(report: Report) -> Iterator[Section]:
    history = report.history
    if history.sessions:
        found = f"{count(history.sessions, 'session')} in all"
        last = f"the last active on {words.day(history.last_active_at)}"
        verb = "is" if history.sessions == 1 else "are"
        yield Section("Sessions", [f"None in this selection. There {verb} {found}, {last}."])
        next_steps: list[str | Grid] = ["To see everything, run: gauged report --all"]
    else:
        but = ", beside what you excluded or forgot" * history.has_left_out
        yield Section("Sessions", [f"No Claude Code history was found{but}."])
        next_steps = [
            "If it is somewhere else, run: CLAUDE_CONFIG_DIR=FOLDER gauged report",
            "To see a report on generated data, run: gauged report --demo",
        ]
    yield Section("Looked in", [words.path(root) for root in history.roots])
    yield Section("Next", next_steps)


def _sessions(report: Report) -> Iterator[Section]:
    corpus, before = report.corpus, report.previous and report.previous.corpus
    modes = ", ".join(
        f"{n:,} {'of unknown mode' if mode == 'unknown' else mode}"
        + against(n, before.sessions_by_mode[mode] if before else None)
        for mode, n in corpus.sessions_by_mode.items()
        if n or (before and before.sessions_by_mode[mode])
    )
    tokens = f"{costs.tokens(corpus.tokens, corpus.not_on_record)} tokens"
    work = [
        tokens + against(corpus.tokens.total, before.tokens.total if before else None),
        count(corpus.requests, "request"),
        count(corpus.tool_calls, "tool call"),
    ]
    where = f"{modes or 0} in {count(corpus.projects, 'project')}"
    where += f"; {count(corpus.subagents, 'subagent')}" * bool(corpus.subagents)
    if gone := corpus.not_on_record.subagents:
        where += f" and {gone:,} more" if corpus.subagents else f"; {count(gone, 'subagent')}"
        where += " with no record"
    yield Section("Sessions", [where, ", ".join(filter(None, work))])


def _cost(report: Report) -> Iterator[Section]:
    before = report.previous.cost if report.previous else None
    if report.corpus.requests:
        yield Section("Cost", [*costs.of_period(report.cost, before, report.corpus)])


def _boot(report: Report) -> Iterator[Section]:
    boot = report.boot
    if not boot.by_mode:
        return
    main, *others = boot.by_mode
    before = report.previous.typical_tokens if report.previous else {}
    typical = f"{short(main.typical_tokens)} tokens" + against(
        main.typical_tokens, before.get(main.mode)
    )
    mode = f"{main.mode} " * (main.mode != "unknown")
    also = "".join(f"; {words.mode(other.mode)} {short(other.typical_tokens)}" for other in others)
    blocks: list[str | Grid] = [f"{typical} in a typical {mode}start{also}"]
    if any(part.tokens for part in main.parts):
        blocks.append(_parts(main, report.selection.lately(report.generated_at)))
    if unknown := [part.name for part in main.parts if not part.is_whole]:
        blocks.append(f"Not wholly on record: {words.listing(unknown, 2, '; ')}.")
    twice = sum(repeat.lines for repeat in boot.loaded_twice)
    faults = [
        f"{count(len(boot.unmatched_rules), 'rule')} never matched a path"
        * bool(boot.unmatched_rules),
        f"{count(twice, 'instruction line')} loaded twice" * bool(twice),
    ]
    blocks += [Alert(f"{'; '.join(filter(None, faults))}.")] * any(faults)
    yield Section("Boot", blocks)


def _boot_cost(report: Report) -> Iterator[Section]:
    yield Section("Boot cost", [*costs.of_boots(report.boot.carried)])


def _parts(cost: BootCost, used: str) -> Grid:
    def row(part: Part) -> list[str]:
        partly = f" (known in {part.sessions:,})" * (part.sessions < cost.sessions)
        judged = [short(part.unused_tokens), words.fraction(part.used)] if part.used else ["", ""]
        return [part.name + partly, short(part.tokens) + "+" * (not part.is_whole), *judged]

    parts = sorted((part for part in cost.parts if part.tokens), key=lambda p: -(p.tokens or 0))
    small = sum(part.tokens or 0 for part in parts[_PARTS:])
    rest = cost.unattributed_tokens + small
    label = "other and not attributed" if small else "not attributed"
    mean = f"mean of {count(cost.sessions, 'start')}: {short(cost.mean_tokens)}"
    return [
        [mean, "tokens", "unused", used],
        *map(row, parts[:_PARTS]),
        [label if rest >= 0 else "estimates too high by", short(abs(rest)), "", ""],
    ]


def _memory(report: Report) -> Iterator[Section]:
    memory, compaction, before = report.memory, report.compaction, report.previous
    if memory.files:
        routes = {"read": memory.read, "pushed": memory.pushed, "otherwise": memory.otherwise}
        how = ", ".join(f"{n:,} {route}" for route, n in routes.items() if n)
        written = f"{memory.written:,} written" + against(
            memory.written, before.memories_written if before else None
        )
        back = f"{memory.came_back:,} came back" + against(
            memory.came_back, before.memories_came_back if before else None
        )
        written += f", {memory.first_seen:,} first seen" * bool(memory.first_seen)
        written += f", {memory.changed:,} changed" * bool(memory.changed)
        how += f"; {memory.times_back:,} returns in all" * (memory.times_back > memory.came_back)
        lives = [
            f"{memory.never_returned:,} never returned" * bool(memory.never_returned),
            f"{memory.too_new:,} too new to judge" * bool(memory.too_new),
            f"{memory.deleted:,} deleted" * bool(memory.deleted),
        ]
        blocks: list[str | Grid] = [f"{written}; {back}" + f": {how}" * bool(how)]
        blocks += [f"Of {count(memory.files, 'file')}: {', '.join(filter(None, lives))}"] * any(
            lives
        )
        if memory.unseen:
            unseen = count(memory.unseen, "file")
            blocks.append(f"{unseen} known only from transcripts: the folder was never seen")
        blocks += [
            Alert(
                f"{words.memory_name(cut.path)}: {count(len(cut.entries), 'entry', 'entries')} "
                "below the cut, which the model never sees."
            )
            for cut in memory.cut_indexes[:_LINES]
        ]
        yield Section("Memory", blocks)
    else:
        yield Section("Memory", ["No memory file is on record."])
    if times := report.corpus.compactions:
        often = count(times, "time") + against(times, before.corpus.compactions if before else None)
        again = f"{count(compaction.files_read_again, 'unchanged file')} read again"
        tokens = f", {short(compaction.read_again_tokens)} tokens"
        yield Section(
            "Compaction", [f"{often}; {again}" + tokens * bool(compaction.files_read_again)]
        )


def _advice(report: Report) -> Iterator[Section]:
    counsel = report.advice
    if counsel and counsel.rows:
        blocks: list[str | Grid] = [
            f"{row.number}. {wording.headline(row)}: 0 of {row.uses.out_of:,} sessions, "
            f"{short(row.saving.tokens)} a boot"
            for row in counsel.rows[:_LINES]
        ]
        more = f"{len(counsel.rows) - _LINES:,} more, and the" if counsel.rows[_LINES:] else "The"
        yield Section("Worth a look", [*blocks, f"{more} exact changes: gauged advise"])
    elif counsel and counsel.waiting:
        nearest = min(counsel.waiting, key=lambda one: (one.more_sessions, one.more_days))
        yield Section("Worth a look", [f"Nothing yet: advice needs {wording.needs(nearest)}."])


def _changes(report: Report) -> Iterator[Section]:
    def line(marker: Marker) -> str:
        return f"{words.short_day(marker.at)}, {wording.change(marker)}: {wording.outcome(marker)}"

    ours = [marker for marker in report.changes if marker.source != "noticed"]
    yield Section("Did it help?", [line(marker) for marker in ours[-_LINES:]])
    if noticed := [marker for marker in report.changes if marker.source == "noticed"]:
        largest = max(noticed, key=lambda marker: abs(marker.predicted_tokens))
        yield Section("Changed", [line(largest) + f" (1 of {len(noticed):,})" * (len(noticed) > 1)])


def _research(report: Report) -> Iterator[Section]:
    studies, experiment = report.studies, report.experiment
    if studies and studies.ready:
        run = f"gauged study run {studies.ready[0]}"
        yield Section("Studies", [f"{len(studies.ready):,} ready to judge. Run: {run}"])
    elif studies and (nearest := studies.nearest):
        due = f", due about {words.short_day(nearest.projected)}" * bool(nearest.projected)
        floor = (
            f"{words.number(nearest.have)} of {nearest.need:,} {nearest.floor.replace('_', ' ')}"
        )
        yield Section(
            "Studies", [f"{studies.accruing:,} accruing; {nearest.study} has {floor}{due}"]
        )
    elif studies and studies.judged:
        yield Section("Studies", [f"{studies.judged:,} judged. Run: gauged study list"])
    if experiment:
        state = f"Day {experiment.day:,} of {experiment.days:,}, {experiment.state}"
        yield Section("Experiment", [f"{state}. Run: gauged experiment status"])


def _archive(report: Report) -> Iterator[Section]:
    archive = report.archive
    if archive.out_of and not report.demo:
        only_here = f"; {archive.only_here:,} now exist only here" * bool(archive.only_here)
        safe = f"{archive.safe:,} of {count(archive.out_of, 'file')} safe{only_here}"
        line = f"{safe}; {words.size(archive.stored_bytes)}"
        is_short = archive.safe < archive.out_of
        yield Section("Archive", [Alert(f"{line}. Run: gauged doctor") if is_short else line])


def _evidence(report: Report) -> Iterator[Section]:
    known = [(how, n) for how, n in report.boot.evidence.items() if n]
    figures = [f"{how} in {count(n, 'session')}" for how, n in known[:1]]
    figures += [f"{how} in {n:,}" for how, n in known[1:]]
    errors = [estimate.median_error for estimate in report.boot.estimates]
    error = f"; item tokens ±{words.percent(max(errors))}" if errors else ""
    yield Section("Evidence", [f"Instructions {', '.join(figures)}{error}"] * bool(known))


def _notes(report: Report) -> Iterator[Section]:
    corpus, history = report.corpus, report.history
    notes: list[str | Grid] = []
    if corpus.sessions_from_hooks_only:
        sessions = count(corpus.sessions_from_hooks_only, "session")
        notes.append(f"{sessions} left no transcript: requests and tokens there are unknown.")
    if corpus.requests_without_usage:
        notes.append(f"{count(corpus.requests_without_usage, 'request')} recorded no token usage.")
    faults = []
    if corpus.unparsed_lines:
        faults.append(f"{count(corpus.unparsed_lines, 'line')} could not be read")
    if unreadable := history.unreadable_transcripts:
        faults.append(f"No conversation was found in {count(unreadable, 'archived transcript')}")
    if damaged := history.damaged_files:
        faults.append(f"Damage in {count(damaged, 'archived file')} leaves these counts short")
    notes += [Alert(f"{fault}. Run: gauged doctor") for fault in faults]
    notes += [Alert(words.finding(finding)) for finding in report.findings]
    yield Section("Note", notes)


def legend(report: Report) -> str:
    """What the figures in brackets are."""
    if report.previous is None:
        return ""
    return f"(±) against the {'week' if report.selection.is_week else 'period'} before"
