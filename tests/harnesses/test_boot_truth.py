"""Manifests against the requests that the real Claude Code sent."""

import json

import pytest

from tests.rig import CURRENT, Claude, call, delegate, say
from tests.rig.marked import Manifest, furnish, markers, skill, text_of
from tests.world import put

# What each version leaves unknowable in a session's first boot.
UNKNOWN = {
    CURRENT: set(),
    "2.1.168": {"system_prompt", "tool", "agent"},
    "2.0.65": {"system_prompt", "tool", "agent", "skill", "mcp_instructions", "hook"},
}


def set_up(world, version=CURRENT, **settings):
    claude = Claude(world.user, world.project, version)
    furnish(world, claude, **settings)
    world.run("install")
    return claude


def assert_size_is_within_2_percent(manifest, request, prompt):
    itemised = sum(row["chars"] or 0 for row in manifest.rows)
    assert itemised == pytest.approx(len(text_of(request)) - len(prompt), rel=0.02)


@pytest.mark.parametrize("version", UNKNOWN)
def test_every_boot_of_a_long_life_matches_its_request(world, version):
    claude = set_up(world, version)
    subtask = delegate("subtask", say("Done here."))
    first = claude.run("begin", subtask, call("Read", file_path=str(world.project / "src/a.py")))
    start = Manifest(world, first.session, 0)
    put(
        world.project / "CLAUDE.md",
        "MARK-edited, and a good deal longer than it was before. @docs/a.md\n",
    )
    resumed = claude.run("go on", resume=first)
    world.run("sync")
    fork = claude.run("branch off", resume=first, fork=True)
    claude.run("/compact", resume=first)
    compacted = claude.run("and now", resume=first)

    start.assert_is(first.requests[0])
    assert len(start.markers) >= 15
    assert start.unknown == UNKNOWN[version]
    assert start.row("CLAUDE.local.md")["evidence"] == (
        "observed" if version == CURRENT else "reconstructed"
    )
    origins = [start.row(name)["origin"] for name in ("mine", "ours", "kit:audit", "kit:scout")]
    assert origins == ["user", "project", "plugin", "plugin"]
    assert sum(row["tokens"] or 0 for row in start.rows) == sum(
        tokens
        for name, tokens in next(e for e in first.log if e["request"].get("tools"))["usage"].items()
        if name != "output_tokens"
    )

    again = Manifest(world, first.session, 0)
    assert again.markers == start.markers
    assert "edited" in markers(text_of(resumed.requests[0]))
    assert "edited" in markers(" ".join(row["text"] for row in again.document["later"]))

    subagent = Manifest(world, first.session, _boot_of(world, first.session, "subagent"))
    if version == "2.0.65":
        assert subagent.unknown >= {"skill"}
        subagent.markers |= {"user-skill", "project-skill", "plugin-skill", "command"}
    subagent.assert_is(first.requests[1])

    after = Manifest(world, first.session, _boot_of(world, first.session, "compaction"))
    after.assert_is(compacted.requests[0])
    changed = {(change["name"], change["change"]) for change in after.document["changes"]}
    assert ("CLAUDE.md", "grew") in changed

    Manifest(world, fork.session, 0).assert_is(fork.requests[0])
    if version == CURRENT:
        assert start.row("init")["origin"] == "built-in"
        assert_size_is_within_2_percent(start, first.requests[0], "begin")
        assert_size_is_within_2_percent(subagent, first.requests[1], "subtask")
        rules = world.json("show", "boot", "--all")["unmatched_rules"]
        assert [rule["path"] for rule in rules] == [str(world.project / ".claude/rules/sql.md")]


def _boot_of(world, session, cause):
    boots = world.json("show", "boot", "--session", session)["boots"]
    # 2.0.65 also warms up subagents that it never uses. Those are given no tools.
    return max((b for b in boots if b["cause"] == cause), key=lambda b: b["first_request_tokens"])[
        "boot"
    ]


@pytest.mark.parametrize("version", UNKNOWN)
def test_settings_that_hide_things_and_an_index_over_its_limit(world, version):
    overrides = {"mine": "name-only", "ours": "user-invocable-only", "init": "off"}
    claude = set_up(
        world, version, skillOverrides=overrides, claudeMdExcludes=["**/CLAUDE.local.md"]
    )
    put(world.memory / "MEMORY.md", "".join(f"- MARK-line{n}\n" for n in range(1, 211)))
    run = claude.run("begin")

    manifest = Manifest(world, run.session, 0)
    manifest.assert_is(run.requests[0])
    if version != "2.0.65":
        assert manifest.markers & {"line200", "line202", "local", "project-skill"} == {"line200"}
        assert manifest.row("MEMORY.md")["form"] == "cut"
        assert (manifest.row("mine")["form"], manifest.row("mine")["chars"]) == ("name_only", 6)


