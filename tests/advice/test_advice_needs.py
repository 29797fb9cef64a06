"""A need protects an item wherever it lies, and whether it is found before a change or after."""

import json
import subprocess
import sys

import pytest

from gauged.harnesses.claude_code.author import define_skill, install_plugin, project_folder
from tests.advice.test_advice import LONG, advised, settings
from tests.advice.test_advice_safety import (
    HOOKED,
    managed,  # noqa: F401
    offer,
    said,
    withheld,
)
from tests.world import put

LOW = "[advice]\nmin_sessions = 1\nmin_days = 0\n"
EXCLUDING = LOW + "[archive]\nexclude = ['~/clients/*']\n"
MUST = "Before any migration you MUST use the lore skill."


def list_project(world, folder):
    put(world.user / ".claude.json", json.dumps({"projects": {str(folder): {"any": [1]}}}))


def needed(world, command="advise"):
    found = world.json(command)["findings"]
    return [(f["names"], f["run"]) for f in found if f["kind"] == "needed_after_apply"]


def assert_untold(world, word):
    commands = [("advise", "--all"), ("report",), ("why", "skill:lore"), ("apply", "9", "--yes")]
    for command in (*commands, ("advise", "--format", "json"), ("report", "--format", "json")):
        outcome = world.run(*command, check=False)
        assert word not in "".join((outcome.out + outcome.err).split())
    stored = [path for path in (world.base / "data").rglob("*") if path.is_file()]
    assert not [path for path in stored if word in str(path) or word.encode() in path.read_bytes()]


@pytest.mark.parametrize("record", ["state", "prompts", "transcript"])
def test_a_guard_in_an_excluded_project_is_left_alone_and_not_told_of(world, record):
    put(world.home.config, EXCLUDING)
    offer(world, "lore", tools=["mcp__guard__check"])
    acme = world.user / "clients/acme"
    put(acme / ".claude/settings.json", HOOKED)
    if record == "state":
        list_project(world, acme)
    elif record == "prompts":
        put(world.root / "history.jsonl", "broken\n" + json.dumps({"project": str(acme)}))
    else:
        world.session(acme).prompt("hi").say("ok")

    assert withheld(world) == {"guard": "relied_on"}
    assert "(something in an excluded project)" in said(world, "advise")
    assert_untold(world, "acme")


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        (".claude/settings.json", "{oops", "unreadable"),
        (".claude/skills/lore/SKILL.md", "---\nacme-key: 1\n---\n", "works_unseen"),
        (".claude/skills/lore/SKILL.md", "---\nnever closed\n", "unreadable"),
        ("db/CLAUDE.md", MUST, "relied_on"),
        ("CLAUDE.md", "@~/acme-rules.md", "relied_on"),
        (None, MUST, "relied_on"),
    ],
)
def test_no_reason_tells_of_an_excluded_project(world, file, text, reason):
    put(world.home.config, EXCLUDING)
    offer(world, "lore")
    list_project(world, acme := world.user / "clients/acme")
    put(acme / "README.md", "")
    put(world.user / "acme-rules.md", MUST)
    put(acme / file if file else project_folder(world.root, str(acme)) / "memory/a.md", text)

    assert withheld(world) == {"lore": reason}
    assert_untold(world, "acme")


def test_a_project_that_was_swept_is_named_and_one_that_was_forgotten_is_not(world):
    offer(world, "lore")
    list_project(world, acme := world.user / "clients/acme")
    put(acme / "CLAUDE.md", MUST)
    assert world.json("advise")["withheld"][0]["causes"] == [str(acme / "CLAUDE.md")]

    world.run("archive", "forget", world.session(acme).prompt("hi").say("ok").id, "--yes")
    assert withheld(world) == {"lore": "relied_on"}
    assert "acme" not in world.run("advise", "--format", "json").out


