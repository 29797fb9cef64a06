"""Advice is withheld unless gauged understands what an item provides and what depends on it."""

import json

import pytest

from gauged.harnesses.claude_code.author import define_skill, install_plugin
from gauged.harnesses.claude_code.settings import layers
from tests.advice.test_advice import LONG, advised, history, settings, start
from tests.world import put

GUARD = {"type": "mcp_tool", "server": "guard", "tool": "check"}
HOOKS = {"PreToolUse": [{"matcher": "Bash", "hooks": [GUARD]}]}
HOOKED = json.dumps({"hooks": HOOKS})
IN_YAML = "hooks:\n  PreToolUse:\n    - hooks:\n        - type: mcp_tool\n          server: guard\n"


@pytest.fixture(autouse=True)
def managed(world, monkeypatch):
    """One session is evidence enough, and the managed folder is a scratch one."""
    put(world.home.config, "[advice]\nmin_sessions = 1\nmin_days = 0\n")
    monkeypatch.setattr(layers, "MANAGED_FOLDERS", [str(world.base / "managed")])
    return world.base / "managed"


def offer(world, *skills, tools=(), agents=(), servers=None):
    """A session that was offered all this. Its skills and agents with no prefix are the user's."""
    for name in (name for name in skills if ":" not in name):
        define_skill(world.root, name)
    for name in agents:
        put(world.root / f"agents/{name}.md", f"---\nname: {name}\ndescription: Helps.\n---\n")
    session = start(world, 1, dict.fromkeys(skills, LONG)).system("Hi.", dict.fromkeys(tools, LONG))
    lines = [f"- {name}: {LONG}" for name in agents]
    session.attach("agent_listing_delta", "".join(lines), addedTypes=agents, addedLines=lines)
    for name, text in (servers or {}).items():
        session.attach("mcp_instructions_delta", text, addedNames=[name], addedBlocks=[text])
    return session.say("ok")


def withheld(world):
    found = world.json("advise")["withheld"]
    return {name: group["reason"] for group in found for name in group["names"]}


def said(world, *command):
    return " ".join(world.run(*command).out.split())


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("home/.claude/settings.json", HOOKED),
        ("home/.claude/remote-settings.json", HOOKED),
        ("work/app/.claude/settings.json", HOOKED),
        ("work/app/.claude/settings.local.json", "\ufeff" + HOOKED),
        ("work/other/.claude/settings.json", HOOKED),
        ("managed/managed-settings.json", HOOKED),
        ("managed/managed-settings.d/10-guard.json", HOOKED),
        ("home/.claude/plugins/cache/market/kit/hooks/hooks.json", HOOKED),
        ("home/.claude/plugins/cache/market/kit/.claude-plugin/plugin.json", HOOKED),
        ("home/.claude/plugins/cache/market/kit/more/checks.json", HOOKED),
        ("home/.claude/plugins/cache/market/kit/agents/a.md", f"---\n{IN_YAML}---\n"),
        ("home/.claude/skills/careful/SKILL.md", f"---\r\n{IN_YAML}---\r\n"),
        ("home/.claude/skills/careful/SKILL.md", "---\nallowed-tools: mcp__guard__*\n---\n"),
        ("work/app/.claude/agents/a.md", "---\nmcpServers:\n- guard\n---\n"),
        ("work/app/.claude/commands/c.md", "Ask the guard MCP server first."),
        ("home/.claude/settings.json", '{"aSettingOfTomorrow": {"via": "guard"}}'),
    ],
)
def test_a_server_that_anything_names_is_left_alone(world, file, text):
    offer(world, tools=["mcp__guard__check", "mcp__spare__get"])
    put(world.base / "work/other/README.md", "")
    world.session(world.base / "work/other", days_ago=300).prompt("hi").say("ok")
    kit = install_plugin(world.root, "kit@market")
    put(kit / ".claude-plugin/plugin.json", '{"hooks": "./more/checks.json"}')
    put(world.base / file, text)

    assert advised(world) == {"hide_server_tools": ["spare"]}
    assert withheld(world) == {"guard": "relied_on"}
    assert file.rpartition("/")[2] in "".join(said(world, "why", "mcp_server:guard").split())


def test_a_hook_names_a_server_in_another_spelling_than_its_tools_do(world):
    offer(world, tools=["mcp__claude_ai_Slack__send"])
    put(world.settings, HOOKED.replace("guard", "claude.ai Slack"))

    assert withheld(world) == {"claude_ai_Slack": "relied_on"}


