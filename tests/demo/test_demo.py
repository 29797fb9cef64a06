"""The demo has the shape of a working history, and gives every table something to show."""

import json
import statistics
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from gauged import gauges
from gauged.demo.history import write_history

SENT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


@pytest.fixture
def demo(world):
    """The demo as the scratch user's own history, so that it is synced only once."""
    write_history(world.root, datetime.now(UTC))
    return world


def replies_in(root):
    for path in root.glob("projects/**/*.jsonl"):
        records = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        yield from (record for record in records if record["type"] == "assistant")


def test_the_week_has_long_sessions_whose_cost_is_spread_and_explained(demo):
    report, profile = demo.json("report"), demo.json("profile")
    since = datetime.fromisoformat(report["selection"]["since"])
    week = [r for r in replies_in(demo.root) if datetime.fromisoformat(r["timestamp"]) >= since]
    sizes = [sum(reply["message"]["usage"][part] for part in SENT) for reply in week]
    lengths = Counter(reply["sessionId"] for reply in week).values()
    total, rows = profile["total"], {row["source"]: row for row in profile["rows"]}

    assert report["corpus"]["sessions"] == len(lengths)
    assert report["corpus"]["requests"] - report["corpus"]["side_calls"] == len(week)
    assert total["carried"] - rows["side_call"]["carried"] == sum(sizes)
    assert statistics.median(lengths) >= 24
    assert max(lengths) > 200
    assert max(sizes) > 200_000
    assert report["corpus"]["subagents"] > 0
    assert total["dollars"] > 30
    for source in ("tool_result", "boot", "thinking", "tool_input"):
        assert 0.15 < rows[source]["dollars"] / total["dollars"] < 0.4, source
    assert total["unexplained_more"] + abs(total["unexplained_less"]) < 0.02 * total["carried"]


def test_every_table_has_rows(demo):
    tables = [name for name, gauge in gauges.every().items() if gauge.measure]

    assert "memory" in tables
    assert [name for name in tables if not demo.json("show", name)["rows"]] == []


def test_there_is_something_of_each_kind_to_act_on(demo):
    memory, rules = demo.json("show", "memory"), demo.rows("rules")
    (change,) = demo.json("report")["changes"]

    assert {row["cause"] for row in demo.rows("cache")} == {"expired", "model", "tools", "system"}
    assert {flag for row in memory["rows"] for flag in row["flags"]} == {
        "dead_link",
        "duplicate",
        "expired",
        "misled",
        "relearned",
        "stale",
    }
    assert {"returned", "no return"} <= {row["status"] for row in memory["rows"]}
    assert all(rule["kept"] and rule["is_current"] for rule in rules)
    assert {bool(rule["broken"]) for rule in rules} == {True, False}
    assert {row["items"][0]["kind"] for row in demo.json("advise")["rows"]} == {
        "mcp_server",
        "plugin",
        "skill",
    }
    assert change["measured_tokens"] == pytest.approx(change["predicted_tokens"], rel=0.25)


@pytest.mark.parametrize(
    ("zone", "now"),
    [
        ("Pacific/Kiritimati", "2027-01-04T00:01:00+14:00"),
        ("America/Los_Angeles", "2027-03-14T23:59:00-07:00"),
    ],
)
def test_the_report_is_the_same_at_any_hour_and_place(world, monkeypatch, zone, now):
    def figures():
        report = world.json("report", "--demo")
        corpus, before = report["corpus"], report["previous"]["corpus"]
        return corpus["sessions"], corpus["tokens"], before["tokens"], len(report["findings"])

    usual = figures()
    monkeypatch.setenv("TZ", zone)
    time.tzset()

    with time_machine.travel(datetime.fromisoformat(now).timestamp()):
        assert figures() == usual


def test_nothing_is_written_outside_its_folder_or_dated_in_the_future(tmp_path):
    now, root = datetime.now(UTC), tmp_path / "alone" / "claude"
    write_history(root, now)
    latest = max(datetime.fromisoformat(reply["timestamp"]) for reply in replies_in(root))

    assert list(root.parent.iterdir()) == [root]
    assert now - timedelta(hours=1) < latest < now


def test_no_temporary_path_shows_and_no_file_is_both_merged_and_deleted(world):
    tasks = world.json("show", "memory", "--demo")["todo"]
    merged = {path for task in tasks if task["action"] == "merge" for path in task["paths"]}
    others = {path for task in tasks if task["action"] != "merge" for path in task["paths"]}

    assert merged
    assert merged.isdisjoint(others)
    assert "Add to ~/.claude/settings.json" in world.run("advise", "--demo").out
