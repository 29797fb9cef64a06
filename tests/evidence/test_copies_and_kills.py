"""Copies taken at random moments, and kills of backup, import and scrub. Nothing whole is lost."""

import itertools
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gauged.evidence.segments import zstd
from tests.capture.test_scrub import SECRET, STARS, leaky
from tests.evidence.test_faults import line
from tests.world import holders, put, tree_of, wait_for

# It dies just before its nth step that changes the disk, or with none given says how many it took.
DYING = """
import contextlib, os, signal, sqlite3, sys
from gauged.cli.main import main
left, steps = int(sys.argv.pop(1)), 0
def count(*_):
    global steps
    if (steps := steps + 1) == left:
        os.kill(os.getpid(), signal.SIGKILL)
def audit(event, arguments):
    if event in ("os.rename", "os.remove", "os.mkdir", "os.utime"):
        count()
    elif event == "sqlite3.connect/handle":
        connections.append(arguments[0])
    for db in connections[:] if event == "open" else ():
        connections.remove(db)
        with contextlib.suppress(sqlite3.ProgrammingError):  # It is closed already.
            db.set_trace_callback(lambda sql: sql.startswith(("COMMIT", "VACUUM")) and count())
connections = []
sys.addaudithook(audit)
try:
    main()
finally:
    print(steps, file=sys.stderr)
"""


def dying(step, *arguments, stdin=""):
    command = [sys.executable, "-c", DYING, str(step), *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def kills(world, seed, folders, *arguments, stdin=""):
    """Yield after each kill. Every one starts from the folders as they are now."""
    for folder in folders:
        folder.mkdir(exist_ok=True)
        shutil.copytree(folder, f"{folder}.before")
    steps = int(dying(0, *arguments, stdin=stdin).stderr.split()[-1])
    rng = random.Random(seed)
    for fifth in range(5):
        for folder in folders:
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}.before", folder)
        step = 1 + int((fifth + rng.random()) * 0.9 * steps / 5)
        assert dying(step, *arguments, stdin=stdin).returncode == -signal.SIGKILL
        yield


def restored(world, *source):
    target = world.base / "restored"
    shutil.rmtree(target, ignore_errors=True)
    world.run("archive", "restore", "--all", "--to", target, *source, check=False)
    return tree_of(target)


def masked(files):
    forms = [(SECRET.encode(how), STARS.encode(how)) for how in ("utf-8", "utf-16-le")]
    return {name: data.replace(*forms[0]).replace(*forms[1]) for name, data in files.items()}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_killed_scrub_is_finished_or_never_began(world, seed):
    leaky(world)
    before, requests = restored(world), world.corpus()["requests"]
    world.sweep()

    for _ in kills(world, seed, [world.home.path], "archive", "scrub", "--yes", stdin=SECRET):
        has_begun = bool(world.ledger("SELECT 1 FROM journal WHERE kind = 'scrub'"))
        assert restored(world) == (masked(before) if has_begun else before)
        assert world.corpus()["requests"] == requests
        assert bool(holders(world.home.path, SECRET)) != has_begun
        assert world.json("archive", "verify")["ok"]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_killed_backup_keeps_what_it_had_and_the_next_completes_it(world, seed):
    session, copy = leaky(world), world.base / "backup"
    gone = world.session().prompt("durian")
    world.run("archive", "backup", copy)
    earlier = masked(restored(world, "--from", copy))
    del earlier[str(gone.path.relative_to(world.root))]
    session.say("more")
    for number in range(5):
        world.session().prompt(f"new {number}")
    world.run("archive", "forget", gone.id, "--yes")
    world.scrub(SECRET)
    expected = restored(world)

    for _ in kills(world, seed, [copy], "archive", "backup", copy):
        now = masked(restored(world, "--from", copy))
        assert all(now[name].startswith(data) for name, data in earlier.items())
        assert world.json("archive", "backup", copy)["ok"]
        assert restored(world, "--from", copy) == expected
        assert holders(copy, SECRET) + holders(copy, "durian") == []


@pytest.mark.parametrize("seed", [1, 2])
def test_a_killed_import_is_completed_by_the_next_with_nothing_doubled(world, seed):
    laptop, copy = world.beside("laptop"), world.base / "backup"
    with laptop.at():
        leaky(laptop)
        laptop.run("archive", "backup", copy)
        expected, there = masked(restored(laptop)), laptop.json("archive", "list")["archive"]
    world.scrub(SECRET)

    for _ in kills(world, seed, [world.home.path], "archive", "import", copy):
        assert holders(world.home.path, SECRET) == []
        world.run("archive", "import", copy)
        assert restored(world) == expected
        assert world.json("archive", "list")["archive"]["source_bytes"] == there["source_bytes"]
        assert world.ledger("SELECT count(*), count(DISTINCT machine) FROM events") == [(2, 1)]
        assert holders(world.home.path, SECRET) == []


@pytest.mark.parametrize("seed", [1, 2])
def test_copies_and_backups_taken_under_writers_give_back_all_that_they_hold(world, seed):
    world.run("install")
    done, rng, copies = threading.Event(), random.Random(seed), []

    def write(number):
        path = put(world.root / f"projects/p{number % 2}/s{number}.jsonl", b"")
        for count in itertools.count():
            with path.open("ab", buffering=0) as transcript:
                transcript.write(line(f"{number}-{count}"))
            world.hook("PreCompact", session_id=f"s{number}")
            if done.wait(0.05):
                return

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, number) for number in range(6)]
        try:
            wait_for(lambda: any(world.home.archive.rglob("*.zst")))
            for number in range(6):
                # As a slow `cp -a` does: each part at another moment, and in any order.
                copies.append(copy := world.base / f"copy{number}")
                copy.mkdir()
                for path in rng.sample(parts := sorted(world.home.path.iterdir()), len(parts)):
                    subprocess.run(["cp", "-a", path, copy], capture_output=True, check=False)
                    time.sleep(rng.expovariate(20))
            for _ in range(2):
                assert world.json("archive", "backup", world.base / "backup")["ok"]
        finally:
            done.set()
    assert [writer.result() for writer in writers] == [None] * 6

    sources = tree_of(world.root / "projects")
    for copy in (*copies, world.base / "backup"):
        expected = {}
        for path in sorted(copy.glob(f"archive{world.root}/projects/*/*.zst")):
            name = f"{path.parent.name}/{path.name.rsplit('.', 3)[0]}"
            expected[name] = expected.get(name, b"") + zstd.decompress(path.read_bytes())
        back = {n.removeprefix("projects/"): d for n, d in restored(world, "--from", copy).items()}
        assert back == expected != {}
        assert all(sources[name].startswith(data) for name, data in back.items())
    assert world.json("archive", "verify", "--from", world.base / "backup")["ok"]