def test_a_plugin_whose_server_a_hook_calls_is_left_alone(world):
    offer(world, tools=["mcp__plugin_kit_guard__check"])
    install_plugin(world.root, "kit@market")
    assert advised(world) == {"stop_plugin": ["kit"]}

    put(world.project / ".claude/settings.json", HOOKED.replace("guard", "plugin:kit:guard"))
    assert advised(world) == {}


def test_a_server_is_not_stopped_if_it_may_serve_more_than_tools(world):
    servers = {"chat": f"Messages arrive as <channel source=chat>. {LONG}", "docs": LONG}
    tools = ["mcp__docs__get", "mcp__ide__run", "mcp__asks__get", "ListMcpResourcesTool"]
    offer(world, tools=tools, servers=servers).type_skill("mcp__asks__summary")

    assert advised(world) == {"hide_server_tools": ["docs"]}
    assert withheld(world) == {"chat": "works_unseen", "ide": "relied_on"}


@pytest.mark.parametrize("needed", ["kit", "kit@market", {"name": "kit", "version": "^1"}])
@pytest.mark.parametrize("in_entry", [False, True])
def test_a_plugin_that_another_depends_on_is_left_alone(world, needed, in_entry):
    offer(world, "kit:audit", "top:ship").invoke_skill("top:ship")
    install_plugin(world.root, "kit@market")
    needs = {"dependencies": [needed]}
    top = install_plugin(world.root, "top@market", needs if in_entry else None)
    put(top / ".claude-plugin/plugin.json", json.dumps({} if in_entry else needs))

    assert advised(world) == {}
    assert "another plugin depends on it (top)" in said(world, "why", "kit:audit")


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        *(
            (f"{name}/a", "", name)
            for name in ("themes", "monitors", "workflows", "bin", "output-styles", "gizmos")
        ),
        (".lsp.json", "{}", ".lsp.json"),
        ("settings.json", "{}", "settings.json"),
        (".claude-plugin/more.json", "{}", ".claude-plugin/more.json"),
        (".claude-plugin/plugin.json", '{"experimental": {"themes": "./a"}}', "experimental"),
        (".claude-plugin/plugin.json", '{"channels": []}', "channels"),
        (".claude-plugin/plugin.json", '{"skills": "../elsewhere"}', "skills"),
        ("skills/audit/SKILL.md", f"---\n{IN_YAML}---\n", "hooks in audit"),
        ("skills/audit/SKILL.md", "---\nname: [\n- x\n---\n", "unreadable frontmatter in audit"),
    ],
)
def test_a_plugin_with_a_part_that_is_not_known_to_be_harmless_is_left_alone(
    world, file, text, cause
):
    offer(world, "kit:audit")
    kit = install_plugin(world.root, "kit@market", {"category": "tools", "skills": ["./more"]})
    define_skill(kit, "audit", body="Then use the kit:audit skill again.")
    for harmless in ("README.md", "LICENSE", "scripts/a.sh", "more/extra/SKILL.md"):
        put(kit / harmless, "")
    assert advised(world) == {"stop_plugin": ["kit"]}

    put(kit / file, text)
    assert world.json("advise")["withheld"] == [
        {"kind": "plugin", "names": ["kit"], "reason": "works_unseen", "causes": [cause]}
    ]
    assert "no longer holds" in world.fail("apply", "1", "--yes")


def test_a_plugin_is_left_alone_for_where_it_comes_from(world, managed):
    offer(world, "hooked:a", "loose:b", "loose", "ruled:c", "stray:d", "twin:e")
    install_plugin(world.root, "hooked@market", {"hooks": HOOKS})
    put(world.root / "skills/loose/.claude-plugin/plugin.json", '{"name": "loose"}')
    for key in ("ruled@market", "stray@gone", "twin@market", "twin@second"):
        install_plugin(world.root, key)
    put(managed / "managed-settings.json", '{"enabledPlugins": {"ruled@market": true}}')
    (world.root / "plugins/marketplaces/gone/.claude-plugin/marketplace.json").unlink()

    assert advised(world) == {}
    assert withheld(world) == {
        "hooked": "works_unseen",
        "loose": "under_skills",
        "ruled": "managed",
        "stray": "not_found",
        "twin": "not_found",
    }


