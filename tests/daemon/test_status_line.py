"""The status line: the command, the daemon's files, the script, and the real Claude Code."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from datetime import timedelta

import pytest

from gauged.daemon import control
from tests.gauges.test_profile import last_usage
from tests.rig.script import call, say
from tests.world import GAUGED, put, wait_for

PRICES = """[prices."claude-sonnet-4-5"]
input = 3
output = 15
cache_read = 0.3
cache_write = 4
cache_write_1h = 6
"""


def payload(session, model="claude-sonnet-4-5-20250929[1m]"):
    return json.dumps({"session_id": session, "model": {"id": model}}, separators=",:").encode()


def by_command(session, **fields):
    done = subprocess.run(
        [*GAUGED, "statusline"], input=payload(session, **fields), capture_output=True, check=True
    )
    return done.stdout.decode()


def by_script(world, given):
    command = json.loads(world.settings.read_text())["statusLine"]["command"]
    stdin = given if isinstance(given, bytes) else payload(given)
    done = subprocess.run(
        ["/bin/sh", "-c", command], input=stdin, env={}, capture_output=True, check=True
    )
    assert not done.stderr
    return done.stdout.decode()


def of_100k(world, minutes_ago, *, for_an_hour=False, path="/app/big.txt"):
    """Its last request is 99,000 tokens and wrote 1,000. Also return when that was sent."""
    session = world.session(days_ago=minutes_ago / 1440).prompt("go").read(path, "word " * 60_000)
    sent = session.at
    written = 99_000 - last_usage(session.say("done"))["cache_read_input_tokens"]
    last_usage(session).update(
        input_tokens=0, cache_creation_input_tokens=written, output_tokens=1000
    )
    if for_an_hour:
        last_usage(session)["cache_creation"] = {"ephemeral_1h_input_tokens": written}
    return session.save(), sent


def test_it_says_until_when_the_cache_is_warm_and_what_a_cold_start_costs(world):
    put(world.home.config, PRICES)
    warm, sent = of_100k(world, 30, for_an_hour=True)
    cold, _ = of_100k(world, 30)

    until = f"{sent + timedelta(hours=1):%H:%M}"
    largest = r" · largest: Read big.txt [789]\d\.\dk\n"
    assert re.fullmatch(
        rf"100k context · cache warm until {until}, then \$0.60 to continue{largest}",
        by_command(warm.id),
    )
    assert re.fullmatch(
        rf"100k context · cache cold, \$0.40 to continue{largest}", by_command(cold.id)
    )


def test_the_boot_is_never_the_largest_block(world):
    session = world.session().system("word " * 9000, {}).prompt("go").read("/a.py", "x " * 400)

    assert "largest: Read a.py" in by_command(session.say("done").save().id)


def test_what_is_not_known_is_not_guessed(world):
    compacted, _ = of_100k(world, 2)
    compacted.compact().save()
    unpriced = world.session()
    unpriced.model = "home-made"
    unpriced.prompt("go " * 2000).say("hi").save()

    assert by_command(compacted.id) == "context after compaction: size known at the next request\n"
    assert re.search(r"cache cold, [\d.]+k tokens to continue", by_command(unpriced.id))
    assert by_command("no-such-session") == ""


@pytest.mark.parametrize("stdin", [b"", b"{oops", b"[]", b'{"session_id": 7}', b"\xff\xfe"])
def test_stdin_that_names_no_session_is_a_clear_error(stdin):
    done = subprocess.run([*GAUGED, "statusline"], input=stdin, capture_output=True, check=False)

    assert (done.returncode, done.stdout) == (1, b"")
    assert b"session_id" in done.stderr


def test_it_is_opt_in_and_uninstall_gives_back_the_file_as_it_was(world):
    before = put(world.settings, '{\n\t"model": "opus"\n}\n').read_bytes()
    world.install_hooks_only()
    assert "statusLine" not in world.settings.read_text()
    with_hooks = world.settings.read_bytes()

    assert "+" in world.run("statusline", "--install", "--dry-run").out
    assert world.settings.read_bytes() == with_hooks
    assert "added to" in world.run("statusline", "--install").err
    assert "already in" in world.run("statusline", "--install").err
    world.run("statusline", "--uninstall")
    assert world.settings.read_bytes() == with_hooks

    world.run("statusline", "--install")
    world.run("uninstall")
    assert world.settings.read_bytes() == before
    assert not world.home.status_script.exists()


@pytest.mark.parametrize("command", ["~/mine.sh", "~/mine.sh | /data/gauged-statusline"])
def test_a_users_own_status_line_is_never_touched(world, command):
    before = put(
        world.settings, json.dumps({"statusLine": {"type": "command", "command": command}})
    ).read_bytes()

    said = world.run("statusline", "--install").err
    assert f"| {world.home.status_script}" in said
    assert os.access(world.home.status_script, os.X_OK)
    world.run("uninstall")
    assert world.settings.read_bytes() == before


def test_the_script_follows_a_session_and_shows_nothing_without_a_daemon(world):
    session, _ = of_100k(world, 2, path="/app/$(touch x)\x1b[31m\n%s.txt")
    world.run("install")
    world.run("statusline", "--install")
    line = wait_for(lambda: by_script(world, session.id))
    assert line == by_command(session.id)
    assert ("cache warm" in line, "\x1b" in line, line.count("\n")) == (True, False, 1)
    assert (
        by_script(world, json.dumps({"a": 1, "session_id": session.id}, indent=1).encode()) == line
    )
    for odd in (b"", b"{}", payload("../../FORMAT"), payload(".lease"), payload("unknown")):
        assert by_script(world, odd) == ""

    switched = by_script(world, payload(session.id, "claude-haiku-4-5"))
    assert "cache cold: the model has changed" in switched
    assert by_command(session.id, model="claude-haiku-4-5") == switched
    assert by_script(world, payload(session.id, "a-gateways-own-name")) == line

    put(world.home.config, PRICES)
    wait_for(lambda: "$0.40" in by_script(world, session.id))
    session.compact().save()
    wait_for(lambda: "after compaction" in by_script(world, session.id))

    os.kill(control.local_pid(world.home), signal.SIGSTOP)
    try:
        wait_for(lambda: not by_script(world, session.id))
    finally:
        os.kill(control.local_pid(world.home), signal.SIGCONT)
    wait_for(lambda: by_script(world, session.id))
    os.kill(control.local_pid(world.home), signal.SIGKILL)
    wait_for(lambda: not by_script(world, session.id))


def test_the_script_turns_cold_by_itself_and_a_resumed_old_session_has_its_line(world):
    old, _ = of_100k(world, 5 * 1440)
    for _ in range(50):
        world.session().prompt("a later session")
    world.run("install")
    world.run("statusline", "--install")
    world.hook("SessionStart", session_id=old.id, source="resume")
    wait_for(lambda: "cache cold" in by_script(world, old.id))

    control.stop(world.home)
    world.home.status_script.unlink()
    world.run("install")
    wait_for(lambda: "cache cold" in by_script(world, old.id))

    session, _ = of_100k(world, 1)
    wait_for(lambda: "cache warm" in by_script(world, session.id))
    os.utime(world.home.status / session.id, (time.time() - 1,) * 2)
    assert "cache cold" in by_script(world, session.id)


def test_the_real_claude_code_shows_it_and_sends_the_same_requests(world, claude):
    big = put(world.project / "big.txt", "a line of some words\n" * 1500)
    session = "11111111-2222-4333-8444-555555555555"

    def run(*last):
        script = {
            "read it": [call("Read", file_path=str(big)), say("All read.")],
            "again": [say("Still here.")],
        }
        first = ("forshortcuts|\u276f", "read it"), ("readit", "\r"), ("Allread", "")
        second = ("", "again"), ("again", "\r"), ("Stillhere", "")
        return claude.on_a_terminal(session, script, *first, *last, *second)

    def sent(one):
        requests = [{**request, "metadata": None} for request in one.requests]
        return re.sub(r"toolu_\w+|cch=\w+", "", json.dumps(requests))

    without, _ = run()
    shutil.rmtree(world.root)
    world.root.mkdir()
    world.run("install")
    world.run("statusline", "--install")
    with_it, drawn = run(
        (r"kcontext·cachewarmuntil\d\d:\d\d,then\$0.\d\dtocontinue·largest:.*Readbig.txt", "")
    )

    assert "cachewarm" in drawn
    assert len(without.requests) == 3
    assert sent(with_it) == sent(without)