@pytest.mark.parametrize("left_out", ["excluded", "forgotten"])
def test_apply_says_beforehand_that_it_cannot_see_all_use(world, left_out):
    offer(world, "idle")
    assert "excluded or forgotten" not in said(world, "apply", "1", "--dry-run")

    if left_out == "excluded":
        put(world.home.config, EXCLUDING)
    else:
        world.run("archive", "forget", world.session("/w/old").prompt("hi").id, "--yes")
    assert "excluded or forgotten" in said(world, "apply", "1", "--dry-run")


@pytest.mark.parametrize(
    "files",
    [
        {"work/app/db/CLAUDE.md": MUST},
        {"work/app/a/b/CLAUDE.local.md": MUST},
        {"work/CLAUDE.md": MUST},
        {"work/app/db/.claude/skills/migrate/SKILL.md": "Use /lore"},
        {"work/app/db/.claude/rules/a.md": MUST},
        {
            "work/app/db/CLAUDE.md": "@a.md",
            "work/app/db/a.md": "@CLAUDE.md @../b",
            "work/app/b": MUST,
        },
        {"home/.claude/agent-memory/critic/a.md": MUST},
        {"home/.claude/settings.json": '{"autoMemoryDirectory": "~/m/n"}', "home/m/n/a.md": MUST},
        {"{memory}/release.md": MUST},
    ],
)
def test_a_text_that_may_load_later_protects_what_it_names(world, files):
    offer(world, "lore", "idle")
    put(world.project / "docs/unloaded.md", "Use the idle skill.")
    put(world.project / "node_modules/a/CLAUDE.md", "Use the idle skill.")
    put(world.project / "fixtures/.claude/settings.json", "{oops")
    for file, text in files.items():
        put(world.base / file.format(memory=world.memory), text)

    assert (advised(world), withheld(world)) == ({"hide_skills": ["idle"]}, {"lore": "relied_on"})


def test_in_a_large_repository_what_is_tracked_near_or_was_loaded_is_found(world):
    session = offer(world, "tracked", "nested", "ignored", "loaded", "gone", "idle")
    for number in range(310):
        (world.project / f"pkg{number}").mkdir()
    put(world.project / "z/a/CLAUDE.md", "Use /tracked")
    put(world.project / "z/b/.claude/skills/s/SKILL.md", "Use /nested")
    for command in (["init"], ["add", "."]):
        subprocess.run(["git", "-C", world.project, *command], check=True, capture_output=True)
    put(world.project / "db/CLAUDE.local.md", "Use /ignored")
    loaded = put(world.project / "z/c/CLAUDE.md", "Use /loaded")
    session.attach("nested_memory", "x", path=str(loaded), content="Use /idle").say("ok")
    session.attach("nested_memory", "x", path="/away/CLAUDE.md", content="Use /gone").say("ok")

    assert advised(world) == {"hide_skills": ["idle"]}


@pytest.mark.parametrize(
    ("file", "text", "name"),
    [
        ("work/app/.claude/settings.json", HOOKED, "guard"),
        ("work/app/db/CLAUDE.md", "Ask the docs MCP server.", "docs"),
        ("work/app/db/CLAUDE.md", "Ask the critic agent.", "critic"),
        ("work/app/db/CLAUDE.md", "Run /audit first.", "kit"),
        ("home/.claude/skills/lore/SKILL.md", "---\nuser-invocable: false\n---\n", "lore"),
        ("home/.claude/plugins/cache/market/kit/hooks/hooks.json", "{}", "kit"),
        (
            "home/.claude/plugins/cache/market/top/.claude-plugin/plugin.json",
            '{"dependencies": ["kit"]}',
            "kit",
        ),
        ("home/.claude.json", '{"pluginUsage": {"kit@market": {"usageCount": 1}}}', "kit"),
        ("data/config.toml", LOW + "keep = ['lore']", "lore"),
    ],
)
def test_a_change_that_takes_away_what_is_now_needed_offers_undo(world, file, text, name):
    tools, servers = ["mcp__guard__check"], {"docs": LONG}
    offer(world, "lore", "kit:audit", tools=tools, agents=["critic"], servers=servers)
    define_skill(install_plugin(world.root, "kit@market"), "audit", body="Run /audit again.")
    install_plugin(world.root, "top@market")
    world.run("apply", 1, 2, 3, 4, 5, "--yes")
    assert needed(world) == []

    put(world.base / file, text)
    assert needed(world) == needed(world, "report") == [([name], "gauged undo 1")]
    assert "Run: gauged undo 1" in said(world, "report")
    world.run("undo", "1", "--yes")
    assert needed(world) == []