def test_a_workflow_or_a_tool_is_a_use_of_its_plugin(world):
    session = offer(world, "flow:tidy", "my_kit:a", "idle:b", tools=["mcp__plugin_my_kit_api__get"])
    session.call("Workflow", name="flow:tidy").call("mcp__plugin_my_kit_api__get")
    for name in ("flow", "my_kit", "idle"):
        install_plugin(world.root, f"{name}@market")

    used = {row["name"]: row["used"] for row in world.rows("tools") if row["kind"] == "plugin"}
    assert used == {"flow": 1, "my_kit": 1, "idle": 0}
    assert (advised(world), withheld(world)) == ({"stop_plugin": ["idle"]}, {})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("---\nuser-invocable: false\n---\n", "model_only"),
        ('\ufeff---\r\nuser-invocable: "False" # never\r\n---\r\n', "model_only"),
        ("---\ndescription: Use it: always\nuser-invocable: no\n---\n", "model_only"),
        ("---\nrun-at-start: true\n---\n", "works_unseen"),
        ("---\nname: [\n- x\n---\n", "unreadable"),
        ("---\nname: never closed\n", "unreadable"),
        (None, "not_found"),
    ],
)
def test_a_skill_is_hidden_only_if_it_is_sure_to_work_when_typed(world, text, reason):
    offer(world, "lore", "idle")
    define_skill(world.root, "idle", "description: Use when: anything\nuser-invocable: true\n")
    file = world.root / "skills/lore/SKILL.md"
    put(file, text) if text else file.unlink()

    assert (advised(world), withheld(world)) == ({"hide_skills": ["idle"]}, {"lore": reason})


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("agents/boss.md", "---\nskills: [other, lore]\n---\n", "lore"),
        ("agents/boss.md", "---\ntools: Read, Agent(critic)\n---\n", "critic"),
        ("skills/boss/SKILL.md", "---\ncontext: fork\nagent: critic\n---\n", "critic"),
        ("skills/boss/references/a.md", 'Delegate with subagent_type="critic".', "critic"),
        ("commands/boss.md", "First call Skill(lore).", "lore"),
        ("workflows/boss.js", "await agent('go', {agentType: 'critic'})", "critic"),
        ("rules/db.md", "---\npaths: db/*\n---\nUse the lore skill.", "lore"),
        ("settings.json", '{"agent": "critic"}', "critic"),
    ],
)
def test_a_skill_or_agent_that_another_file_calls_for_is_left_alone(world, file, text, name):
    offer(world, "lore", agents=["critic"])
    put(world.root / "CLAUDE.md", "Be your own critic, and respect the lore of the team.")
    assert advised(world) == {"hide_skills": ["lore"], "hide_agents": ["critic"]}

    put(world.project / ".claude" / file, text)
    assert withheld(world) == {name: "relied_on"}


def test_a_plugin_that_a_setting_draws_on_is_left_alone(world):
    offer(world, "kit:audit")
    line = {"command": f"sh {install_plugin(world.root, 'kit@market')}/scripts/line.sh"}
    put(world.project / ".claude/settings.json", json.dumps({"statusLine": line}))

    assert withheld(world) == {"kit": "relied_on"}


@pytest.mark.parametrize(
    "file",
    [
        "work/app/.claude/settings.json",
        "managed/managed-settings.d/a.json",
        "home/.claude.json",
        "home/.claude/plugins/installed_plugins.json",
        "home/.claude/plugins/cache/market/kit/.claude-plugin/plugin.json",
        "home/.claude/plugins/cache/market/kit/hooks/hooks.json",
        "home/.claude/plugins/marketplaces/market/.claude-plugin/marketplace.json",
    ],
)
@pytest.mark.parametrize("text", ["{oops", "[]"])
def test_nothing_is_advised_while_a_file_that_could_show_a_need_is_unreadable(world, file, text):
    offer(world, "idle", tools=["mcp__spare__get"])
    install_plugin(world.root, "kit@market")
    path = put(world.base / file, text)

    assert withheld(world) == {"idle": "unreadable", "spare": "unreadable"}
    assert str(path) in world.fail("apply", "1", "--yes")


def test_a_use_that_only_claude_code_has_counted_is_a_use_everywhere(world):
    session = offer(world, "swept", "idle", "typed", "both", "kit:audit", "new:audit")
    session.type_skill("typed").type_skill("both")
    install_plugin(world.root, "kit@market")
    install_plugin(world.root, "new@market")
    once, never = ({"usageCount": n, "lastUsedAt": 1_700_000_000_000} for n in (1, 0))
    state = {
        "skillUsage": {"swept": once, "typed": once, "both": {"usageCount": 2}, "audit": once},
        "pluginUsage": {"kit@market": once, "new@market": never},
    }
    put(world.user / ".claude.json", json.dumps(state))

    assert advised(world) == {
        "hide_skills": ["idle"],
        "hide_typed_skills": ["typed"],
        "stop_plugin": ["new"],
    }
    row = world.by_name("skills")["swept"]
    assert (row["ever_used"], row["used"], row["last_used_at"][:10]) == (True, 0, "2023-11-14")
    assert "Uses that Claude Code counted: 1" in said(world, "why", "swept")