@pytest.mark.parametrize("version", UNKNOWN)
def test_a_listing_over_its_budget_and_an_index_of_long_lines(world, version):
    claude = Claude(world.user, world.project, version)
    for n in range(150):
        put(world.root / f"skills/s{n}/SKILL.md", skill(f"s{n}", f"skill{n} " + "word " * 120))
    put(world.memory / "MEMORY.md", "".join(f"- MARK-line{n} {'x' * 600}\n" for n in range(50)))
    put(world.project / "AGENTS.md", "MARK-agents-md\n")
    world.run("install")
    run = claude.run("begin")

    manifest = Manifest(world, run.session, 0)
    sent = markers(text_of(run.requests[0]))
    if version == "2.0.65":
        assert 0 < len(sent) < 150
        assert {row["evidence"] for row in manifest.rows if row["kind"] == "skill"} == {"unknown"}
        assert manifest.markers == set()
        return
    manifest.assert_is(run.requests[0])
    assert sent & {"line0", "line49"} == {"line0"}
    described = {row["name"] for row in manifest.rows if row["kind"] == "skill" and not row["form"]}
    assert {f"s{n}" for n in range(150) if f"skill{n}" in sent} == {
        f"s{n}" for n in range(150)
    } & described
    if version == CURRENT:
        assert 0 < len(described) < 150
        assert_size_is_within_2_percent(manifest, run.requests[0], "begin")


def test_a_file_changed_after_the_start_is_unknown_and_never_reported_as_loaded(world):
    claude = Claude(world.user, world.project, "2.1.168")
    put(world.project / "CLAUDE.md", "MARK-before\n")
    put(world.root / "CLAUDE.md", "MARK-steady\n")
    without_hooks = claude.run("begin")
    world.install_hooks_only()
    run = claude.run("begin")
    put(world.project / "CLAUDE.md", "MARK-after\n")

    manifest = Manifest(world, run.session, 0)
    assert manifest.markers == {"steady"}
    assert (manifest.row("app/CLAUDE.md")["evidence"], manifest.row("app/CLAUDE.md")["chars"]) == (
        "unknown",
        None,
    )
    earlier = Manifest(world, without_hooks.session, 0)
    assert (earlier.markers, "instruction" in earlier.unknown) == (set(), True)


def test_every_route_of_use_counts_and_is_shown_apart(world):
    claude = set_up(world)
    first = claude.run(
        "begin",
        call("Skill", skill="mine"),
        call("Read", file_path=str(world.project / ".claude/skills/ours/SKILL.md")),
        delegate("subtask", call("Skill", skill="kit:audit")),
        delegate("review", agent="critic"),
        call("ToolSearch", query="select:mcp__notes__recall"),
        call("mcp__notes__recall"),
    )
    claude.run("/manual", resume=first)

    skills = {
        name: [row[n] for n in ("offered", "used", "invoked", "typed", "in_subagents", "read")]
        for name, row in world.by_name("skills").items()
    }
    assert skills["mine"] == [1, 1, 1, 0, 0, 0]
    assert skills["ours"] == [1, 1, 0, 0, 0, 1]
    assert skills["kit:audit"] == [1, 1, 1, 0, 1, 0]
    assert skills["manual"] == [0, 1, 0, 1, 0, 0]
    assert skills["deploy"] == [1, 0, 0, 0, 0, 0]
    tools = {(row["kind"], row["name"]): row for row in world.rows("tools")}
    used = [("plugin", "kit"), ("agent", "critic"), ("mcp_server", "notes"), ("agent", "kit:scout")]
    assert [(tools[key]["offered"], tools[key]["used"]) for key in used] == [(1, 1)] * 3 + [(1, 0)]
    assert tools["mcp_tool", "mcp__notes__remember"]["form"] == "name_only"
    later = world.json("show", "boot", "--session", first.session)["later"]
    assert [row["name"] for row in later if row["form"] == "on_demand"] == ["mcp__notes__recall"]
    assert "MARK-mcp-remember" not in json.dumps(first.requests[0])
    assert "every record type is known" in world.findings("ok")


@pytest.mark.parametrize("version", ["2.1.168", CURRENT])
def test_import_depth_and_a_subagent_that_gets_no_instructions(world, version):
    claude = Claude(world.user, world.project, version)
    put(world.root / "CLAUDE.md", "@h1.md")
    for n in range(1, 8):
        put(world.root / f"h{n}.md", f"MARK-hop{n}\n@h{n + 1}.md\n")
    world.run("install")
    run = claude.run("begin", delegate("look around", agent="Explore"))

    for boot in (0, 1):
        Manifest(world, run.session, boot).assert_is(run.requests[boot])
    assert markers(text_of(run.requests[0])) == {"hop1", "hop2", "hop3", "hop4"}


@pytest.mark.parametrize("version", UNKNOWN)
def test_linked_files_odd_imports_denied_agents_and_skills_of_one_name(world, version):
    claude = Claude(world.user, world.project, version)
    put(world.base / "dotfiles/near.md", "MARK-beside-the-target")
    put(world.root / "near.md", "MARK-beside-the-link")
    (world.root / "CLAUDE.md").symlink_to(put(world.base / "dotfiles/CLAUDE.md", "@near.md"))
    text = "**@bold.md** @part.md#one\n\n    @code.md\n\n- item\n\n    @nested.md\n\n@a_b_c.md"
    put(world.project / "CLAUDE.md", text)
    for name in ("bold", "part", "code", "nested", "a_b_c"):
        put(world.project / f"{name}.md", f"MARK-{name}")
    put(world.root / "agents/barred.md", skill("barred", "barred"))
    put(world.root / "skills/twin/SKILL.md", skill("twin", "users"))
    put(world.project / ".claude/skills/twin/SKILL.md", skill("twin", "projects"))
    put(world.settings, '{"permissions": {"deny": ["Agent(barred)"]}}')
    world.run("install")
    run = claude.run("begin")

    manifest = Manifest(world, run.session, 0)
    manifest.assert_is(run.requests[0])
    assert manifest.markers >= {"beside-the-target", "bold", "nested", "a"}