def test_a_change_that_was_taken_out_by_hand_is_no_finding(world):
    offer(world, "lore")
    world.run("apply", "1", "--yes")
    put(world.project / "CLAUDE.md", MUST)
    put(world.settings, "{}")

    assert needed(world) == []


def test_a_change_to_one_project_harms_no_other(world):
    offer(world, "lore")
    for days_ago in (2, 0.5):
        world.session(days_ago=days_ago).prompt("hi").skills({"lore": LONG}).say("ok")
    other = put(world.base / "work/other/CLAUDE.md", "")
    world.session(other.parent, days_ago=1.5).prompt("hi").skills({"else": LONG}).say("ok")
    world.run("apply", "1", "--yes")
    assert not world.settings.exists()

    put(other, MUST)
    assert needed(world) == []
    put(world.project / "db/CLAUDE.md", MUST)
    assert needed(world) == [(["lore"], "gauged undo 1")]


@pytest.mark.parametrize(
    "mistake",
    [
        'keep = "deploy"',
        'kepp = ["deploy"]',
        "keep = ['deploy', 1]",
        "[advise]\nkeep = ['deploy']",
        "[memory]\nkeep = ['deploy']",
        "[advice]\nkeep = ['deploy']",
    ],
)
def test_apply_refuses_while_the_advice_section_has_a_mistake(world, mistake):
    offer(world, "deploy")
    world.run("advise")
    put(world.home.config, LOW + mistake)
    assert "[advice] section" in world.fail("apply", "1", "--yes")
    assert not world.settings.exists()

    put(world.home.config, LOW + "[metrics]\nport = 'high'")
    world.run("apply", "1", "--yes")
    assert list(settings(world)["skillOverrides"]) == ["deploy"]


@pytest.mark.parametrize(
    "keep",
    [
        ["Deploy", "my.tracker", "KIT", "Critic"],
        ["/deploy", "mcp__My_Tracker", "kit@market", "Agent(critic)"],
        ["skill:deploy ", "mcp__My_Tracker__get", "/audit", "@agent-critic"],
    ],
)
def test_keep_takes_any_spelling_and_advise_names_what_matches_nothing(world, keep):
    offer(world, "deploy", "idle", "kit:audit", tools=["mcp__My_Tracker__get"], agents=["critic"])
    install_plugin(world.root, "kit@market")
    put(world.home.config, f"{LOW}keep = {json.dumps([*keep, 'idel'])}")

    assert advised(world) == {"hide_skills": ["idle"]}
    assert [finding["names"] for finding in world.json("advise")["findings"]] == [["idel"]]
    assert "matches nothing that a session was offered (idel)" in said(world, "advise")


def test_a_report_with_nothing_to_advise_opens_no_skill_file(world):
    offer(world, "used", "decided").invoke_skill("used")
    put(world.settings, '{"skillOverrides": {"decided": "on"}}')
    world.run("sync")
    script = (
        "import sys; from gauged.cli.main import main\n"
        "sys.addaudithook(lambda name, what: name == 'open' and print(what[0], file=sys.stderr))\n"
        "main()"
    )

    def opens_a_skill():
        done = subprocess.run(
            [sys.executable, "-c", script, "report"], capture_output=True, check=True
        )
        return b"SKILL.md" in done.stderr

    assert not opens_a_skill()
    put(world.settings, "{}")
    assert opens_a_skill()
