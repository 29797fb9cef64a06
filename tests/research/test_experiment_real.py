"""Each kind of arm, judged by what the real Claude Code sends."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.research.test_experiment import Lab
from tests.rig import Claude, call
from tests.world import put

INDEX = "- [Deploy](deploy.md): INDEX-MARK\n"


@pytest.fixture
def lab(world, monkeypatch):
    """Real sessions fall in the middle of day 3."""
    origin = (datetime.now(UTC) - timedelta(days=3, hours=12)).replace(minute=0, second=0)
    put(world.memory / "MEMORY.md", INDEX)
    put(world.memory / "deploy.md", "Ship on Tuesdays.\n")
    put(world.root / "skills/ship/SKILL.md", "---\ndescription: SKILL-MARK\n---\nShip it.\n")
    put(world.project / ".claude/rules/a [b] (c).md", "RULE-MARK\n")
    put(world.project / "CLAUDE.md", "CLAUDE-MARK\n")
    world.install_hooks_only()
    return Lab(world, monkeypatch, origin.replace(microsecond=0))


def both_arms(lab, claude, *options):
    """A session under today's overlay and one under the other arm's, and today's overlay."""
    lab.start("--hour", lab.origin.hour, "--mode", "headless", *options)
    today = lab.on(3).arm()
    other = next(path for day in range(14) if (path := lab.on(day).arm()) != today)
    runs = [claude.run("go", flags=["--settings", str(path)]) for path in (today, other)]
    return runs, json.loads(today.read_text())


def assert_only_the_second_is_caught(lab, runs):
    found = lab.on(3, 13).json("status")["compliance"]
    assert [wrong["session"] for wrong in found["wrong"]] == [runs[1].session]
    assert found["complied"]["hits"] == 1
    assert found["unknown"] == 0


def marks(run):
    sent = json.dumps(run.requests[0])
    names = ("INDEX", "SKILL", "RULE", "CLAUDE", "PLUGIN", "WORDING", "NEW")
    return {name for name in names if f"{name}-MARK" in sent}


@pytest.mark.parametrize(
    ("arm", "removed"),
    [
        ("memory-off", "INDEX"),
        ("index-off", "INDEX"),
        ("hide-skills=ship", "SKILL"),
        ("exclude=CLAUDE.md", "CLAUDE"),
        ("exclude=.claude/rules/a [b] (c).md", "RULE"),
        ("plugin-off=kit@market", "PLUGIN"),
    ],
)
def test_an_arm_removes_just_its_item_and_the_wrong_arm_is_caught(lab, world, claude, arm, removed):
    if removed == "PLUGIN":
        market = world.base / "market"
        plugins = [{"name": "kit", "source": "./kit"}]
        listing = {"name": "market", "owner": {"name": "x"}, "plugins": plugins}
        put(market / ".claude-plugin/marketplace.json", json.dumps(listing))
        put(market / "kit/.claude-plugin/plugin.json", '{"name": "kit"}')
        put(market / "kit/skills/audit/SKILL.md", "---\ndescription: PLUGIN-MARK\n---\nAudit.\n")
        claude.manage("plugin", "marketplace", "add", str(market))
        claude.manage("plugin", "install", "kit@market")
    runs, todays = both_arms(lab, claude, "--treatment", arm)

    treated, control = runs if todays else reversed(runs)
    everything = {"INDEX", "SKILL", "RULE", "CLAUDE", removed}
    assert (marks(control), marks(treated)) == (everything, everything - {removed})
    can_write_memories = str(world.memory) in json.dumps(treated.requests[0])
    assert can_write_memories == (arm != "memory-off")
    assert_only_the_second_is_caught(lab, runs)


def test_two_wordings_of_the_index_are_compared_as_arms(lab, world, claude):
    claude.run("before", flags=["--settings", str(lab.arm())])
    name = put(world.base / "name.md", "- deploy.md\r\n".encode("utf-16"))
    criterion = put(world.base / "when.md", "- deploy.md: read before WORDING-MARK\n")
    lab.start(
        *("--hour", lab.origin.hour, "--mode", "headless"),
        *("--control", f"index={name}", "--treatment", f"index={criterion}"),
    )
    put(world.memory / "MEMORY.md", f"{INDEX}- [Later](later.md): NEW-MARK\n")
    read = call("Read", file_path=str(world.memory / "deploy.md"))
    today = lab.on(3).arm()
    other = next(path for day in range(14) if (path := lab.on(day).arm()) != today)
    runs = {
        path: claude.run(
            "go", *[read] * ("WORDING" in path.read_text()), flags=["--settings", str(path)]
        )
        for path in (today, other)
    }

    by_name, by_criterion = sorted(map(marks, runs.values()), key=len)
    assert by_name == {"SKILL", "RULE", "CLAUDE", "NEW"}
    assert by_criterion == by_name | {"WORDING"}
    status = lab.on(14).json("status")
    wrong = [one["session"] for one in status["compliance"]["wrong"]]
    assert (wrong[1:], status["compliance"]["complied"]["hits"]) == ([runs[other].session], 1)
    reads = status["result"]["secondary"][-1]
    assert reads["outcome"] == "memory_reads"
    assert reads["control"]["events"] + reads["treatment"]["events"] == 1
    followed = {row["form"]: row["followed"]["hits"] for row in world.rows("pointers")}
    assert followed == {"name": 0, "description": 0, "name+criterion": 1}


def test_a_version_that_records_no_instructions_has_unknown_compliance(lab, world):
    claude = Claude(world.user, world.project, "2.1.168")
    runs, _ = both_arms(lab, claude, "--treatment", "memory-off")
    assert marks(runs[0]) ^ marks(runs[1]) == {"INDEX"}
    found = lab.on(3, 13).json("status")["compliance"]
    assert (found["complied"]["value"], found["unknown"]) == (None, 2)


def test_a_real_failure_repeats_an_old_one(lab, world, claude):
    lab.work(-2, 1, command="cat gone.txt")
    lab.start("--hour", lab.origin.hour, "--mode", "headless", "--shadow")
    steps = [
        call("Bash", command=command) for command in ("cat none.txt", "ls none", "cat CLAUDE.md")
    ]
    claude.run("go", *steps)
    epochs = lab.on(14).json("status")["result"]["epochs"]
    assert epochs[3]["events"]["repeated_failures"] == 1
