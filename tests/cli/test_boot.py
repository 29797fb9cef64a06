"""`gauged boot` on files and repositories, with no Claude Code."""

import csv
import io
import json
import os
import shutil

import pytest

from gauged.system import locks
from tests.rig.marked import skill
from tests.world import commit, git, not_on_macos, put

LINE = "Always run the whole test suite before you push anything.\n"
TEXT = f"# App\n\nIntro.\n\n## Tests\n\n{LINE}\n## Style\n\nBe brief."


@pytest.fixture
def project(world):
    put(world.project / "CLAUDE.md", TEXT)
    put(world.project / ".claude/rules/style.md", "Use tabs.")
    put(world.project / ".claude/skills/deploy/SKILL.md", skill("deploy", "deploy"))
    return commit(world.project)


def changes(world, folder, *options):
    found = world.json("boot", folder, "--against", "main", *options)
    assert found["change_tokens"] == sum(one["change_tokens"] for one in found["changes"])
    return {one["name"]: one["change"] for one in found["changes"] if one["kind"] != "framing"}


def test_it_needs_no_history_and_leaves_nothing_behind(world, project, monkeypatch):
    put(world.root / "CLAUDE.md", LINE.upper())
    put(project / ".claude/rules/sql.md", "---\npaths: db/*.sql\n---\nNo joins.")
    world.session().save()
    monkeypatch.chdir(project)
    files = set(world.base.rglob("*"))

    found, text = world.json("boot"), world.run("boot").out

    assert set(world.base.rglob("*")) == files
    assert found["total_tokens"] == sum(row["tokens"] for row in found["rows"]) > 0
    (row,) = [row for row in found["rows"] if row["path"] == str(project / "CLAUDE.md")]
    assert [section["name"] for section in row["sections"]] == ["App", "Tests", "Style"]
    assert sum(s["chars"] for s in row["sections"]) == row["chars"] - row["framing_chars"]
    assert row["chars"] - row["framing_chars"] == len(TEXT)
    assert "sql.md" not in str(found["rows"])
    assert {part["tokens"] for part in found["built_in"]["parts"]} == {None}
    said = " ".join(text.split())
    assert "Loaded twice: 1 line of ~/.claude/CLAUDE.md and CLAUDE.md" in said
    assert "Not counted: .claude/rules/sql.md, waiting for a path in db/*.sql" in said
    assert "unknown until gauged has a session" in said


@pytest.mark.parametrize("output", ["text", "json", "csv", "markdown"])
def test_it_exits_1_only_over_the_limit(world, project, output):
    total = world.json("boot", project)["total_tokens"]
    command = "boot", project, "--format", output, "--max-tokens"

    world.run(*command, total)
    over = world.run(*command, total - 1, check=False)
    assert (over.code, "CLAUDE.md" in over.out) == (1, True)
    assert "1 over the limit" in over.err


def test_against_a_ref_it_names_each_change_and_touches_nothing(world, project):
    before = world.json("boot", project)["total_tokens"]
    git(project, "switch", "-c", "topic")
    git(project, "mv", ".claude/rules/style.md", ".claude/rules/layout.md")
    shutil.rmtree(project / ".claude/skills")
    put(project / "CLAUDE.md", f"{TEXT} See @docs/more.md")
    put(project / "docs/more.md", "More.")
    commit(project)
    put(project / ".claude/agents/critic.md", skill("critic", "not yet added"))
    files = {path: path.stat().st_mtime_ns for path in project.rglob("*")}

    found = world.json("boot", project, "--against", "main")

    assert {path: path.stat().st_mtime_ns for path in project.rglob("*")} == files
    assert found["change_tokens"] == found["total_tokens"] - before
    assert changes(world, project) == {
        "CLAUDE.md": "changed",
        "more.md": "added",
        "layout.md": "renamed",
        "deploy": "removed",
        "critic": "added",
    }
    (edited,) = [one for one in found["changes"] if one["change"] == "changed"]
    assert [(s["name"], s["chars"]) for s in edited["sections"]] == [("Style", 18)]


