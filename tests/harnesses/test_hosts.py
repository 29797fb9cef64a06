"""History outside ~/.claude is archived if it is a host's, and otherwise named."""

import json

import pytest

from gauged.daemon import control
from tests.capture.test_health import about
from tests.world import put, wait_for

TASK = "local-agent-mode-sessions/org/account/local_1/.claude"
COWORK = f".config/Claude/{TASK}"


def session_in(world, root, **options):
    usual, world.root = world.root, root
    session = world.session("/sessions/calm-fox", **options).prompt("hi").say("hello").save()
    world.root = usual
    return session


@pytest.mark.parametrize(
    "folder",
    [
        COWORK,
        f"Library/Application Support/Claude/{TASK}",
        f"Library/Application Support/Claude-3p/{TASK}",
        ".config/Claude/local-agent-mode-sessions/org/account/agent/local_2/.claude",
        "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig",
        ".config/claude",
    ],
)
def test_a_hosts_history_is_found_said_archived_and_counted(world, folder):
    world.session().prompt("hi").say("hello")
    world.install_hooks_only()
    hosted = session_in(world, world.user / folder)
    assert "not yet archived" in world.findings("warn")

    assert [world.corpus()[name] for name in ("sessions", "requests")] == [2, 2]
    assert world.archived(hosted.path) == hosted.path.read_bytes()
    place = folder.partition("/org/")[0]
    assert place in about(world, "found_history")[0]
    assert place in world.findings("ok")


def test_the_cowork_case(world, shared, monkeypatch):
    monkeypatch.setenv("HOME", str(shared / "cases/cowork/home"))
    corpus = world.corpus()

    assert (corpus["sessions"], corpus["tokens"]["input"]) == (2, 2000)


def test_the_daemon_finds_a_task_and_no_hook_is_expected_of_it(world):
    world.install_hooks_only()
    task = session_in(world, world.user / COWORK, days_ago=0)
    control.start(world.home)

    wait_for(lambda: world.segments(task.path))
    assert about(world, "hooks") == []


def test_the_demo_reads_none_of_it(world):
    before = world.json("report", "--demo", "--all")["corpus"]["sessions"]
    session_in(world, world.user / COWORK)

    assert world.json("report", "--demo", "--all")["corpus"]["sessions"] == before


@pytest.mark.parametrize("pattern", ["payroll", "local-agent-mode-sessions"])
def test_a_task_is_excluded_by_the_folder_that_it_opened_or_by_its_own(world, pattern):
    root = world.user / COWORK
    first = session_in(world, root)
    world.run("sync")
    put(root.parents[1] / "local_1.json", json.dumps({"userSelectedFolders": ["/w/payroll"]}))
    put(world.home.config, f"[archive]\nexclude = ['{pattern}']")
    session_in(world, root)

    assert [row["id"] for row in world.rows("sessions")] == [first.id]
    assert "matches nothing" not in world.findings("warn")


def test_a_second_config_folder_is_named_and_left_alone_until_it_is_added_or_excluded(world):
    work = world.user / ".claude-work"
    session_in(world, work)
    session_in(world, world.user / ".claude-old")
    (world.user / ".claude-shared").mkdir()
    (world.user / ".claude-shared/projects").symlink_to(
        world.session().prompt("hi").path.parents[1]
    )
    put(world.home.config, "[archive]\nexclude = ['~/.claude-old']")

    assert world.corpus()["sessions"] == 1
    assert about(world, "unread")[0].endswith(f"['{work}']")
    assert f"gauged install --config-dir {work}" in world.findings("warn")
    world.run("install", "--config-dir", work, "--no-daemon")
    assert (world.corpus()["sessions"], about(world, "unread")) == (2, [])


def test_a_config_folder_that_only_a_hook_names_is_named(world):
    world.install_hooks_only()
    session = session_in(world, world.base / "profile")
    world.hook("SessionStart", session_id=session.id, transcript_path=str(session.path))

    assert str(world.base / "profile") in about(world, "unread")[0]


def test_from_wsl_the_windows_side_is_named_and_one_sync_brings_it_all_in(world, monkeypatch):
    profile = world.base / "mnt/c/Users/Ann Lee"
    session_in(world, profile / ".claude")
    session_in(world, profile / f"AppData/Local/Packages/Claude_x/LocalCache/Roaming/Claude/{TASK}")
    monkeypatch.setenv("PATH", f"/usr/bin:{profile}/AppData/Local/Microsoft/WindowsApps")
    assert about(world, "windows") == []

    monkeypatch.setenv("WSL_DISTRO_NAME", "Ubuntu")
    assert f"CLAUDE_CONFIG_DIR='{profile}/.claude' gauged sync" in world.findings("warn")
    assert (world.corpus()["sessions"], len(about(world, "windows"))) == (0, 1)
    with monkeypatch.context() as once:
        once.setenv("CLAUDE_CONFIG_DIR", str(profile / ".claude"))
        world.run("sync")
    assert (world.corpus()["sessions"], about(world, "windows")) == (2, [])


def test_desktop_sessions_are_interactive_and_scheduled_ones_are_not(world):
    for entrypoint in ("claude-desktop-3p", "local-agent", "remote_desktop", "remote_trigger", "x"):
        world.session(entrypoint=entrypoint).prompt("hi")

    assert world.corpus()["sessions_by_mode"] == {"interactive": 3, "headless": 1, "unknown": 1}
