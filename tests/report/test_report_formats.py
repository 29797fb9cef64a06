"""The report on one screen, against the week before, in each format, and made fit to share."""

import os
import pty
import re
import subprocess
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from tests import hostile
from tests.world import GAUGED, TABLES


def on_a_terminal(*arguments, **environment):
    reader, writer = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment = {**plain, "TERM": "xterm", "COLUMNS": "80", **environment}
    subprocess.run([*GAUGED, *arguments], stdout=writer, env=environment, check=True)
    os.close(writer)
    with open(reader, "rb", buffering=0) as terminal:
        return terminal.read(1 << 16).decode()


def test_the_report_fits_one_screen_and_has_colour_only_where_it_is_wanted(world):
    lines = on_a_terminal("report", "--demo", NO_COLOR="1").splitlines()
    world.session().prompt("hi").say("hello").save()

    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert "\x1b" not in "".join(lines) + world.run("report").out
    assert "\x1b[1m" in on_a_terminal("report")


def test_a_week_is_compared_with_the_one_before(world):
    for day, chars in ((1, 3600), (9, 7200), (10, 7200), (14, 7200)):
        session = world.session(at=datetime(2026, 3, day, 12, tzinfo=UTC)).prompt("hi")
        session.instructions({"/p/CLAUDE.md": "x" * chars}).say("ok")
    world.session(at=datetime(2026, 2, 28, 23, tzinfo=UTC)).prompt("too early").say("ok")
    week = ("--since", "2026-03-08", "--until", "2026-03-14")

    out = world.run("report", "--explain", *week).out

    assert "week to 14 Mar 2026" in out
    assert "3 interactive (+2)" in out
    assert "tokens (+1.0k) before you type" in out
    assert world.json("report", *week)["previous"]["since"] == "2026-03-01T00:00:00Z"


def test_a_first_week_is_compared_with_nothing(world):
    world.session(entrypoint="sdk-cli").prompt("hi").say("hello")

    assert world.json("report")["previous"] is None
    assert "1 headless in 1 project" in world.run("report", "--explain").out


def test_a_file_that_cannot_be_archived_is_not_called_safe(world):
    session = world.session().prompt("hi").say("hello").save()
    session.path.with_name("loop.jsonl").symlink_to("loop.jsonl")

    assert "! 1 of 2 files safe" in world.run("report").out


def test_names_stay_text_in_markdown(world):
    hostile.write(world)

    source = world.run("report", "--explain", "--format", "markdown").out
    page = MarkdownIt().enable(["table", "strikethrough"]).render(source)

    tags = {"h1", "h2", "p", "blockquote", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) == tags | {"ol", "li", "code"}
    assert "&lt;img src=x" in page


def test_names_cannot_control_the_terminal(world):
    hostile.write(world)

    for command in (["advise"], ["why", "script"], ["apply", "1", "--dry-run"]):
        out = "".join(world.run(*command, check=False)[1:])
        assert not re.search("[\x1b\u202e]", out)
    assert "\\x1b[31m\\u202e" in world.run("advise").out


@pytest.mark.parametrize("output", ["text", "json", "markdown", "html"])
def test_a_redacted_report_holds_no_name_path_or_id(world, output):
    hostile.write(world)
    command = ("report", "--explain", "--project", hostile.SECRET, "--format", output)

    plain, redacted = world.run(*command).out, world.run(*command, "--redact").out

    assert hostile.SECRET in plain
    assert "skill listing" in redacted
    for private in (
        hostile.SECRET,
        str(world.base),
        *(r["id"][:8] for r in world.rows("sessions")),
    ):
        assert private not in redacted


def test_a_redacted_table_keeps_its_figures_and_no_name(world):
    hostile.write(world)

    for name in TABLES:
        for output in ("text", "json", "csv"):
            assert hostile.SECRET not in world.run("show", name, "--format", output, "--redact").out
    plain, redacted = world.rows("skills"), world.rows("skills", "--all", "--redact")
    assert [row["carried"] for row in redacted] == [row["carried"] for row in plain]
    assert [row["name"] for row in redacted] == ["skill-1", "skill-2", "skill-3", "skill-4"]


def test_the_report_has_a_line_on_the_studies_and_one_on_an_experiment(world):
    world.run("study", "register", "c27")
    world.session(days_ago=-0.001).prompt("hi").skills({"ship": "Ships."}).say("hello")
    world.run("experiment", "start", "--shadow", "--yes")

    out = world.run("report").out

    assert re.search(r"Collecting, 1 of 500 new sessions: gauged study status", out)
    assert re.search(r"EXPERIMENT +Day 1 of 14, running", out)
    assert world.json("report", "--until", "yesterday")["studies"] is None


@pytest.mark.parametrize("history", ["none", "hooks only", "far future", "far past", "undated"])
def test_an_odd_history_breaks_no_format_and_no_command(world, history):
    world.install_hooks_only()
    if history == "hooks only":
        world.hook("PreToolUse", tool_name="Skill", tool_input={"skill": "ship"}, tool_use_id="t")
    for year in {"far future": (2026, 9980), "far past": (1970, 2026), "undated": (2026,)}.get(
        history, ()
    ):
        session = world.session(at=datetime(year, 1, 1, tzinfo=UTC)).prompt("hi")
        session.skills({"ship": f"In {year}."}).write(world.memory / "a.md", "A note.").say("ok")
        for record in session.records if history == "undated" else ():
            del record["timestamp"]

    for output in ("text", "markdown", "html"):
        for window in ([], ["--all"], ["--since", "0002-01-01"], ["--until", "9998-12-31"]):
            assert "gauged" in world.run("report", "--format", output, *window).out
    assert "Advice is given only" in world.run("advise", "--explain").out
    assert ("No item fits" in world.run("why", "ship", check=False).err) == (history == "none")
    assert "Exploratory" in world.run("study", "run", "c28", "--exploratory").out
    assert "too little history" in world.run("experiment", "plan").out


def test_csv_on_a_terminal_cannot_control_it(world):
    world.session().prompt("go").invoke_skill("a\x1b]0;title\x07b").save()

    assert "a\\x1b]0;title\\x07b" in on_a_terminal("show", "skills", "--format", "csv")
