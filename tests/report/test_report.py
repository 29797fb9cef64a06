"""The report and the tables, as a user asks for them."""

import csv
import io
import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from gauged.core.window import parse_moment


def test_with_no_history_it_says_where_it_looked_and_what_to_run(world):
    out = world.run("report").out

    assert "No Claude Code history" in out
    assert "~/.claude" in out
    assert "gauged report --demo" in out


def test_with_nothing_in_the_window_it_says_how_to_widen_it(world):
    world.session(days_ago=20).prompt("hi").say("hello")

    assert "gauged report --all" in world.run("report").out
    assert world.json("report")["corpus"]["sessions"] == 0
    assert world.corpus()["sessions"] == 1


def test_the_first_command_to_archive_says_what_it_keeps_and_only_the_first(world):
    world.session().prompt("hi")
    first = world.run("show", "sessions", "--format", "json")
    world.session().prompt("again")

    assert str(world.home.archive) in first.err
    assert "outlive" in first.err
    assert json.loads(first.out)["schema_version"] == 1
    assert world.run("report").err == ""


def test_the_demo_is_labelled_and_touches_nothing_of_the_users(world):
    world.session("/secret-project").prompt("hi")
    out = world.run("report", "--demo", "--all").out
    document = world.json("show", "sessions", "--demo", "--all")

    assert "DEMO" in out
    assert document["demo"] is True
    assert {row["project"].partition("/demo/")[2] for row in document["rows"]} == {
        "api",
        "web",
        "billing",
        "runbooks",
    }
    assert not world.home.path.exists()


def test_a_resumed_session_counts_only_in_the_weeks_that_it_was_active(world):
    session = world.session(days_ago=30).prompt("hi").say("one").say("two")
    session.at += timedelta(days=29)
    session.prompt("back").say("three")

    assert world.json("report")["corpus"]["requests"] == 1
    assert world.corpus("--since", "20d", "--until", "10d")["sessions"] == 0


def test_days_follow_the_users_time_zone(world, monkeypatch):
    world.session(at=datetime(2026, 1, 25, 4, 8, tzinfo=UTC)).prompt("hi").say("hello")
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    time.tzset()

    assert world.corpus("--since", "2026-01-24", "--until", "24 Jan 2026")["sessions"] == 1
    assert world.corpus("--since", "2026-01-25")["sessions"] == 0
    assert "24 Jan 2026" in world.run("show", "sessions", "--all").out


@pytest.mark.parametrize(
    "typed",
    ["2026-03-14", "2026/3/14", "20260314", "14 Mar 2026", "March 14th, 2026", "2026-03-14T00:00Z"],
)
def test_dates_are_accepted_as_people_type_them(world, typed):
    assert world.json("report", "--since", typed)["selection"]["since"] == "2026-03-14T00:00:00Z"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--since", "01/02/2026"], "day first or month first"),
        (["--until", "2026-02-30"], "not a date"),
        (["--since", "today", "--until", "30d"], "not before"),
        (["--all", "--since", "today"], "cannot go with"),
        (["--project", "nope"], "No project fits"),
        (["--project", "api"], "fits 2 projects"),
        (["--session", "'; DROP TABLE sessions"], "No session fits"),
    ],
)
def test_a_bad_option_names_the_cause(world, options, cause):
    for cwd in ("/a/api", "/b/api"):
        world.session(cwd).prompt("hi")

    assert cause in world.fail("report", *options)


def test_filters_pick_a_project_a_session_or_a_mode(world):
    old = world.session("/w/Shop", days_ago=50).prompt("hi")
    job = world.session("/w/shop-admin", entrypoint="sdk-cli").prompt("hi")

    def ids(*options):
        return [row["id"] for row in world.rows("sessions", *options)]

    assert ids("--all", "--project", "shop") == [old.id]
    assert ids("--session", old.id[:6]) == [old.id]
    assert ids("--all", "--mode", "headless") == [job.id]


def test_names_stay_text_in_a_terminal_and_in_a_spreadsheet(world):
    world.session().type_skill("=cmd|calc").read("/a\x1b[2Jb\n.md")

    assert "/a\\x1b[2Jb\\n.md" in world.run("show", "reads").out
    (row,) = csv.DictReader(io.StringIO(world.run("show", "skills", "--format", "csv").out))
    assert row["name"] == "'=cmd|calc"


def test_every_config_folder_is_remembered_and_named(world, monkeypatch):
    world.session().prompt("hi").save()
    other = world.root.rename(world.user / "other-claude")
    with monkeypatch.context() as patched:
        patched.setenv("CLAUDE_CONFIG_DIR", str(other))
        assert str(other) in world.run("sync").err
    (transcript,) = other.glob("projects/*/*.jsonl")
    transcript.with_name("second.jsonl").write_text('{"type":"user","message":{"content":"hi"}}\n')

    report = world.json("report", "--all")
    assert report["corpus"]["sessions"] == 2
    assert report["history"]["roots"] == [str(world.root), str(other)]


@pytest.mark.parametrize(
    ("typed", "day"),
    [
        ("this week", (2026, 12, 21)),
        ("this month", (2026, 12, 1)),
        ("a week ago", (2026, 12, 18)),
        ("1y", (2025, 12, 25)),
        ("Sept 3", (2026, 9, 3)),
    ],
)
def test_dates_that_depend_on_today(world, typed, day):
    at_ms = parse_moment(typed, datetime(2026, 12, 25, 12, tzinfo=UTC), "--since")
    assert at_ms == datetime(*day, tzinfo=UTC).timestamp() * 1000
