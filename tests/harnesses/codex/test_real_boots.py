"""What gauged says that a boot held, or would hold, against what the real Codex sent."""

import json
import re
from dataclasses import replace

import pytest

from tests.harnesses.codex.checks import texts_sent
from tests.rig.codex import CURRENT, OLD
from tests.world import commit, git, put


def skill(name, about="About it."):
    return f"---\nname: {name}\ndescription: {about}\n---\nMARK-body-{name}"


@pytest.fixture
def deep(world, codex):
    """Codex in a subfolder, with a marker in every source, also in those that do not load."""
    files = {
        codex.root / "AGENTS.md": "MARK-home\n",
        codex.root / "config.toml": "[features]\nmemories = true\n"
        "[[skills.config]]\nname = 'off'\nenabled = false\n",
        codex.root / "memories/memory_summary.md": "v1\nMARK-summary\n" + "A long line.\n" * 900,
        codex.root / "agents/scout.toml": "name = 'scout'\ndescription = 'MARK-scout'\n"
        "developer_instructions = 'MARK-unsent'",
        world.project / "AGENTS.md": "# Top\n\nMARK-top <!-- sent too -->\n@other.md\n",
        world.project / "other.md": "MARK-imported",
        world.project / "CLAUDE.md": "MARK-claude",
        world.project / "api/AGENTS.md": "MARK-replaced",
        world.project / "api/AGENTS.override.md": "MARK-override\r\n",
        world.project / "api/below/AGENTS.md": "MARK-below",
        world.project / ".agents/skills/deploy/SKILL.md": skill("deploy"),
        world.project / ".codex/skills/group/ship/SKILL.md": skill("ship-it"),
        world.project / ".agents/skills/off/SKILL.md": skill("off"),
        world.project / ".agents/skills/bare/SKILL.md": "---\nname: bare\n---\n",
        world.user / ".agents/skills/tidy/SKILL.md": skill("tidy"),
    }
    for path, text in files.items():
        put(path, text)
    commit(world.project)
    return replace(codex, cwd=world.project / "api")


def own_request(run):
    """The agent that writes memories makes one too."""
    return next(entry for entry in run.log if "MARK-question" in str(entry["request"]["input"]))


def files_of(rows):
    return {row["path"]: row["chars"] for row in rows if row["kind"] == "instruction"}


@pytest.mark.parametrize("version", [CURRENT, OLD])
def test_a_boot_names_what_was_sent_and_nothing_else(world, deep, version):
    run = replace(deep, version=version).run("MARK-question")
    entry = own_request(run)
    sent = [text for text in texts_sent(entry["request"]) if text != "MARK-question"]

    shown = world.json("show", "boot", "--session", run.session)
    rows = [row for row in shown["rows"] if row["chars"] is not None]
    assert files_of(rows) == {
        str(deep.root / "AGENTS.md"): len("MARK-home"),
        str(world.project / "AGENTS.md"): (world.project / "AGENTS.md").stat().st_size,
        str(world.project / "api/AGENTS.override.md"): len("MARK-override\r\n"),
    }
    listed = re.findall(r"^- ([\w-]+): .*\(file: ", "\n".join(sent), re.MULTILINE)
    assert [row["name"] for row in rows if row["kind"] == "skill"] == listed
    assert {"deploy", "ship-it", "tidy"} < set(listed)
    (summary,) = (row for row in rows if row["kind"] == "memory_index")
    assert (summary["path"], summary["form"]) == (f"{deep.root}/memories/memory_summary.md", "cut")

    schemas = entry["request"]["input"][0].get("tools", [])
    in_tools = [r for r in rows if r["kind"] in ("tool", "agent") or r["name"] == "code mode"]
    assert sum(row["chars"] for row in rows if row not in in_tools) == sum(map(len, sent))
    recorded = len(json.dumps(schemas, separators=(",", ":"))) if schemas else 0
    assert sum(row["chars"] for row in in_tools) == pytest.approx(recorded, rel=0.05)
    assert ("scout" in {row["name"] for row in rows}) == (version == CURRENT)
    assert shown["boots"][0]["first_request_tokens"] == entry["usage"]["input_tokens"]
    parts = {one["name"]: one for one in world.json("report")["boot"]["by_mode"][0]["parts"]}
    assert (parts["built-in tools"]["tokens"] is None) == (version == OLD)