def test_a_deny_rule_is_announced_before_the_question(world):
    offer(world, "idle", tools=["mcp__spare__get"])
    numbers = {row["action"]: row["number"] for row in world.json("advise")["rows"]}

    unasked = world.run("apply", numbers["hide_server_tools"], check=False)
    assert "open sessions at once" in unasked.out
    assert "prompt cache" in unasked.out
    assert not world.settings.exists()
    assert "prompt cache" not in world.run("apply", numbers["hide_skills"], "--dry-run").out
    assert "new sessions" not in world.run("apply", numbers["hide_server_tools"], "--yes").out


@pytest.mark.parametrize(
    ("name", "tool", "arguments", "result"),
    [
        ("idle", "Skill", {"skill": "Idle"}, "Skill Idle is disabled for model invocation in s"),
        ("kit", "Skill", {"skill": "audit"}, "Unknown skill: audit"),
        ("critic", "Agent", {"subagent_type": "critic"}, "Agent type 'critic' has been denied by"),
    ],
)
def test_a_refused_call_is_no_use_and_offers_undo(world, name, tool, arguments, result):
    offer(world, "idle", "kit:audit", agents=["critic"])
    install_plugin(world.root, "kit@market")
    world.run("apply", "1", "2", "3", "--yes")
    assert world.json("advise")["findings"] == []
    world.session(days_ago=0).prompt("hi").call(tool, result, failed=True, **arguments)

    (finding,) = world.json("advise")["findings"]
    assert (finding["names"], finding["run"]) == ([name], "gauged undo 1")
    assert "Run: gauged undo 1" in said(world, "advise")
    assert not (world.by_name("skills") | world.by_name("tools"))[name]["ever_used"]

    world.run("undo", "1", "--yes")
    assert world.json("advise")["findings"] == []
    assert withheld(world) == {name: "asked_for"}


def test_built_in_skills_have_a_line_of_their_own(world):
    names = ["idle", "simplify", "security-review", "keybindings-help"]
    start(world, 1, dict.fromkeys(names, LONG)).say("ok")
    define_skill(world.root, "idle")
    define_skill(world.root, "simplify")

    assert advised(world) == {
        "hide_skills": ["idle", "simplify"],
        "hide_built_in_skills": ["security-review"],
    }
    assert withheld(world) == {"keybindings-help": "model_only"}
    assert "2. Hide 1 built-in skill" in world.run("advise").out
    world.run("apply", "1", "--yes")
    assert list(settings(world)["skillOverrides"]) == ["idle", "simplify"]


def test_every_command_gives_one_answer_about_a_name(world):
    names = ["ops:deploy", "web:deploy", "Review", "lint", "kit:lint"]
    session = history(world, dict.fromkeys(names, LONG), sessions=1)[0]
    session.invoke_skill("deploy").invoke_skill("review").invoke_skill("lint")
    for name in ("ops", "web", "kit"):
        install_plugin(world.root, f"{name}@market")
    expected = dict(
        zip(names, ["ambiguous", "ambiguous", "recorded", "recorded", None], strict=True)
    )

    rows = world.by_name("skills")
    assert {name: rows[name]["evidence"] for name in names} == expected
    assert {name: world.json("why", f"skill:{name}")["evidence"] for name in names} == expected
    assert sum(row["invoked"] for row in rows.values()) == 3
    assert "review" not in rows
    assert advised(world) == {"stop_plugin": ["kit"]}
    assert withheld(world) == {"ops": "ambiguous", "web": "ambiguous"}
    never = world.json("report", "--all")["boot"]["carried"]["never_used"]
    assert never == rows["kit:lint"]["carried"]


def test_a_short_name_means_what_its_own_session_was_offered(world):
    start(world, 2, {"ops:deploy": LONG}, "/ops").invoke_skill("deploy")
    start(world, 1, {"web:deploy": LONG}, "/web").say("ok")

    used = {name: row["ever_used"] for name, row in world.by_name("skills").items()}
    assert used == {"ops:deploy": True, "web:deploy": False}
