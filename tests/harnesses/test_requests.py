"""Every request on record counts once, wherever it stands and however it is named."""

import copy
import json
from datetime import UTC, datetime

import pytest

from tests.world import put


def usage(fresh, output=10, **more):
    return {"input_tokens": fresh, "output_tokens": output, **more}


def through_a_gateway(session, sizes):
    """Give every reply the same message id, no request id, and these sizes in turn."""
    replies = [record for record in session.records if record["type"] == "assistant"]
    for reply, size in zip(replies, sizes, strict=True):
        del reply["requestId"]
        reply["message"] |= {"id": "relay", "usage": usage(size)}


def counted(world):
    corpus = world.corpus()
    return corpus["requests"], corpus["tokens"]["input"]


@pytest.mark.parametrize("sizes", [(1000, 2000, 3000), (2000, 2000, 2000)])
def test_turns_that_a_gateway_gave_one_id_each_count_once_even_in_a_fork(world, sizes):
    session = world.session().prompt("a").say("1").prompt("b").say("2").prompt("c").say("3")
    through_a_gateway(session, sizes)
    world.track(session.fork())

    assert counted(world) == (3, 6000)


def test_a_tool_loop_under_one_id_counts_each_request_but_not_each_parallel_call(world):
    session = world.session().prompt("go").read("/a").read("/b").read("/c").say("done")
    through_a_gateway(session, [1000, 1000, 2000, 3000])

    assert counted(world) == (3, 6000)


def test_a_reply_whose_usage_comes_only_with_its_last_call_counts_once(world):
    session = world.session().prompt("go").read("/a").read("/b")
    through_a_gateway(session, [0, 1000])
    session.records[1]["message"]["stop_reason"] = None

    assert counted(world) == (1, 1000)


def test_lines_with_a_request_id_and_no_message_id_are_one_request(world):
    session = world.session().prompt("go").say("one").say("two")
    for reply in session.records[1:]:
        reply["requestId"] = "req_1"
        reply["message"] |= {"id": None, "usage": usage(1000)}

    assert counted(world) == (1, 1000)


def test_a_side_question_that_replays_a_reply_under_a_new_request_id_adds_only_its_own(world):
    session = world.session().prompt("go").say("hello")
    replayed = copy.deepcopy(session.records[-1])
    aside = session.delegate("by the way")
    aside.records.append(replayed | {"requestId": "req_new", "uuid": "new", "isSidechain": True})
    aside.say("an answer")

    assert world.corpus()["requests"] == 3


@pytest.mark.parametrize("lines_left", [None, 2, 0])
def test_a_subagents_requests_count_once_from_its_file_or_from_the_copies(world, lines_left):
    session = world.session().prompt("go")
    agent = session.delegate("look").read("/a.md").call("mcp__wiki__find").save()
    for record in agent.records:
        inner = {key: record.get(key) for key in ("type", "message", "uuid", "requestId")}
        data = {"type": "agent_progress", "agentId": record["agentId"], "message": inner}
        session.record("progress", data=data)
    lines = agent.path.read_text().splitlines(keepends=True)[:lines_left]
    put(agent.path, "".join(lines)) if lines else agent.path.unlink()

    corpus = world.corpus()

    assert [corpus[n] for n in ("requests", "subagents", "tool_calls", "reads")] == [3, 1, 3, 1]


def test_a_teammate_that_wakes_is_one_subagent_with_one_boot(world):
    session = world.session().prompt("go")
    mate = session.delegate("help").say("first").prompt("more").say("second").prompt("and")
    mate.say("third").save().path.unlink()
    for name, start in (("z", 0), ("m", 2), ("a", 4)):
        lines = [json.dumps(r | {"agentId": name}) + "\n" for r in mate.records[start : start + 2]]
        put(mate.path.with_name(f"agent-{name}.jsonl"), "".join(lines))

    report = world.json("report", "--all")

    assert (report["corpus"]["subagents"], report["corpus"]["requests"]) == (1, 4)
    assert report["boot"]["by_mode"][0]["boots"] == 2


@pytest.mark.parametrize(
    ("kind", "expected"), [("advisor_message", (2, 53_000)), ("fallback_message", (1, 3000))]
)
def test_an_advisors_tokens_count_although_the_total_leaves_them_out(world, kind, expected):
    parts = [usage(1000, type="message"), usage(50_000, type=kind), usage(2000, type="message")]
    reply = world.session().prompt("go").say("hello").records[-1]
    reply["message"]["usage"] = usage(3000, 20, iterations=parts)

    assert counted(world) == expected


def test_subagents_without_a_parent_have_a_row_so_that_sessions_add_up(world):
    world.session().prompt("go").say("hello")
    gone = world.session().prompt("go")
    gone.delegate("look").read("/a.md").say("seen")
    gone.save().path.unlink()

    rows = world.rows("sessions")

    assert sorted((row["evidence"], row["requests"]) for row in rows) == [
        ("subagents", 2),
        ("transcript", 1),
    ]
    assert world.corpus()["sessions"] == 1
    assert "no parent" in world.run("show", "sessions").out


def test_a_session_dated_far_ahead_is_in_all_history_but_not_in_this_week(world):
    world.session().prompt("go").say("hello")
    world.session(at=datetime(2099, 1, 1, tzinfo=UTC)).prompt("go").say("hello")

    assert world.json("report")["corpus"]["sessions"] == 1
    assert world.corpus("--since", "30d")["requests"] == 1
    assert world.corpus()["sessions"] == 2


def test_a_gateway_that_repeats_the_request_id_too_still_gives_each_request(world):
    session = world.session().prompt("a").say("1").prompt("b").say("2").prompt("c").say("3")
    through_a_gateway(session, [1000, 2000, 3000])
    for reply in session.records[1::2]:
        reply["requestId"] = "same"
    world.track(session.fork())

    assert counted(world) == (3, 6000)


def test_usage_of_all_zeros_is_unknown(world):
    world.session().prompt("go").say("hello").records[-1]["message"]["usage"] = usage(0, 0)

    report = world.json("report")

    assert (report["corpus"]["tokens"]["input"], report["cost"]["dollars"]) == (None, None)
    assert report["corpus"]["requests_without_usage"] == 1


def test_totals_are_lower_bounds_where_a_subagent_or_a_summary_left_no_record(world):
    whole = world.session().prompt("go").say("hi").side_call("compact").compact().say("on")
    whole.delegate("look").say("seen")
    assert (world.corpus()["requests"], world.corpus()["side_calls"]) == (5, 1)
    assert "+ " not in world.run("report").out.partition("BOOT")[0]

    short = world.session().prompt("go").say("hi").compact().say("on")
    short.delegate("look").say("seen").save().path.unlink()
    world.track(short.fork()).prompt("aside").say("yes")

    out = " ".join(world.run("report", "--explain").out.split())
    assert "1 subagent and 1 more with no record" in out
    assert "+ at list prices" in out
    assert "left out: 1 subagent, 1 compaction's summary" in out
    lines = world.run("show", "sessions").out.splitlines()
    assert [short.id[:8] in line for line in lines if line.endswith("+")] == [True]