def test_personal_files_line_ends_and_a_sparse_checkout_are_no_change(world, project):
    put(project / ".gitattributes", "CLAUDE.md eol=crlf\n")
    put(project / ".gitignore", "mine*\n")
    commit(project)
    (project / "CLAUDE.md").unlink()
    git(project, "checkout", "CLAUDE.md")
    git(project, "update-index", "--skip-worktree", ".claude/rules/style.md")
    (project / ".claude/rules/style.md").unlink()
    put(project / "CLAUDE.local.md", "Not ignored, and not tracked.")
    put(project / ".claude/settings.local.json", '{"skillOverrides": {"deploy": "name-only"}}')
    put(project / ".claude/rules/deep/mine.md", "Ignored.")
    (project / ".claude/skills/mine").symlink_to(put(world.base / "s/SKILL.md", "Linked").parent)
    put(world.root / "CLAUDE.md", "The user's.")
    put(world.memory / "MEMORY.md", "- a memory")

    assert b"\r\n" in (project / "CLAUDE.md").read_bytes()
    assert {"mine", "mine.md"} <= {row["name"] for row in world.json("boot", project)["rows"]}
    assert changes(world, project) == {}
    assert "no change" in world.run("boot", project, "--against", "main").out


def test_links_and_settings_are_read_as_the_ref_has_them(world, project):
    put(project / "a.md", "Short.")
    put(project / "b.md", "A good deal longer.")
    (project / ".claude/CLAUDE.md").symlink_to("../a.md")
    (project / ".claude/rules/loop.md").symlink_to("loop.md")
    put(project / "kit/critic.md", skill("critic", "agent"))
    (project / ".claude/agents").symlink_to("../kit")
    commit(project)
    assert changes(world, project) == {}

    (project / ".claude/CLAUDE.md").unlink()
    (project / ".claude/CLAUDE.md").symlink_to("../b.md")
    (project / ".claude/agents").unlink()
    put(project / ".claude/settings.json", '{"claudeMdExcludes": ["**/style.md"]}')
    expected = {"CLAUDE.md": "changed", "critic": "removed", "style.md": "removed"}
    assert changes(world, project) == expected


def test_a_new_subfolder_of_a_worktree_in_a_git_hook(world, project, monkeypatch):
    tree = world.base / "other tree"
    git(project, "worktree", "add", "--detach", tree)
    folder = put(tree / "new/caf\u00e9/CLAUDE.md", "Nested.").parent
    put(tree / ".claude/rules/style.md", "Use spaces, four of them.")
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")

    assert changes(world, folder) == {"CLAUDE.md": "added", "style.md": "changed"}


def test_project_only_is_the_same_in_every_clone(world, project):
    clone = world.base / "a/runner/with/a/longer/path"
    git(world.base, "clone", project, clone)
    bare = world.json("boot", clone, "--project-only")["total_tokens"]
    for path in (world.root, project.parent):
        put(path / "CLAUDE.md", "Not the repository's.")
    put(project / "CLAUDE.local.md", "Mine.")
    put(world.memory / "MEMORY.md", "- a memory")
    put(world.settings, '{"skillOverrides": {"deploy": "off"}}')
    world.session()
    world.run("sync")

    assert world.json("boot", project, "--project-only")["total_tokens"] == bare
    assert world.json("boot", project)["total_tokens"] > bare
    assert changes(world, project, "--project-only") == {}


@pytest.mark.parametrize("ref", ["nowhere", "--all", "-h", "", "HEAD:CLAUDE.md", "main..main"])
def test_a_bad_ref_is_named(world, project, ref):
    assert f"no commit called {ref!r}" in world.fail("boot", project, f"--against={ref}")


def test_no_repository_no_git_and_no_folder(world, monkeypatch):
    assert "not in a git repository" in world.fail("boot", world.project, "--against", "main")
    assert "does not exist" in world.fail("boot", world.base / "nowhere")
    monkeypatch.setenv("PATH", "")
    assert "needs git" in world.fail("boot", world.project, "--against", "main")
    assert world.json("boot", world.project)["rows"] == []


