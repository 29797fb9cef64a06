"""Advice against the requests of the real Claude Code."""

import json

import pytest

from tests.marked import furnish, markers, skill, text_of
from tests.rig import CURRENT, Claude, call, say
from tests.world import put

WORDS = "Reach for this whenever a release has to be cut, signed and announced to the team. " * 3


def test_applied_advice_shrinks_the_request_as_predicted_and_undo_restores_it(world, claude):
    furnish(world, claude)
    put(world.root / "skills/typed/SKILL.md", skill("typed", f"typed {WORDS}"))
    put(world.project / ".claude/agents/critic.md", skill("critic", f"agent {WORDS}"))
    put(world.base / "market/kit/skills/audit/SKILL.md", skill("audit", f"plugin-skill {WORDS}"))
    claude.manage("plugin", "uninstall", "kit@market")
    claude.manage("plugin", "install", "kit@market")
    put(world.home.config, "[advice]\nmin_sessions = 2\nmin_days = 0\n")
    original = world.settings.read_bytes()
    claude.run("/typed", call("Skill", skill="mine"), say("Done."))
    before = text_of(claude.run("hello", say("Hi.")).requests[0])

    rows = world.json("advise")["rows"]
    actions = {"hide_skills", "hide_typed_skills", "hide_agents", "stop_plugin", "stop_server"}
    assert {row["action"] for row in rows} == actions
    world.run("apply", *(row["number"] for row in rows), "--yes")
    after = text_of(claude.run("hello", say("Hi.")).requests[0])

    saved = len(before) - len(after)
    assert sum(row["saving"]["chars"] for row in rows) == pytest.approx(saved, rel=0.05)
    gone = {"typed", "project-skill", "command", "agent", "mcp-instructions"}
    assert markers(before) - markers(after) == gone | {"plugin-skill", "plugin-agent"}
    (change,) = world.json("report")["changes"]
    assert change["predicted_chars"] == pytest.approx(-saved, rel=0.05)
    assert change["measured_chars"] == pytest.approx(-saved, rel=0.05)
    # The scripted API bills four characters a token.
    assert change["measured_tokens"] == pytest.approx(-saved / 4, rel=0.05)
    assert "DID IT HELP?" in world.run("report").out
    assert "The body of typed" in json.dumps(claude.run("/typed", say("Done.")).requests[0])

    world.run("undo", "--yes")
    assert world.settings.read_bytes() == original
    assert text_of(claude.run("hello", say("Hi.")).requests[0]) == before
    assert [c["source"] for c in world.json("report")["changes"]] == ["applied", "undone"]


def test_in_a_listing_over_its_budget_the_prediction_still_holds(world, claude):
    for number in range(150):
        put(world.root / f"skills/s{number}/SKILL.md", skill(f"s{number}", WORDS))
    put(world.home.config, "[advice]\nmin_sessions = 1\nmin_days = 0\n")
    before = text_of(claude.run("hello", call("Skill", skill="s7"), say("Hi.")).requests[0])
    assert "\n- s99\n" in before

    (row,) = world.json("advise")["rows"]
    world.run("apply", "1", "--yes")
    after = text_of(claude.run("hello", say("Hi.")).requests[0])

    assert row["saving"]["chars"] == pytest.approx(len(before) - len(after), rel=0.05)


@pytest.mark.parametrize("version", ["2.1.168", CURRENT])
def test_what_was_used_without_a_call_is_not_advised_against(world, version):
    claude, skills = Claude(world.user, world.project, version), world.root / "skills"
    for name in ("mentioned", "referred", "scripted", "idle"):
        put(skills / f"{name}/SKILL.md", skill(name, WORDS))
    for name in ("typed", "called"):
        put(skills / f"{name}/SKILL.md", skill(name, WORDS, f"context: fork\nagent: for-{name}\n"))
    for name in ("for-typed", "for-called", "main", "spare"):
        put(world.root / f"agents/{name}.md", skill(name, WORDS))
    put(world.home.config, "[advice]\nmin_sessions = 1\nmin_days = 0\n")
    world.run("install")
    first = claude.run("by a call", call("Skill", skill="typed"))
    claude.run("/typed", say("Done."), resume=first)
    claude.run("as an agent", say("Done."), flags=["--agent", "main"])
    claude.run(
        f"follow @{skills}/mentioned/SKILL.md",
        call("Skill", skill="called"),
        call("Skill", skill="no-such-skill"),
        call("Read", file_path=str(put(skills / "referred/reference.md", "text"))),
        call("Bash", command=f"sh {put(skills / 'scripted/run.sh', 'true')}"),
    )

    used = {
        r["name"]: (r["invoked"], r["typed"], r["read"]) for r in world.rows("skills") if r["used"]
    }
    assert used == {"typed": (1, 1, 0), "called": (1, 0, 0)} | dict.fromkeys(
        ("mentioned", "referred", "scripted"), (0, 0, 1)
    )
    advised = {r["action"]: {i["name"] for i in r["items"]} for r in world.json("advise")["rows"]}
    assert advised["hide_agents"] == {"spare"}
    assert advised["hide_skills"] & {*used, "idle"} == {"idle"}
