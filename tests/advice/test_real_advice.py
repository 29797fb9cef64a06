"""Advice against the requests of the real Claude Code."""

import json
import shutil
import subprocess

import pytest

from gauged.harnesses.claude_code.settings import dependencies
from tests.rig import CURRENT, Claude, call, say
from tests.rig.marked import add_mcp_server, furnish, markers, skill, text_of
from tests.world import put

WORDS = "Reach for this whenever a release has to be cut, signed and announced to the team. " * 3


def test_applied_advice_shrinks_the_request_as_predicted_and_undo_restores_it(world, claude):
    furnish(world, claude)
    put(world.root / "skills/typed/SKILL.md", skill("typed", f"typed {WORDS}"))
    put(world.project / ".claude/skills/ours/SKILL.md", skill("ours", f"project-skill {WORDS}"))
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
    assert {row["action"] for row in rows} == {*actions, "hide_built_in_skills"}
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
    assert "YOUR CHANGE" in world.run("report").out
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

    row = world.json("advise")["rows"][0]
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


def install_plugins(world, claude, server):
    """One for each way in which a plugin can be needed, and `idle`, which is not."""
    market = world.base / "market"
    hook = {"hooks": [{"type": "command", "command": "echo MARK-$(echo entry-hook)"}]}
    names = ("base", "top", "my_kit", "flow", "themed", "watched", "hooked", "idle")
    entries = {name: {"name": name, "source": f"./{name}"} for name in names}
    entries["hooked"]["hooks"] = {"SessionStart": [hook]}
    for name in names:
        manifest = {"name": name, "version": "1.0.0", "dependencies": ["base"] * (name == "top")}
        put(market / name / ".claude-plugin/plugin.json", json.dumps(manifest))
        put(market / name / "skills/task/SKILL.md", skill("task", f"{name} {WORDS}"))
    files = {
        ".claude-plugin/marketplace.json": {
            "name": "market",
            "owner": {"name": "test"},
            "plugins": list(entries.values()),
        },
        "my_kit/.mcp.json": {"mcpServers": {"api": server}},
        "themed/themes/dusk.json": {"name": "Dusk", "base": "dark", "overrides": {}},
        "watched/monitors/monitors.json": [{"name": "a", "command": "true", "description": "a"}],
    }
    for path, value in files.items():
        put(market / path, json.dumps(value))
    workflow = 'export const meta = {name: "tidy", description: "Tidies."}\nreturn "tidied"\n'
    put(market / "flow/workflows/tidy.js", workflow)
    put(world.root / "skills/loose/.claude-plugin/plugin.json", '{"name": "loose"}')
    put(world.root / "skills/loose/skills/task/SKILL.md", skill("task", f"loose {WORDS}"))
    claude.manage("plugin", "marketplace", "add", str(market))
    for name in names:
        claude.manage("plugin", "install", f"{name}@market")


