"""The profile and the cache's causes against the requests that the real Claude Code sent."""

import json
from collections import Counter
from datetime import datetime, timedelta

import pytest

from tests.rig import Claude, call, delegate, say
from tests.rig.cache import content_of, parts_of, tokens_of
from tests.rig.script import thinking
from tests.world import CHECKOUT, put

PROSE = (CHECKOUT / "LICENSE").read_text()
CODE = "".join(f"def step_{n}(queue):\n    return queue.pop() or {n * 37}\n\n" for n in range(250))


def source_of(role, block, boot):
    text, kind = content_of(block), block.get("type")
    if role == "assistant":
        return {"text": "reply", "thinking": "thinking", "tool_use": "tool_input"}[kind]
    if kind == "tool_result":
        return "tool_result"
    if text.startswith("ASKED"):
        return "prompt"
    if text.startswith("This session is being continued"):
        return "summary"
    return "boot" if boot is None or role in ("tools", "system prompt") or text in boot else "push"


def carried_in(requests):
    """By source, over one context's requests from its boot on."""
    found, boot = Counter(), None
    for request in requests:
        for role, block in parts_of(request):
            found[source_of(role, block, boot)] += tokens_of(block)
        boot = boot or {content_of(block) for _, block in parts_of(request)}
    return found


def profile(world, by):
    return {row["name"]: row for row in world.json("profile", "--all", "--by", by)["rows"]}


@pytest.mark.parametrize("version", ["2.1.358", "2.1.168"])
def test_each_source_is_within_5_percent_of_its_size_in_the_request_log(world, version):
    claude = Claude(world.user, world.project, version)
    put(world.project / "CLAUDE.md", PROSE)
    put(world.project / "steps.py", CODE)
    put(world.project / ".claude/skills/ship/SKILL.md", f"---\nname: ship\n---\n{PROSE * 8}")
    first = claude.run(
        "ASKED to look",
        thinking(PROSE * 6, call("Read", file_path=str(world.project / "steps.py"))),
        call("Bash", command="seq 1 3000"),
        call("Write", file_path=str(world.project / "more.py"), content=CODE),
        call("Skill", skill="ship"),
        say(PROSE * 4),
    )
    second = claude.run(
        f"ASKED again. {PROSE * 6}", call("Glob", pattern="*"), say("Ok."), resume=first
    )

    rows, sent = profile(world, "source"), carried_in(first.requests + second.requests)

    assert len(sent) == 7
    assert {s: rows[s]["carried"] for s in sent} == pytest.approx(dict(sent), rel=0.05)
    assert abs(rows.get("unexplained", {}).get("carried", 0)) < sent.total() / 100


def test_a_subagent_a_compaction_and_a_fork_are_each_charged_what_the_api_billed(world, claude):
    put(world.project / "steps.py", CODE)
    read = call("Read", file_path=str(world.project / "steps.py"))
    first = claude.run(
        "ASKED once", delegate("ASKED of a helper", read, say("Seen.")), read, say("Ok.")
    )
    fork = claude.run("ASKED aside", say("Aside."), resume=first, fork=True)
    compaction = claude.run("/compact", resume=first)
    last = claude.run("ASKED last", say("Bye."), resume=first)

    def billed(log):
        return sum(n for entry in log for name, n in entry["usage"].items() if "input" in name)

    helper = [e for e in first.log if "ASKED once" not in json.dumps(e["request"]["messages"])]
    assert profile(world, "agent")["general-purpose"]["carried"] == billed(helper) > 0
    sources = profile(world, "source")
    assert sources["side_call"]["carried"] == billed(compaction.log)
    assert sum(row["carried"] for row in sources.values()) == billed(
        first.log + fork.log + compaction.log + last.log
    )
    in_fork = {r["source"]: r for r in world.json("profile", "--session", fork.session)["rows"]}
    sent = carried_in(fork.requests)
    for source in ("boot", "tool_result"):
        assert in_fork[source]["carried"] == pytest.approx(sent[source], rel=0.05)
    assert in_fork["tool_result"]["entered"] == 0


def let_hours_pass(world, claude, run):
    claude.cache_file.unlink()
    (path,) = world.root.glob(f"projects/*/{run.session}.jsonl")
    records = [json.loads(line) for line in path.read_text().splitlines()]
    for record in (record for record in records if "timestamp" in record):
        earlier = datetime.fromisoformat(record["timestamp"]) - timedelta(hours=2)
        record["timestamp"] = earlier.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def test_a_model_switch_a_changed_tool_list_and_an_expiry_are_named(world, claude):
    other, fewer = ["--model", "claude-sonnet-5-6"], ["--disallowedTools", "Grep"]
    run = claude.run("one", say("1"))
    run = claude.run("warm", say("2"), resume=run)
    switched = claude.run("two", say("3"), resume=run, flags=other)
    denied = claude.run("three", say("4"), resume=run, flags=other + fewer)
    let_hours_pass(world, claude, run)
    cold = claude.run("four", say("5"), resume=run, flags=other + fewer)

    rows = world.rows("cache")

    named = [(row["cause"], row["evidence"]) for row in rows]
    assert named == [("model", "recorded"), ("tools", "recorded"), ("expired", "inferred")]
    assert "removed Grep" in rows[1]["detail"]
    for row, one in zip(rows, (switched, denied, cold), strict=True):
        written = one.log[0]["usage"]["cache_creation_input_tokens"]
        assert row["tokens"] == pytest.approx(written, rel=0.05)
        assert row["extra_dollars"] == pytest.approx(row["tokens"] * (2.5 - 0.1) / 1e6, rel=1e-3)
