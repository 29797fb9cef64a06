"""Cache rewrites, their causes, and the findings that the report opens with."""

from datetime import timedelta

import pytest

from tests.gauges.test_profile import TEXT, last_usage, start
from tests.world import put

HELD = 110_450
"""About what `long_session` has cached."""


def long_session(world, **options):
    return start(world, **options).read("/app/a.py", TEXT * 100).say("read")


def miss(session, minutes=0, reason=None, **fields):
    reply = session.go_cold(timedelta(minutes=minutes)).prompt("and now").say("this").records[-1]
    reply.update(fields)
    if reason:
        reply["message"]["diagnostics"] = {"cache_miss_reason": {"type": reason}}
    return session


@pytest.mark.parametrize(
    ("how", "cause", "evidence"),
    [
        ({"minutes": 6}, "expired", "inferred"),
        ({"minutes": 6, "reason": "previous_message_not_found"}, "expired", "recorded"),
        ({"reason": "previous_message_not_found"}, "expired", "inferred"),
        ({"minutes": 6, "reason": "system_changed"}, "system", "recorded"),
        ({"reason": "tools_changed"}, "tools", "recorded"),
        ({"reason": "messages_changed"}, "history", "recorded"),
        ({"effort": "low"}, "settings", "recorded"),
        ({"version": "2.2.0"}, "upgrade", "inferred"),
        ({"reason": "unavailable"}, "unknown", "inferred"),
    ],
)
def test_a_rewrite_has_its_size_its_extra_cost_and_its_cause(world, how, cause, evidence):
    session = long_session(world)
    session.records[-1]["effort"] = "high"
    miss(session, **how)

    (row,) = world.rows("cache")

    assert (row["cause"], row["evidence"], row["session"]) == (cause, evidence, session.id)
    assert row["tokens"] == pytest.approx(HELD, abs=50)
    assert row["extra_dollars"] == pytest.approx(row["tokens"] * (3.75 - 0.3) / 1e6)
    assert row["line"] == len(session.records)


def test_a_cache_that_is_kept_for_an_hour_has_not_expired_after_half_of_one(world):
    session = long_session(world)
    usage = last_usage(session)
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": usage["cache_creation_input_tokens"]}
    miss(session, minutes=30)

    assert [row["cause"] for row in world.rows("cache")] == ["unknown"]


def test_a_compaction_a_subagent_and_a_small_miss_are_no_rewrites(world):
    session = long_session(world)
    last_usage(session.say("more"))["cache_read_input_tokens"] -= 3000
    last_usage(session)["cache_creation_input_tokens"] += 3000
    session.delegate("look").system(TEXT * 10, {}).say("seen")
    session.compact().system(TEXT * 10, {}).say("again")

    assert world.rows("cache") == []
    assert "No request rewrote its cache" in world.run("show", "cache").out


def test_a_fork_that_finds_its_parents_cache_cold_pays_for_it_once(world):
    parent = miss(long_session(world), minutes=10)
    fork = miss(world.track(parent.fork(zeroed=True)), minutes=10)

    assert [row["session"] for row in world.rows("cache")] == [parent.id, fork.id]


def test_one_session_is_enough_for_findings_and_they_rank_with_the_advice(world):
    put(world.home.config, "[advice]\nmin_sessions = 1\nmin_days = 0\n")
    put(world.root / "skills/idle/SKILL.md", "---\nname: idle\n---\nDo it.\n")
    session = world.session().skills({"idle": TEXT}).system(TEXT * 9, {}).prompt("go")
    for _ in range(4):
        session.call("Bash", TEXT * 18, command="npm test")
    miss(miss(session.say("done"), minutes=60), minutes=60)

    found = [one for one in world.json("report")["findings"] if one["saving"]]
    out = " ".join(world.run("report").out.split())

    assert [one["kind"] for one in found] == ["command_output", "cold_cache", "advice"]
    assert [one["saving"]["is_upper_bound"] for one in found] == [True, True, False]
    assert found[1]["saving"]["dollars"] == pytest.approx(2 * 82_450 * 3.75 / 1e6, rel=0.01)
    assert all(one["action"] and one["run"] for one in found)
    assert "`npm test` printed about 18.1k tokens in each of its 4 runs" in out
    assert (
        "2 returns to a cold cache rewrote 165k tokens, $0.62; "
        "a fresh session would have cost at most $0.08" in out
    )
    assert (
        out.index("COST") < out.index("tool results") < out.index("npm test") < out.index("ARCHIVE")
    )
    assert world.rows("findings", "--since", "6d") == found
    assert "npm" not in world.run("report", "--redact").out


def test_findings_rank_by_tokens_where_no_price_is_known(world):
    miss(long_session(world, model="homemade"), minutes=60)

    (found,) = world.rows("findings")

    assert (found["saving"]["dollars"], world.rows("cache")[0]["extra_dollars"]) == (None, None)
    assert found["saving"]["tokens"] == pytest.approx(HELD, abs=50)


def test_a_finding_blames_only_what_its_action_would_mend(world):
    slow = long_session(world).call("Bash", "ok", command="pytest")
    slow.go_cold(timedelta(minutes=9)).say("passed")
    late = long_session(world)
    late.model = "claude-opus-5-6"
    miss(late, minutes=600)

    found = world.rows("findings")

    assert [row["cause"] for row in world.rows("cache")] == ["expired", "model"]
    assert [(one["kind"], one["run"]) for one in found] == [
        ("cold_cache", "gauged show cache --all"),
        ("cache_wait", "gauged show cache --all"),
    ]


def test_many_short_runs_do_not_hide_a_commands_long_ones(world):
    session = start(world)
    for text in [TEXT * 18] * 3 + ["ok"] * 40:
        session.call("Bash", text, command="npm test")
    session.say("done")

    assert (
        "`npm test` printed about 18.1k tokens in 3 of its 43 runs"
        in world.run("show", "findings").out
    )


def test_loading_a_deferred_tool_is_taken_for_a_change_of_tools(world):
    session = long_session(world).call("ToolSearch", query="select:Monitor")
    session.records[-1]["message"]["content"][0]["content"] = [{"type": "tool_reference"}]
    session.go_cold(timedelta()).say("found")

    assert [(row["cause"], row["evidence"]) for row in world.rows("cache")] == [
        ("tools", "inferred")
    ]
