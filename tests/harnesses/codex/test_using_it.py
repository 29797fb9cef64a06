"""Finding Codex, keeping only what may be kept, and speaking only of what the user has."""

import json
import os
import re
import shutil

import pytest

from gauged.evidence.segments import zstd
from tests.harnesses.codex.author import Rollout, instructions, listing
from tests.world import TABLES, commit, holders, put, tree_of, wait_for


def compress(path):
    packed = put(path.with_suffix(".jsonl.zst"), zstd.compress(path.read_bytes()))
    path.unlink()
    return packed


def test_it_is_found_and_announced_once_and_only_rollouts_and_memories_are_kept(world, monkeypatch):
    Rollout(world).ask("hello").say("Hi.")
    root = (world.user / ".codex").rename(world.base / "elsewhere")
    monkeypatch.setenv("CODEX_HOME", str(root))
    put(root / "memories/rollout_summaries/a.md", "A summary.")
    private = ("auth.json", "config.toml", "history.jsonl", "sessions/auth.json")
    for name in (*private, "memories/.git/config", "memories/skills/a/run.sh"):
        put(root / name, "hunter2-credential")

    first, second = world.run("report"), world.run("report")

    assert f"Found Codex in {root}" in first.err
    assert "ignore_harnesses" in first.err
    assert "Codex" not in second.err
    assert world.json("report")["archive"]["files"] == 2
    assert holders(world.home.path, "hunter2") == []


def test_it_can_be_told_not_to_and_keeps_what_it_has(world):
    Rollout(world).ask("hello").say("Hi.")
    put(world.home.config, '[archive]\nignore_harnesses = ["codex"]')
    assert "Codex" not in world.run("sync").err
    assert "Codex is left out" in world.run("report", "--harness", "codex").out

    world.home.config.unlink()
    assert world.corpus()["sessions"] == 1
    put(world.home.config, '[archive]\nignore_harnesses = ["codex"]')
    Rollout(world).ask("later").say("Hi.")
    assert world.corpus()["sessions"] == 1
    assert world.json("report")["archive"]["only_here"] == 0

    put(world.home.config, '[archive]\nignore_harnesses = ["kodex"]')
    assert "'kodex', and can only name codex" in world.fail("sync")


def test_someone_with_only_codex_hears_nothing_of_claude_code(world):
    world.root.rmdir()
    session = Rollout(world, boot=[listing("deploy")]).ask("a marker").run("ls", "a").say("Hi.")
    put(world.user / ".codex/memories/MEMORY.md", "A fact.")
    before = tree_of(world.user)
    commands = [
        ("install", "--dry-run"),
        ("install",),
        *(("report", "--format", form) for form in ("text", "markdown", "html")),
        ("report", "--since", "2001-01-01", "--until", "2001-01-02"),
        *(("show", name) for name in TABLES),
        ("doctor",),
        ("sync",),
        ("profile",),
        ("boot", world.project),
        ("why", "deploy"),
        ("search", "marker"),
        ("session", session.id),
        ("archive", "list"),
        ("archive", "restore", session.id),
        ("archive", "forget", session.id, "--dry-run"),
        ("uninstall",),
    ]
    said = {command: "".join(world.run(*command)[1:]) for command in commands}
    said["scrub"] = "".join(world.scrub("a marker")[1:])
    said["advise"] = world.fail("advise")

    for command, text in said.items():
        assert "claude" not in text.replace(str(world.base), "").lower(), command
    assert "hooks are not installed" not in said["install",]
    assert "Codex's own files still hold it" in said["scrub"]
    assert tree_of(world.user) == before
    assert not world.root.exists()


def test_the_daemon_archives_a_rollout_as_it_is_written(world):
    Rollout(world).ask("first").say("One.")
    world.run("install")

    Rollout(world).ask("a fleeting question").say("Two.")

    wait_for(lambda: holders(world.home.archive, "a fleeting question"))
    assert os.listdir(world.user / ".codex") == ["sessions"]


def test_a_repository_is_one_project_with_a_line_for_each_harness(world):
    commit(world.project)
    (world.project / "api").mkdir()
    world.session().prompt("hi").say("Hello.")
    Rollout(world, world.project / "api").ask("hi").say("Hello.", cached=1000)
    Rollout(world, world.base / "other").ask("hi").say("Hello.")

    report = world.json("report", "--project", "app")
    # 9,011 tokens, of which 1,000 were cached, at the list prices of gpt-5.4.
    dollars = (8011 * 2.5 + 1000 * 0.25 + 20 * 15) / 1e6
    assert report["corpus"]["sessions_by_harness"] == {"claude_code": 1, "codex": 1}
    assert report["corpus"]["projects"] == 1
    assert report["by_harness"]["codex"]["cost"]["dollars"] == pytest.approx(dollars, abs=1e-6)
    assert re.search(
        r"Claude Code: 1 session.*\n +Codex: 2 sessions", world.run("report", "--explain").out
    )
    rows = world.json("profile", "--by", "harness", "--project", "app")["rows"]
    assert {row["name"] for row in rows} == {"claude_code", "codex"}
    assert world.corpus("--project", "other", "--harness", "claude-code")["sessions"] == 0
    assert len(world.json("search", "hello", "--harness", "codex")["rows"]) == 2
    assert len(world.json("archive", "list", "--harness", "claude")["rows"]) == 1
    assert "knows: claude_code, codex" in world.fail("report", "--harness", "gemini")

    world.run("archive", "forget", "--harness", "codex", "--project", "app", "--yes")
    assert world.corpus()["sessions_by_harness"] == {"claude_code": 1, "codex": 1}


