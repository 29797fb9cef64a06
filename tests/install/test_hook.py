"""A hook never blocks, prints or fails, and what it spools counts once."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from gauged.daemon import control
from gauged.system import sockets
from tests.world import wait_for

READ = {"tool_name": "Read", "tool_input": {"file_path": "/a.md"}, "tool_use_id": "toolu_1"}
BIG = {"tool_name": "Bash", "tool_response": "x" * 3_000_000}


@pytest.fixture(autouse=True)
def _installed(world):
    world.install_hooks_only()


def assert_harmless(world):
    for event in ("SessionStart", "PreToolUse", "PostToolUse", "PreCompact"):
        done = world.hook(event, **BIG)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_it_is_harmless_with_no_daemon(world):
    assert_harmless(world)
    assert len(os.listdir(world.home.spool)) == 4


def test_it_returns_while_a_hung_daemon_still_holds_the_post(world):
    with socket.socket(socket.AF_UNIX) as hung, sockets.short_address(world.home.socket) as address:
        hung.bind(address)
        hung.listen()
        hung.settimeout(10)
        done = world.hook("PreToolUse", **READ)
        post, _ = hung.accept()
        with post:
            received = b""
            while not received.endswith(b"\nend\n"):
                received += post.recv(65536)
            post.setblocking(False)
            with pytest.raises(BlockingIOError):
                post.recv(1)

    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_it_is_harmless_when_the_spool_cannot_be_written(world):
    world.home.spool.rmdir()
    world.home.spool.write_text("root may write to a read-only folder, but not into a file")
    for _ in range(5):
        assert_harmless(world)


def test_it_is_harmless_when_gauged_is_deleted(world):
    shutil.rmtree(world.home.path)

    assert_harmless(world)
    assert not world.home.path.exists()


def test_it_is_harmless_when_its_script_is_broken(world):
    world.home.hook.write_text("#!/bin/sh\nif then fi (")

    assert_harmless(world)


@pytest.mark.parametrize("shell", [["sh"], ["bash", "--posix"]])
def test_it_reads_all_of_stdin_even_if_it_cannot_spool(world, shell):
    world.home.spool.rmdir()
    with subprocess.Popen([*shell, world.home.hook], stdin=subprocess.PIPE) as hook:
        hook.stdin.write(b"x" * 3_000_000)

    assert hook.returncode == 0


def test_a_session_without_a_transcript_is_reported_from_its_hooks(world):
    headless = {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}
    world.hook("SessionStart", source="startup", transcript_path="/no/such.jsonl", env=headless)
    world.hook("PreToolUse", **READ)
    world.hook("PostToolUse", **READ, tool_response="the secret body")
    world.hook("PreCompact", trigger="auto")

    corpus = world.corpus()
    assert [corpus[n] for n in ("sessions", "tool_calls", "reads", "compactions")] == [1, 1, 1, 1]
    assert (corpus["requests"], corpus["tokens"]["input"]) == (None, None)
    (row,) = world.rows("sessions")
    assert (row["id"], row["mode"], row["project"]) == ("s1", "headless", str(world.project))
    assert "secret body" not in json.dumps(world.ledger("SELECT * FROM events"))


def test_a_call_counts_once_when_its_transcript_catches_up(world):
    session = world.session().prompt("go").save()
    world.hook("PreToolUse", **READ, session_id=session.id)
    assert world.corpus()["reads"] == 1

    session.read("/a.md")
    session.records[-2]["message"]["content"][0]["id"] = "toolu_1"
    assert world.corpus()["reads"] == 1
    assert world.rows("reads")[0]["evidence"] == "transcript"


def test_identical_events_are_still_two_events(world):
    for _ in range(2):
        world.hook("PreCompact", trigger="auto")

    assert world.corpus()["compactions"] == 2


def test_what_is_no_event_is_set_aside_and_shown(world):
    world.hook("PreToolUse", payload=b'{"session_id": "s1"}')
    world.run("sync")

    assert "no hook_event_name" in world.findings("warn")
    assert b'{"session_id": "s1"}' in next(world.home.refused.glob("*.event")).read_bytes()


def test_a_session_start_starts_a_daemon_that_keeps_none_of_its_secrets(world):
    world.run("install")
    control.stop(world.home)
    world.hook("SessionStart", source="startup", env={"ANTHROPIC_API_KEY": "sk-secret"})

    pid = wait_for(lambda: control.health(world.home))["pid"]
    wait_for(lambda: world.ledger("SELECT name FROM events") == [("SessionStart",)])
    shown = subprocess.run(
        ["ps", "eww", "-p", str(pid)], capture_output=True, text=True, check=True
    )
    assert "GAUGED_HOME" in shown.stdout
    assert "sk-secret" not in shown.stdout