def test_the_files_stay_known_when_they_change_and_the_index_is_rebuilt(world, deep):
    run = deep.run("MARK-question")
    put(world.project / "AGENTS.md", "# Top\n\nAll else is new.\n")
    before = files_of(world.rows("boot", "--session", run.session))
    assert len(before) == 3

    (world.project / "AGENTS.md").unlink()
    put(world.project / "api/AGENTS.override.md", "Other words.")
    world.run("sync", "--rebuild")

    assert files_of(world.rows("boot", "--session", run.session)) == before


def test_the_forecast_equals_what_is_then_sent(world, deep):
    forecast = world.json("boot", deep.cwd)
    run = deep.run("MARK-question")
    sent = texts_sent(own_request(run)["request"])

    def chars(*kinds):
        rows = forecast["rows"]
        return sum(r["chars"] for r in rows if r["kind"] in kinds or r["name"] in kinds)

    (files,) = (text for text in sent if text.startswith("# AGENTS.md"))
    (memory,) = (text for text in sent if text.startswith("## Memory"))
    assert forecast["harness"] == "codex"
    assert chars("instruction") == len(files)
    assert chars("memory_index", "memory") == pytest.approx(len(memory), rel=0.01)
    own = re.findall(r"^- (deploy|ship-it|tidy|off|bare): ", "\n".join(sent), re.MULTILINE)
    assert sorted(r["name"] for r in forecast["rows"] if r["kind"] == "skill") == sorted(own)
    assert [row["name"] for row in forecast["rows"] if row["kind"] == "agent"] == ["scout"]
    assert {one["name"] for one in forecast["left_out"]} == {
        "CLAUDE.md",
        "AGENTS.md",
        "off",
        "bare",
    }
    world.run("sync")
    built_in = world.json("boot", deep.cwd)["built_in"]
    assert built_in["session"] == run.session
    assert built_in["tokens"] > 5000


@pytest.mark.parametrize("setting", ["", "project_doc_max_bytes = 30000"])
def test_the_silent_cut_is_foreseen_and_reported(world, codex, setting):
    put(codex.root / "config.toml", setting)
    put(world.project / "AGENTS.md", "Top line.\n" * 2000)
    put(cut := world.project / "api/AGENTS.md", "Deep line.\n" * 2000 + "MARK-lost")
    commit(world.project)
    forecast = world.json("boot", cut.parent)
    run = replace(codex, cwd=cut.parent).run("MARK-question")

    (files,) = (text for text in texts_sent(run.log[0]["request"]) if text.startswith("# AGENTS"))
    assert "MARK-lost" not in files
    assert [one["path"] for one in forecast["cut"]] == [str(cut)]
    assert sum(row["chars"] for row in forecast["rows"]) == len(files)
    (finding,) = (
        one for one in world.json("report")["findings"] if one["kind"] == "instruction_cut"
    )
    assert finding["names"] == [str(cut)]
    assert "project_doc_max_bytes" in finding["message"]


def test_a_cut_at_a_limit_that_only_the_command_line_gave_is_reported_too(world, codex):
    put(world.project / "AGENTS.md", "A line of some words.\n" * 999)
    codex.run("MARK-question", settings=["project_doc_max_bytes=5000"])

    assert "instruction_cut" in [one["kind"] for one in world.json("report")["findings"]]


def test_a_worktree_has_the_trust_and_so_the_settings_of_its_main_checkout(world, codex):
    put(codex.root / "config.toml", f"[projects.'{world.project}']\ntrust_level = 'trusted'")
    put(world.project / "AGENTS.md", "A line of some words.\n" * 99)
    settings = "project_doc_max_bytes = 500\ndeveloper_instructions = 'MARK-developer'"
    put(world.project / ".codex/config.toml", settings)
    git(commit(world.project), "worktree", "add", tree := world.base / "tree")

    forecast = world.json("boot", tree)
    sent = texts_sent(replace(codex, cwd=tree).run("MARK-question").log[0]["request"])

    own = [text for text in sent if text.startswith(("# AGENTS.md", "MARK-developer"))]
    assert [row["chars"] for row in forecast["rows"]] == sorted(map(len, own), reverse=True)
    assert len(forecast["cut"]) == 1