def test_studies_and_advice_go_by_claude_code_alone(world):
    def answers():
        return world.json("study", "status"), world.json("advise")

    world.install_hooks_only()
    world.session(days_ago=-0.01).prompt("hi").say("Hello.")
    before = answers()
    for _ in range(3):
        Rollout(world, days_ago=-0.01, boot=[listing("idle")]).ask("hi").say("Hello.")

    assert world.corpus()["sessions"] == 4
    assert answers() == before


def test_a_finding_names_the_setting_for_what_is_never_used(world):
    for number in range(10):
        session = Rollout(world, boot=[listing("idle", "busy")]).ask("go")
        for _ in range(8):
            session.run("ls" if number else "cat /home/u/.agents/skills/busy/SKILL.md", "Fine.")

    (finding,) = (one for one in world.rows("findings") if one["kind"] == "unused_skill")
    assert finding["names"] == ["idle"]
    assert "[[skills.config]]" in finding["action"]
    assert (
        finding["saving"]["tokens"]
        == world.by_name("skills")["idle"]["carried"]["cache_read"]
        + (world.by_name("skills")["idle"]["carried"]["input"])
    )


def test_instructions_from_a_disk_that_is_gone_go_by_the_top_of_the_repository(world):
    for cwd in ("/gone/shop", "/gone/shop/api"):
        git = {"repository_url": "git@example.com:team/Shop.git"}
        Rollout(world, cwd, git=git).ask("hi").message("user", instructions(cwd, cwd)).say("Hi.")

    found = [world.rows("boot", "--session", row["id"]) for row in world.rows("sessions")]
    files = [(r["path"], r["form"]) for rows in found for r in rows if r["kind"] == "instruction"]
    assert files == [("/gone/shop/AGENTS.md", None), ("/gone/shop/AGENTS.md", "joined")]


def test_a_compressed_rollout_is_searched_scrubbed_and_restored_unpacked(world):
    session = Rollout(world).ask("the key is hunter2-secret").say("Noted.")
    whole, packed = session.path.read_bytes(), compress(session.path)
    assert world.found("--exact", "hunter2-secret") == [session.id]

    assert str(packed) in world.scrub("hunter2-secret").out
    os.utime(packed)
    world.run("archive", "verify")
    assert world.corpus()["requests"] == 1
    assert holders(world.home.path, "hunter2-secret") == []

    packed.unlink()
    world.run("archive", "restore", session.id)
    restored = session.path.read_bytes()
    assert len(restored) == len(whole)
    assert b"hunter2-secret" not in restored


def test_one_that_cannot_be_unpacked_is_named_and_costs_nothing_else(world):
    Rollout(world).ask("fine").say("Yes.")
    packed = compress(Rollout(world).ask("cut short").say("Yes.").path)
    put(packed, packed.read_bytes()[:-9])

    outcome = world.run("report", "--format", "json")

    assert f"{packed} (it is not whole zstd data)" in outcome.err
    assert json.loads(outcome.out)["corpus"]["sessions"] == 1


def test_an_excluded_project_stays_out_with_the_memories_that_tell_of_it(world):
    put(world.home.config, f"[archive]\nexclude = ['{world.base}/secret']")
    Rollout(world).ask("open work").say("Yes.")
    compress(Rollout(world, world.base / "secret/sub").ask("zanzibar").say("Yes.").path)
    wandering = Rollout(world).ask("first here").say("Yes.")
    wandering.cwd = str(world.base / "secret")
    wandering.ask("zanzibar").say("Yes.")
    store = world.user / ".codex/memories/rollout_summaries"
    put(store / "a.md", f"thread_id: 1\ncwd: {world.base}/secret\n\nOn zanzibar.")
    put(store / "../MEMORY.md", f"applies_to: cwd={world.base}/secret and its kin; zanzibar")
    put(store / "b.md", f"thread_id: 2\ncwd: {world.project}\n\nOn open work.")

    assert world.corpus()["sessions"] == 1
    assert [row["path"] for row in world.rows("memory")] == [str(store / "b.md")]
    assert holders(world.home.path, "zanzibar") == []