def test_after_all_advice_is_applied_everything_that_worked_still_works(world, claude):
    add_mcp_server(world)
    server = json.loads((world.user / ".claude.json").read_text())["mcpServers"]["notes"]
    verdict = put(world.base / "verdict.txt", '{"decision": "block", "reason": "Guarded."}')
    servers = {
        "guard": {**server, "args": [server["args"][0], str(verdict)]},
        "spare-notebook-server": server,
    }
    put(world.user / ".claude.json", json.dumps({"mcpServers": servers}))
    guard = {
        "matcher": "Bash",
        "hooks": [{"type": "mcp_tool", "server": "guard", "tool": "recall"}],
    }
    put(world.project / ".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [guard]}}))
    put(world.settings, '{"permissions": {"allow": ["Workflow", "mcp__plugin_my_kit_api"]}}')
    # Claude Code leaves out a plugin's server that is the same as one of the user's.
    install_plugins(world, claude, {**server, "args": [*server["args"], "prompts"]})
    for name, more in (("lore", "user-invocable: false\n"), ("swept", ""), ("unused", "")):
        put(world.root / f"skills/{name}/SKILL.md", skill(name, WORDS, more))
    put(world.home.config, "[advice]\nmin_sessions = 1\nmin_days = 0\n")
    claude.run("long ago", call("Skill", skill="swept"))
    shutil.rmtree(world.root / "projects")

    def work(*skills):
        """Whether each step failed, the markers of the first request, and the plugins that load."""
        run = claude.run(
            "work",
            call("Bash", command=f"touch {world.base}/unguarded"),
            call("mcp__plugin_my_kit_api__remember", text="a"),
            call("Workflow", name="flow:tidy"),
            *(call("Skill", skill=name) for name in ("top:task", *skills)),
        )
        listed = json.loads(claude.manage("plugin", "list", "--json"))
        return (
            [bool(result.get("is_error")) for result in run.tool_results],
            markers(text_of(run.requests[0])),
            {one["id"] for one in listed if one["enabled"] and not one.get("errors")},
        )

    failed, shown, loaded = work()
    assert failed == [True, False, False, False]
    assert {"entry-hook", "loose", "base"} <= shown

    advice = world.json("advise")
    advised = {row["action"]: [item["name"] for item in row["items"]] for row in advice["rows"]}
    built_in = advised.pop("hide_built_in_skills")
    assert advised == {
        "hide_skills": ["unused"],
        "stop_plugin": ["idle"],
        "stop_server": ["spare-notebook-server"],
    }
    assert "security-review" in built_in
    withheld = {name for group in advice["withheld"] for name in group["names"]}
    assert withheld >= {"guard", "base", "themed", "watched", "loose", "lore"}
    assert withheld.isdisjoint({"flow", "my_kit", "top", "swept"})
    numbers = [row["number"] for row in advice["rows"]]
    assert "open sessions at once" in world.run("apply", *numbers, "--yes").out

    after = work("lore", "swept", "base:task", "loose:task", "keybindings-help")
    assert after == (failed + [False] * 5, shown - {"idle"}, loaded - {"idle@market"})
    assert not (world.base / "unguarded").exists()
    assert "The body of unused" in json.dumps(claude.run("/unused").requests[0])

    assert claude.run("try", call("Skill", skill="security-review")).tool_results[0]["is_error"]
    (finding,) = world.json("advise")["findings"]
    assert (finding["names"], finding["run"]) == (["security-review"], "gauged undo 1")
    assert not world.by_name("skills")["security-review"]["ever_used"]
    assert "no longer holds" in world.fail("apply", "1", "--yes")


def test_the_built_in_skills_that_may_be_hidden_still_run_when_typed(world, claude):
    overrides = dict.fromkeys(dependencies.BUILT_IN_SKILLS, "user-invocable-only")
    put(world.settings, json.dumps({"skillOverrides": overrides}))
    for command in (
        "init",
        "commit --allow-empty -m a",
        "update-ref refs/remotes/origin/HEAD HEAD",
    ):
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *command.split()]
        subprocess.run(git, cwd=world.project, check=True, capture_output=True)

    dead = {name for name in dependencies.BUILT_IN_SKILLS if not claude.run(f"/{name}").requests}
    assert dead == dependencies.MODEL_ONLY_SKILLS


def test_a_server_that_is_used_for_its_prompts_or_resources_goes_on_serving_them(world, claude):
    add_mcp_server(world)
    server = json.loads((world.user / ".claude.json").read_text())["mcpServers"]["notes"]
    servers = {
        f"the-server-that-has-all-the-{part}": {**server, "args": [*server["args"], part]}
        for part in ("prompts", "resources")
    }
    put(world.user / ".claude.json", json.dumps({"mcpServers": servers}))
    put(world.home.config, "[advice]\nmin_sessions = 1\nmin_days = 0\n")
    asking, reading = servers

    def served():
        read = call("ReadMcpResourceTool", server=reading, uri="notes://page")
        runs = claude.run(f"/mcp__{asking}__summary"), claude.run("read it", read)
        return markers("".join(text_of(run.requests[-1]) for run in runs))

    assert served() >= {"mcp-prompt", "mcp-resource"}
    (row,) = [r for r in world.json("advise")["rows"] if r["items"][0]["kind"] == "mcp_server"]
    assert (row["action"], row["items"][0]["name"]) == ("hide_server_tools", reading)
    world.run("apply", row["number"], "--yes")
    assert served() >= {"mcp-prompt", "mcp-resource"}
