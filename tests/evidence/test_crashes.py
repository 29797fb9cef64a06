"""Kills, races, a full disk and the kernel's limits. Nothing is lost and nothing doubles."""

import itertools
import json
import os
import random
import shlex
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gauged.daemon import control
from gauged.system.locks import locked
from tests.evidence.test_faults import line
from tests.world import GAUGED, put, wait_for

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def namespace():
    """Limits set in a namespace of one's own touch nothing else on the machine."""
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec"]
    if sys.platform != "linux" or subprocess.run([*command, "true"], check=False).returncode:
        pytest.skip("Linux user namespaces are needed to set limits")
    return command


@pytest.mark.parametrize("seed", [1, 2])
def test_kills_at_random_under_32_writers(world, seed):
    world.install_hooks_only()
    done, rng = threading.Event(), random.Random(seed)

    def write(number):
        path = put(world.root / f"projects/p{number % 5}/s{number}.jsonl", b"")
        for count in itertools.count(1):
            with path.open("ab", buffering=0) as transcript:
                data = line(f"{number}-{count}")
                transcript.write(data[:40])
                world.hook("PreCompact", session_id=f"s{number}")
                transcript.write(data[40:])
            if done.wait(0.5):
                break
        return path, count

    def progress():
        return sum(len(names) for _, _, names in os.walk(world.home.archive))

    with ThreadPoolExecutor(32) as pool:
        writers = [pool.submit(write, number) for number in range(32)]
        try:
            for _ in range(12):
                before = progress()
                with subprocess.Popen([*GAUGED, rng.choice(["daemon", "sync"])], **QUIET) as victim:
                    # Once it is at work, since a kill during its imports would prove nothing.
                    while progress() == before and victim.poll() is None:
                        time.sleep(0.002)
                    time.sleep(rng.expovariate(15))
                    victim.kill()
        finally:
            done.set()
    written = dict(writer.result() for writer in writers)

    assert (world.corpus()["requests"], world.corpus()["unparsed_lines"]) == (
        sum(written.values()),
        0,
    )
    events = dict(world.ledger("SELECT session, count(*) FROM events GROUP BY 1"))
    assert events == {path.stem: count for path, count in written.items()}
    assert [path for path in written if world.archived(path) != path.read_bytes()] == []
    assert world.json("archive", "verify")["ok"]


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_an_installer_killed_in_mid_write_leaves_whole_settings(world, call):
    put(world.settings, '{"model": "opus"}')
    die_at_the_settings = f"""
import os, signal, sys
from gauged.cli.main import main
real = os.{call}
def dying(*arguments):
    if any(name.startswith(".gauged-tmp") for name in os.listdir({str(world.root)!r})):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments)
os.{call}, sys.argv = dying, ["gauged", "install"]
main()"""
    killed = subprocess.run([sys.executable, "-c", die_at_the_settings], check=False, **QUIET)

    assert killed.returncode == -signal.SIGKILL
    assert world.settings.read_text() == '{"model": "opus"}'


def test_several_commands_at_once_on_a_new_data_folder(world):
    for _ in range(40):
        world.session().prompt("hi").say("hello").save()
    command = [*GAUGED, "report", "--format", "json"]
    running = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(4)
    ]
    outputs = [process.communicate(timeout=100) for process in running]

    assert [process.returncode for process in running] == [0] * 4, outputs
    assert [json.loads(out)["corpus"]["requests"] for out, _ in outputs] == [40] * 4


def test_a_new_daemon_starts_while_a_killed_ones_child_lives(world):
    eager = "import gauged.daemon.follower as k, sys; from gauged.cli.main import main\n"
    eager += "k._WHOLE_AFTER_QUIET_S = 0; sys.argv = ['gauged', 'daemon']; main()"
    world.run("sync")
    world.session().prompt("hi").save()
    # The child is the daemon's indexer, which this lock keeps waiting.
    with locked(world.home.lock("index")):
        with subprocess.Popen([sys.executable, "-c", eager], **QUIET) as daemon:
            children = ["pgrep", "-P", str(daemon.pid)]
            child = int(
                wait_for(lambda: subprocess.run(children, capture_output=True, check=False).stdout)
            )
            daemon.kill()
        assert control.start(world.home)["pid"] != daemon.pid
        os.kill(child, 0)

    def indexed():
        with closing(sqlite3.connect(world.home.index)) as db:
            return db.execute("SELECT count(*) FROM sessions").fetchone() == (1,)

    wait_for(indexed)


def test_a_file_that_lives_a_moment_and_a_line_written_after_its_hook_are_archived(world):
    path = put(world.root / "projects/p/s.jsonl", line(1))
    world.run("install")
    world.hook("PreToolUse", session_id="s", transcript_path=str(path))
    wait_for(lambda: world.ledger("SELECT * FROM events"))
    brief = put(path.with_name("brief.jsonl"), line(2))
    descriptors = f"/proc/{control.health(world.home)['pid']}/fd"
    wait_for(
        lambda: world.archived(brief) or str(brief) in subprocess.getoutput(f"ls -l {descriptors}")
    )
    brief.unlink()
    put(path, line(1) + line(3))

    wait_for(lambda: (world.archived(brief), world.archived(path)) == (line(2), path.read_bytes()))


def test_a_full_disk_is_named_harms_no_hook_and_loses_nothing(world, namespace):
    rng = random.Random(0)
    for _ in range(6):
        world.session().prompt(rng.randbytes(300_000).hex()).say("ok").save()
    world.install_hooks_only()
    template = world.home.path.rename(world.base / "template")
    for _ in range(6):
        world.session().prompt(rng.randbytes(300_000).hex()).say("ok").save()
    world.home.path.mkdir()
    home, gauged = shlex.quote(str(world.home.path)), shlex.join(GAUGED)
    script = f"""
        mount -t tmpfs -o size=3500k,mode=700 none {home}; cp -a {template}/. {home}
        ! {gauged} sync
        cat /dev/zero >{home}/filler 2>/dev/null || true
        echo '{{}}' | {home}/gauged-hook
        ! {gauged} report
        mount -o remount,size=100m {home}
        {gauged} archive verify >&2; {gauged} report --format json"""
    done = subprocess.run([*namespace, script], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("The disk is full"), "Traceback" in done.stderr) == (2, False)
    assert json.loads(done.stdout)["corpus"]["requests"] == 12


@pytest.mark.parametrize(
    ("folders", "shown"), [(20, True), (0, False)], ids=["at the start", "later"]
)
def test_past_the_inotify_limit_files_are_still_archived(world, namespace, folders, shown):
    world.install_hooks_only()
    for number in range(folders):
        (world.root / f"projects/old{number}").mkdir()
    script = f"echo 4 >/proc/sys/user/max_inotify_watches; exec {shlex.join(GAUGED)} daemon"
    with subprocess.Popen([*namespace, script], **QUIET) as daemon:
        try:
            wait_for(lambda: control.health(world.home))
            for number in range(10):
                path = put(world.root / f"projects/new{number}/s.jsonl", line(number))
            world.hook("SessionStart", session_id="s", transcript_path=str(path))
            wait_for(lambda: world.archived(path) == line(9))
            if shown:
                wait_for(lambda: "max_user_watches" in world.findings("warn"))
        finally:
            daemon.terminate()