def test_a_forgotten_session_stays_out_wherever_it_moves(world):
    session = Rollout(world).ask("zanzibar").say("Yes.")
    prompts = put(world.user / ".codex/history.jsonl", json.dumps({"session_id": session.id}))

    said = world.run("archive", "forget", session.id, "--yes").out
    moved = put(world.user / ".codex/archived_sessions" / session.path.name, "".join(session.lines))
    compress(moved)

    assert str(session.path) in said
    assert str(prompts) in said
    assert world.corpus()["sessions"] == 0
    assert holders(world.home.path, "zanzibar") == []


def test_another_machines_home_brings_both_harnesses(world):
    other = world.beside("laptop")
    other.session().prompt("hi").say("Hello.").save()
    compress((session := Rollout(other).ask("hi").say("Hello.")).path)

    world.run("archive", "import", other.user, "--name", "laptop")
    shutil.rmtree(other.user)
    world.run("archive", "restore", session.id)

    assert world.corpus()["sessions_by_harness"] == {"claude_code": 1, "codex": 1}
    (restored,) = world.user.glob(".codex/sessions/*/*/*/*")
    assert (restored.name, restored.read_text()) == (session.path.name, "".join(session.lines))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: data + b'{"timestamp": "2026-',
        lambda data: data.replace(b"\n", b"\nnot a record\n", 1),
        lambda data: data.partition(b"\n")[2],
        lambda data: data + b'{"type": "response_item", "payload": {"type": 7}}\n[]\n',
    ],
)
def test_a_damaged_rollout_still_gives_its_requests(world, damage):
    session = Rollout(world).ask("hi").run("ls", "a").say("Hello.")
    put(session.path, damage(session.path.read_bytes()))

    assert [(row["id"], row["requests"]) for row in world.rows("sessions")] == [(session.id, 2)]


def test_forgetting_a_project_keeps_the_store_that_all_projects_share(world):
    guide = (
        "## Memory\n========= MEMORY_SUMMARY BEGINS =========\nv1\n========= MEMORY_SUMMARY ENDS"
    )
    Rollout(world, boot=[guide]).ask("hi").say("Hello.")
    put(world.user / ".codex/memories/MEMORY.md", "A fact of another project.")

    said = world.run("archive", "forget", "--project", "app", "--yes").out

    assert "MEMORY.md" in said
    assert [(r["kind"], r["project"]) for r in world.json("archive", "list")["rows"]] == [
        ("memory", None)
    ]


def test_a_worktree_that_codex_removed_is_of_its_repository(world):
    put(world.user / ".codex/config.toml", f"[projects.'{world.project}']\ntrust_level = 'trusted'")
    for cwd in (world.project, world.user / ".codex/worktrees/ab12/app/api"):
        Rollout(world, cwd).ask("hi").say("Hello.")

    assert {row["project"] for row in world.rows("sessions")} == {str(world.project)}


def test_with_only_codex_what_does_not_count_it_says_so(world):
    (world.root / "skills").mkdir()
    Rollout(world).ask("hi").say("Hello.")

    assert "does not count Codex's sessions" in world.run("study", "status").err
    assert "Codex has no status line" in world.fail("statusline", "--install")
    assert "--harness codex" in world.run("boot", commit(world.project), "--project-only").err


def test_its_boots_have_metrics_of_their_own(world):
    world.session().prompt("hi").say("Hello.")
    Rollout(world).ask("hi").say("Hello.")
    world.run("sync")
    world.home.metrics.touch()
    world.run("sync")

    samples = {name: found for name, _, found in json.loads(world.home.metrics.read_text())}
    assert samples["week_requests"] == [[{}, 2]]
    assert samples["codex_boot_tokens"][0][1] == pytest.approx(9011, abs=10)
    assert samples["boot_tokens"] != samples["codex_boot_tokens"]


def test_a_week_in_one_harness_is_compared_with_a_week_in_the_other(world):
    world.session().prompt("hi").say("Hello.")
    Rollout(world, days_ago=9).ask("hi").say("Hello.")

    report = world.json("report")

    assert report["previous"]["corpus"]["sessions_by_harness"] == {"codex": 1}
    assert report["previous"]["typical_tokens"] == {}
    assert report["by_harness"]["claude_code"]["previous"]["corpus"]["sessions"] == 0
    assert "1 interactive (same)" in world.run("report", "--explain").out


def test_a_script_with_no_records_reads_in_the_folder_that_its_call_names(world):
    script = 'text(await tools.exec_command({cmd: "cat notes.md", workdir: "docs"}));'
    rollout = Rollout(world).ask("look")
    rollout.add("response_item", type="custom_tool_call", name="exec", input=script, call_id="c")
    printed = "Script completed\nOutput:\nSome notes."
    rollout.add("response_item", type="custom_tool_call_output", output=printed, call_id="c")
    rollout.bill().say("Done.")

    (read,) = world.rows("reads")
    assert read["path"] == f"{world.project}/docs/notes.md"