@pytest.mark.parametrize("options", [(), ("--against", "main")])
def test_markdown_keeps_text_as_text_and_the_home_private(world, project, options):
    put(project / "CLAUDE.md", f"# <img> | @team [a](b)\n\n{LINE}\n# Two\n\nText.")
    put(project / "CLAUDE.local.md", f"# Secret\n\n{LINE}\n# Secret too\n\nText.")
    put(world.root / "CLAUDE.md", "# Secret\n\na\n\n# Secret too\n\nb")
    put(world.memory / "MEMORY.md", "- Secret\n" * 300)

    text = world.run("boot", project, "--format", "markdown", *options).out

    assert r"\<img\> \| \@team \[a\](b)" in text
    assert "100 of 300 lines were cut off" in text
    assert "Secret" not in text
    assert world.base.name not in text.replace("\\", "").replace("-", "_")


@not_on_macos
def test_odd_files_and_settings_give_an_answer_in_every_format(world, project):
    put(project / ".claude/skills/=cmd/SKILL.md", "---\ndescription: {a: [b}\n---\n\x1b[2J")
    put(project / os.fsdecode(b".claude/rules/\xff\n.md"), b"# \x1b[2J\n\xff @a\x00b\n# Two\nx")
    put(project / ".claude/rules/huge.md", "x" * (5 << 20))
    os.mkfifo(project / "CLAUDE.local.md")
    odd = {"skillOverrides": {"deploy": []}, "skillListingMaxDescChars": "x"}
    odd |= {"enabledPlugins": {"gone@market": True}, "claudeMdExcludes": ["[z-a]{(", 1]}
    put(world.settings, json.dumps(odd))
    put(project / ".claude/settings.json", '{"cleanupPeriodDays": 0}')

    for options in ((), ("--against", "main"), ("--project-only",)):
        for output in ("text", "markdown"):
            assert "\x1b" not in world.run("boot", project, "--format", output, *options).out
        rows = csv.DictReader(io.StringIO(world.run("boot", project, "--format=csv", *options).out))
        assert "'=cmd" in [row["name"] for row in rows]
    left_out = {one["name"] for one in world.json("boot", project)["left_out"]}
    assert left_out == {"huge.md", "gone@market", "settings.json"}


def test_an_index_that_is_busy_or_damaged_neither_delays_nor_fails_it(world, project):
    world.session()
    world.run("sync")
    with locks.locked(world.home.lock("reading")):
        assert "without the index" in world.run("boot", project).err
    world.home.index.write_bytes(b"damaged" * 1000)
    assert "without the index" in world.run("boot", project).err


def test_a_report_on_old_sessions_shows_todays_files_apart(world):
    world.session(version="2.0.65").prompt("hello").say("Hi.")
    without = world.json("report", "--all")["boot"]
    put(world.project / "CLAUDE.md", TEXT)

    boot = world.json("report", "--all")["boot"]
    assert boot["today"]["total_tokens"] == world.json("boot", world.project)["total_tokens"]
    assert boot | {"today": None} == without
    said = " ".join(world.run("report", "--explain").out.split())
    assert "Today's files for app" in said
    assert "1 of 1 session did not record which CLAUDE.md" in said
    assert "app" not in str(world.json("report", "--redact")["boot"]["today"])
    assert world.json("report", "--demo")["boot"]["today"] is None


def test_a_history_from_another_machine(working, monkeypatch):
    put(working.root / "CLAUDE.md", TEXT)
    monkeypatch.chdir(working.project)
    assert working.json("report", "--all")["boot"]["today"]["is_gone"]
    put(working.project / "CLAUDE.md", TEXT.encode("utf-16"))

    found = working.json("boot")
    assert working.json("report", "--all")["boot"]["today"]["total_tokens"] == found["total_tokens"]
    assert found["garbled"] == [str(working.project / "CLAUDE.md")]
    parts = {part["name"]: part["tokens"] for part in found["built_in"]["parts"]}
    assert (parts["system prompt"], found["built_in"]["tokens"]) == (None, None)
    assert parts["built-in skills"] > 0 < parts["built-in agents"]
