"""gauged installed into the real Claude Code. The API's log is the truth."""

import json
import os
import re
import shutil
import signal

import pytest

from gauged.daemon import control
from tests.rig import Claude, call, delegate, say
from tests.world import put, wait_for


@pytest.fixture(autouse=True)
def _project(world):
    put(world.project / "a.md", "alpha\n")
    put(world.project / "b.md", "beta\n")
    put(world.root / "skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships\n---\nShip it.\n")


def busy_session(claude, **options):
    """Reads, a skill, a subagent, a typed skill, a compaction, and a turn after it."""
    first = claude.run(
        "do the job",
        call("Read", file_path=str(claude.cwd / "a.md")),
        call("Skill", skill="ship"),
        delegate("look at b", call("Read", file_path=str(claude.cwd / "b.md")), say("It is beta.")),
        say("Finished."),
        **options,
    )
    later = [
        claude.run(p, resume=first, **options) for p in ("/ship", "/compact", "anything else?")
    ]
    return [first, *later]


def assert_reported(world, runs):
    corpus = world.corpus()
    billed = [entry["usage"] for run in runs for entry in run.log]
    assert {
        n: corpus[n] for n in ("sessions", "subagents", "tool_calls", "reads", "compactions")
    } == {
        "sessions": 1,
        "subagents": 1,
        "tool_calls": 4,
        "reads": 2,
        "compactions": 1,
    }
    assert corpus["requests"] == len(billed) == 10
    assert corpus["tokens"]["output"] == sum(usage["output_tokens"] for usage in billed)
    assert corpus["tokens"]["cache_read"] == sum(u["cache_read_input_tokens"] for u in billed)
    (session,) = world.rows("sessions")
    assert (session["id"], session["mode"]) == (runs[0].session, "headless")
    ship = world.by_name("skills")["ship"]
    assert (ship["offered"], ship["invoked"], ship["typed"]) == (1, 1, 1)
    events = dict(world.ledger("SELECT name, count(*) FROM events GROUP BY 1"))
    assert events == {"SessionStart": 5, "PreToolUse": 4, "PostToolUse": 4, "PreCompact": 1}
    assert "every record type is known" in world.findings("ok")


def test_a_session_is_recorded_and_archived_with_the_daemon_up(world, claude):
    world.run("install")
    runs = busy_session(claude)

    (transcript,) = world.root.glob("projects/*/*.jsonl")
    wait_for(lambda: world.archived(transcript) == transcript.read_bytes())
    assert control.health(world.home)["posts"]["refused"] == 0
    assert_reported(world, runs)


@pytest.mark.parametrize("restartable", [True, False])
def test_a_session_is_recorded_with_the_daemon_killed(world, claude, restartable):
    world.run("install")
    if not restartable:
        world.home.launcher.unlink()
    os.kill(control.health(world.home)["pid"], signal.SIGKILL)
    wait_for(lambda: not control.is_running(world.home))
    runs = busy_session(claude)

    assert_reported(world, runs)
    wait_for(lambda: bool(control.health(world.home)) == restartable)


def without_ids(runs):
    text = json.dumps([request for run in runs for request in run.requests], indent=0)
    text = re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(toolu_|\b)[0-9a-f]{16,}", "ID", text)
    return re.sub(r"duration_ms: \d+", "", text).replace("\\n", "\n").splitlines()


def test_the_model_is_shown_nothing_new_but_one_line_after_a_typed_compact(world, claude):
    plain = without_ids(busy_session(claude))
    shutil.rmtree(world.root / "projects")
    world.run("install")
    hooked = "\n".join(without_ids(busy_session(claude)))

    line = f"\nPreCompact [{world.home.hook} 2>/dev/null || true] completed successfully"
    assert hooked.count(line) == 1
    assert hooked.replace(line, "").splitlines() == plain


def test_every_tool_still_runs_after_gauged_is_deleted(world, claude):
    world.install_hooks_only()
    shutil.rmtree(world.home.path)
    results = busy_session(claude)[0].tool_results

    assert "gauged-hook" in world.settings.read_text()
    assert [bool(result.get("is_error")) for result in results] == [False] * 4
    assert "alpha" in json.dumps(results)


def test_a_session_that_writes_no_transcript_is_reported_from_its_hooks(world, claude):
    world.install_hooks_only()
    read = call("Read", file_path=str(world.project / "a.md"))
    run = claude.run("look", read, flags=["--no-session-persistence"])

    (row,) = world.rows("sessions")
    assert (row["id"], row["evidence"], row["reads"], row["requests"]) == (
        run.session,
        "hooks",
        1,
        None,
    )


@pytest.mark.parametrize("version", ["2.1.358", "2.0.65"])
def test_a_real_fork_repeats_nothing(world, version):
    claude = Claude(world.user, world.project, version)
    world.install_hooks_only()
    parent = claude.run("read a", call("Read", file_path=str(world.project / "a.md")))
    read = call("Read", file_path=str(world.project / "b.md"))
    fork = claude.run("read b", read, resume=parent, fork=True)
    claude.run("carry on", resume=parent)

    reads = [(row["session"], os.path.basename(row["path"])) for row in world.rows("reads")]
    assert reads == [(parent.session, "a.md"), (fork.session, "b.md")]
    assert world.corpus()["sessions"] == 2
