"""gauged against Claude Code's own count, and what it says of records that it does not know."""

import json

import pytest

from tests.rig.script import billed, call, delegate, say
from tests.world import put

NAMES = {
    "input": "inputTokens",
    "cache_creation": "cacheCreationInputTokens",
    "cache_read": "cacheReadInputTokens",
    "output": "outputTokens",
}


def own_count(world, run):
    (path,) = world.root.glob(f"projects/*/{run.session}.jsonl")
    records = map(json.loads, path.read_text().splitlines())
    return [record for record in records if record["type"] == "cost-state"][-1]


def assert_equal(world, state):
    report = world.json("report", "--all")
    by_model = state["modelUsage"].values()
    expected = {ours: sum(usage[theirs] for usage in by_model) for ours, theirs in NAMES.items()}
    assert report["corpus"]["tokens"] == expected
    assert report["cost"]["dollars"] == pytest.approx(state["totalCostUSD"], rel=1e-4)
    assert "equal Claude Code's own count" in world.findings("ok")


@pytest.mark.parametrize("flags", [[], ["--model", "sonnet"]])
def test_a_subagent_a_compaction_a_resume_and_a_fork_equal_its_count(world, claude, flags):
    read = call("Read", file_path=str(put(world.project / "a.md", "alpha")))
    first = claude.run("go", delegate("look", read, say("seen")), say("ok"), flags=flags)
    claude.run("/compact", resume=first, flags=flags)
    claude.run("go on", resume=first, flags=flags)
    assert_equal(world, own_count(world, first))

    fork = claude.run("aside", resume=first, fork=True, flags=flags)
    assert_equal(world, own_count(world, fork))


def test_every_rate_that_it_applies_is_applied(world, claude):
    hour = {
        "cache_creation_input_tokens": 900,
        "cache_creation": {"ephemeral_1h_input_tokens": 600},
    }
    advisor = {"type": "advisor_message", "model": "claude-fable-5", "input_tokens": 90_000}
    empty = dict.fromkeys(("cache_creation_input_tokens", "cache_read_input_tokens"), 0)
    run = None
    for model, usage in [
        ("claude-opus-5-6", {"speed": "fast", "inference_geo": "us", **hour}),
        ("claude-opus-4-6", {"speed": "fast", "server_tool_use": {"web_search_requests": 2}}),
        ("claude-sonnet-5-6", {"iterations": [advisor | empty | {"output_tokens": 500}]}),
        ("claude-haiku-5-5", {"input_tokens": 120_000}),
    ]:
        run = claude.run("go", billed(say("ok"), **usage), resume=run, flags=["--model", model])

    assert_equal(world, own_count(world, run))


def test_requests_that_it_counts_and_does_not_record_are_said_to_be_missing(world, claude):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "prompt", "prompt": "Is it done?"}]}]}}
    run = claude.run("go", say("ok"), flags=["--settings", json.dumps(hooks)])
    unrecorded = sum(run.log[-1]["usage"].values())

    assert f"{unrecorded:,} more tokens" in " ".join(world.run("report").out.split())
    assert run.session in world.findings("warn")


def counted_by_claude_code(session, dollars):
    usage = {"input_tokens": 1_000_000, "output_tokens": 0}
    session.records[-1]["message"]["usage"] = usage
    by_model = {session.model: {"inputTokens": 1_000_000}}
    session.records.append({"type": "cost-state", "totalCostUSD": dollars, "modelUsage": by_model})
    return session


def test_another_price_is_a_disagreement_but_a_later_turn_or_the_users_own_price_is_not(world):
    free = "input = 0\ncache_write = 0\ncache_read = 0\n"
    put(world.home.config, f"[prices.claude-opus-4-7]\n{free}")
    same = world.session(model="claude-opus-4-7").prompt("go").say("hi")
    counted_by_claude_code(same, 5.0).prompt("more " * 50_000).say("still running")
    world.run("sync")
    assert "equal Claude Code's own count" in world.findings("ok")

    other = counted_by_claude_code(world.session(model=same.model).prompt("go").say("hi"), 7.5)
    world.run("sync")

    warning = world.findings("warn")
    assert all(text in warning for text in (other.id, "$5.00", "$7.50"))
    assert same.id not in warning


def records_check(world):
    world.run("sync")
    return [check for check in world.json("doctor")["checks"] if check["name"] == "records"]


def test_types_that_real_histories_hold_are_known(world):
    session = world.session().prompt("go").record("bridge-session").record("frame-link")
    for kind in ("ultra_effort_enter", "output_style_instructions", "critical_system_reminder"):
        session.attach(kind, "")
    session.say("hi")

    (check,) = records_check(world)

    assert (check["status"], "every record type is known" in check["finding"]) == ("ok", True)


@pytest.mark.parametrize(
    ("sent", "fields", "status"),
    [("", {}, "ok"), ("word " * 5000, {}, "warn"), ("", {"usage": {"input_tokens": 9}}, "warn")],
)
def test_an_unknown_type_is_a_warning_only_where_tokens_go_unexplained(world, sent, fields, status):
    world.session().prompt("go").say("hi").record("novel", sent, **fields).prompt("on").say("bye")

    named = [check["status"] for check in records_check(world) if "novel" in check["finding"]]

    assert named == [status]
