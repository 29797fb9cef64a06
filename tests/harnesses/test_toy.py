"""A second harness is one file: a copy of the package gets one, and is run as users run it."""

import gzip
import json
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gauged.core.steps import MAIN, Reply
from gauged.harnesses import registry
from tests.world import put

# Workers are used however little there is to read, since each must find the harness by itself.
MAIN_WITH_WORKERS = """
from gauged.system import workers
workers._WORTH_BYTES = 0
from gauged.cli.main import main
main()
"""


class Toy:
    def __init__(self, world):
        self.world, self.root = world, world.user / ".toy"
        self.package = world.gauged_with("harnesses", Path(__file__).with_name("toy.py"))
        notes = world.project / "notes.md"
        self.main = self.log("a", "", "ask|hi", f"say|100|10|{notes}", f"got|{notes}|some notes")
        self.helper = self.log("b", "helper", "ask|help", "say|1000|1")
        self.ignored = put(self.root / "logs/lock", "")

    def log(self, name, agent, *lines):
        began_ms = int(time.time() - 3600) * 1000
        lines = (f"open|toy-session|{agent}|{self.world.project}", *lines)
        text = "".join(f"{began_ms + n}|{line}\n" for n, line in enumerate(lines))
        return put(self.root / f"logs/2026-01/{name}.log", text)

    def run(self, *arguments, codes=(0,)):
        self.world.save()
        done = subprocess.run(
            [sys.executable, "-c", MAIN_WITH_WORKERS, *map(str, arguments)],
            cwd=self.package.parent,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode in codes, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format=json", **options))

    def corpus(self):
        return self.json("report", "--all", "--session=toy-session")["corpus"]


@pytest.fixture
def toy(world):
    world.session().prompt("hi").say("hello")
    return Toy(world)


def test_its_sessions_and_tokens_stand_beside_claude_codes(toy, world):
    sessions = toy.json("show", "sessions", "--all")["rows"]
    tokens = toy.corpus()["tokens"]

    assert len(sessions) == 2
    assert (tokens["input"], tokens["output"]) == (1100, 11)
    assert "toy-session" in toy.run("why", world.project / "notes.md", "--format=json")
    assert sorted(world.ledger("SELECT harness FROM roots")) == [("claude_code",), ("toy",)]
    for command in ("report", "advise", "study status", "study run c26 --exploratory"):
        assert toy.run(*command.split())


def test_no_hooks_are_expected_of_it(toy, world):
    world.install_hooks_only()
    toy.log("c", "late", "ask|more", "say|5|5")

    assert not [f for f in toy.json("report", "--all")["findings"] if "hook" in f["kind"]]
    assert str(toy.root) not in toy.run("doctor", codes=(0, 1))


def test_install_and_uninstall_leave_its_folder_alone(toy, world):
    before = sorted(toy.root.rglob("*"))
    folders = ("--config-dir", toy.root, "--config-dir", world.root)

    toy.run("install", "--no-daemon", *folders)
    assert "gauged-hook" in world.settings.read_text()
    toy.run("uninstall", *folders)

    assert "gauged-hook" not in world.settings.read_text()
    assert sorted(toy.root.rglob("*")) == before


def test_a_file_that_is_moved_or_compressed_counts_once(toy):
    before = toy.corpus()["tokens"]
    os.renames(toy.main, toy.root / "attic/a.log")
    put(toy.root / "attic/b.log.gz", gzip.compress(toy.helper.read_bytes()))
    toy.helper.unlink()

    assert toy.corpus()["tokens"] == before


def test_its_files_are_archived_restored_and_forgotten(toy, world):
    texts = {path: path.read_bytes() for path in (toy.main, toy.helper)}
    toy.run("sync")
    shutil.rmtree(toy.root)

    (row,) = toy.json("archive", "list", "--only-here")["rows"]
    assert (row["id"], row["files"]) == ("toy-session", 2)
    toy.run("archive", "restore", "toy-session")
    assert {path: path.read_bytes() for path in texts} == texts
    assert world.archived(toy.ignored) is None

    toy.run("archive", "forget", "toy-session", "--yes")
    assert world.archived(toy.main) is None
    assert len(toy.json("show", "sessions", "--all")["rows"]) == 1


def test_its_sessions_in_an_excluded_folder_stay_out(toy, world):
    put(world.home.config, f'[archive]\nexclude = ["{world.project}"]\n')
    toy.run("sync")

    assert world.archived(toy.main) is None


def test_a_gauged_without_that_harness_keeps_its_archive_and_still_works(toy, world):
    toy.run("sync")

    assert len(world.rows("sessions")) == 1
    assert world.archived(toy.main) == toy.main.read_bytes()


def test_a_bug_in_its_reader_costs_one_session_and_dev_mode_shows_it(toy):
    toy.log("c", "late", "say|many|5")
    command = [sys.executable, "-X", "dev", "-m", "gauged", "sync", "--rebuild"]

    assert len(toy.json("show", "sessions", "--all")["rows"]) == 1
    done = subprocess.run(command, cwd=toy.package.parent, capture_output=True, check=False)
    assert b"ValueError: invalid literal for int() with base 10: 'many'" in done.stderr


def test_a_pickled_reader_carries_on_in_the_middle_of_a_file(world):
    world.session().prompt("hi").say("hello").prompt("more").say("done").save()
    lines = next(world.root.glob("projects/*/*.jsonl")).read_bytes().splitlines(keepends=True)
    whole, first = registry.default().reader("s"), registry.default().reader("s")
    half = len(lines) // 2

    steps = list(first.steps(0, MAIN, lines[:half]))
    steps += pickle.loads(pickle.dumps(first)).steps(half, MAIN, lines[half:])

    assert steps == list(whole.steps(0, MAIN, lines))
    assert sum(isinstance(step, Reply) for step in steps) == 2
