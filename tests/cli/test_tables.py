"""Tables on a terminal and in a pipe, the help, and completion."""

import csv
import io
import os
import subprocess

import pytest

from gauged import gauges
from gauged.cli.main import _gauged
from tests.world import GAUGED, TABLES, put

FILES = 60


@pytest.fixture
def reader(world):
    """One session that read 60 files, of which the middle ones are the largest."""
    session = world.session().prompt("look")
    for number in range(FILES):
        size = 100 * (FILES - abs(2 * number - FILES)) + number
        session.read(f"/p/file-{number:02}.txt", "x" * size)
    session.say("done")
    return world


def files_in(lines):
    return [int(line[-6:-4]) for line in lines if line.endswith(".txt")]


def test_a_terminal_gets_the_largest_rows_and_says_what_is_left_out(reader):
    lines = reader.screen("show", "reads")

    shown = files_in(lines)
    assert len(lines) == 40
    assert shown[:3] == [30, 31, 29]
    assert f"Shown: {len(shown)} of {FILES} rows, sorted by chars." in lines
    assert "--limit 0" in lines[-1]


def test_a_pipe_json_and_csv_get_every_row(reader):
    as_csv = reader.run("show", "reads", "--format", "csv", "--limit", "3").out

    assert sorted(files_in(reader.run("show", "reads").out.splitlines())) == [*range(FILES)]
    assert len(list(csv.DictReader(io.StringIO(as_csv)))) == FILES
    assert files_in(row["path"] for row in reader.rows("reads")) == [*range(FILES)]


def test_limit_and_sort_choose_the_rows(reader):
    assert len(files_in(reader.screen("show", "reads", "--limit", "0"))) == FILES
    assert len(files_in(reader.screen("show", "reads", "--limit", "50"))) == 50
    assert files_in(reader.screen("show", "reads", "--sort", "path", "--limit", "2")) == [0, 1]
    assert files_in(reader.screen("show", "reads", "--reverse", "--limit", "2")) == [0, 1]
    assert files_in(reader.screen("show", "reads", "--sort=PA", "--reverse", "--limit=1")) == [59]
    assert reader.rows("reads", "--sort", "chars")[0]["path"] == "/p/file-30.txt"


def test_sorting_goes_by_the_exact_figure_and_puts_unknown_last(world):
    session = world.session().prompt("look")
    for name, size in (("b", 10_010), ("a", 10_030), ("c", 10_020)):
        session.read(f"/p/{name}", "x" * size)
    world.install_hooks_only()
    world.hook("PreToolUse", tool_name="Read", tool_input={"file_path": "/p/z"}, tool_use_id="t")

    for options, expected in (([], "acbz"), (["--reverse"], "bcaz")):
        rows = world.rows("reads", "--sort", "chars", *options)
        assert "".join(row["path"][-1] for row in rows) == expected


def test_a_column_that_is_not_there_is_refused_with_those_that_are(reader):
    assert "no column 'size'. It has: when, " in reader.fail("show", "reads", "--sort", "size")
    assert "no column 'c'" in reader.fail("show", "reads", "--sort", "c")


def test_findings_stand_above_the_rows_and_the_method_waits_for_explain(reader):
    plain, explained = reader.screen("show", "reads"), reader.screen("show", "reads", "--explain")
    method = reader.json("show", "reads")["method"]

    assert f"0 of {FILES} (0%) reads" in plain[2]
    assert method not in " ".join(plain)
    assert method in " ".join(explained)
    assert files_in(explained) == files_in(plain)


def test_a_long_boot_keeps_its_total_and_its_largest_item(world):
    for number in range(80):
        text = f"---\nname: s{number}\ndescription: Does {'more ' * (number == 41) * 40}it.\n---\n"
        put(world.project / f".claude/skills/s{number}/SKILL.md", text)

    lines = world.screen("boot", world.project)

    assert len(lines) <= 40
    assert next(line for line in lines if line.startswith("skill")).split()[1] == "s41"
    total = f"{world.json('boot', world.project)['total_tokens']:,}"
    assert next(line for line in lines if line.startswith("total")).endswith(total)


def test_every_figure_can_be_sorted_by_its_value():
    for name, gauge in gauges.every().items():
        assert all(column.value for column in gauge.columns if column.right), name
        keys = [column.key for column in gauge.columns]
        assert len(set(keys)) == len(keys), name
        assert not (gauge.order and keys) or gauge.order in keys, name


def test_on_the_working_histories_everything_fits_its_screen(working, rollouts):
    first = working.screen("install", "--no-daemon")
    costliest = max(working.rows("sessions"), key=lambda row: row["dollars"])["id"]
    commands = [("show", table, "--all") for table in TABLES]
    commands += [("profile", "--all", "--by", by) for by in ("tool", "file", "session")]
    commands += [("profile", "--session", costliest), ("show", "boot", "--session", costliest)]
    commands += [("advise",), ("archive", "list"), ("search", "test")]

    assert len(first) <= 24
    assert "$674.63+" in first[3]
    assert sum(line.strip().startswith("gauged ") for line in first[1:]) == 2
    for command in commands:
        for columns in (80, 200):
            assert 1 < len(working.screen(*command, columns=columns)) <= 40, command


def test_the_help_has_every_command_in_its_group(world):
    out = world.run("--help").out

    marks = ["Everyday:", "  report", "The archive:", "  search", "Research and teams:", "  study"]
    assert sorted(marks, key=lambda mark: out.index(f"\n{mark}")) == marks
    assert all(f"\n  {name} " in out for name in _gauged.list_commands(None))
    assert all(f"\n  {name} " in world.run("show", "--help").out for name in TABLES)


@pytest.mark.parametrize(
    ("typed", "offered"), [("rep", "report"), ("show mem", "memory"), ("show cache --so", "--sort")]
)
def test_bash_completes_commands_tables_and_options(world, typed, offered):
    put(world.base / "bin/gauged", f'#!/bin/sh\nexec {" ".join(GAUGED)} "$@"\n').chmod(0o700)
    setup = next(line for line in world.run("--help").out.splitlines() if "eval" in line)
    script = f"{setup}; COMP_WORDS=(gauged {typed}); COMP_CWORD={len(typed.split())}"
    script += '; _gauged_completion gauged; echo "${COMPREPLY[@]}"'
    environment = {**os.environ, "PATH": f"{world.base}/bin:{os.environ['PATH']}"}

    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, check=True)

    assert done.stdout.decode().split() == [offered]


def test_a_mistyped_command_gets_the_one_that_was_meant(world):
    assert "Did you mean 'report'?" in world.fail("reprot")


def test_the_long_context_finding_leads_to_the_sessions_behind_it(world):
    short = world.session().prompt("a short one").say("Done.")
    long = world.session().prompt("A long title " * 4).read("/p/big", "x" * 1_500_000)
    long.say("One.").say("Two.").say("Three.")
    (finding,) = [one for one in world.rows("findings") if one["kind"] == "long_context"]

    lines = world.screen(*finding["run"].split()[1:], columns=64)

    assert finding["message"].startswith("3 requests")
    counts = {row["id"]: row["long_requests"] for row in world.rows("sessions")}
    assert counts == {long.id: 3, short.id: 0}
    assert max(map(len, lines)) <= 64
    assert ">200k" in lines[2]
    assert "requests" not in lines[2]
    assert f"profile --session {long.id[:8]}" in world.fail("why", long.id[:8])
