"""Whatever a command runs in, it is quiet or names the cause in one line."""

import csv
import io
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cli.test_archive_commands import tree_of
from tests.world import GAUGED, TABLES, World, put

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


def run(*arguments, command=GAUGED, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([*command, *arguments], timeout=300, check=False, **options)


@pytest.mark.parametrize("command", ["show sessions", "show boot --format csv", "doctor", "--help"])
def test_a_closed_pipe_is_no_error(world, command):
    world.session().prompt("hi").say("hello")
    world.run("sync")
    reader, writer = os.pipe()
    os.close(reader)

    with open(writer, "wb") as closed:
        assert run(*command.split(), stdout=closed).stderr == ""
    assert run(*command.split(), preexec_fn=lambda: os.close(1)).stderr == ""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
@pytest.mark.parametrize("megabytes", [1000, 250])
def test_a_54_mb_line_is_counted_or_lack_of_memory_is_named(world, megabytes):
    world.session().prompt("hi").say("word " * 10_800_000 + "\N{GRINNING FACE}").save()
    world.session().prompt("hi").say("hello").save()
    limit = (megabytes << 20,) * 2

    done = run(
        *("report", "--format", "json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit),
    )
    if megabytes == 1000:
        assert json.loads(done.stdout)["corpus"]["requests"] == 2
    else:
        assert "Traceback" not in done.stderr
        assert "not enough memory" in done.stderr.splitlines()[-1]
    assert world.json("archive", "verify")["ok"]


@as_root
@pytest.mark.parametrize("command", ["report", "doctor", "install", "archive verify"])
def test_root_writes_nothing_into_a_users_data_folder(world, command):
    world.run("sync")
    os.chown(world.home.path, NOBODY, NOBODY)
    before = tree_of(world.home.path)
    world.session().prompt("hi")

    done = world.run(*command.split(), check=False)
    assert done.code == 1
    assert "Run gauged as that user" in " ".join((done.out + done.err).split())
    assert tree_of(world.home.path) == before


@as_root
def test_root_makes_no_data_folder_in_a_users_home(world, monkeypatch):
    monkeypatch.delenv("GAUGED_HOME")
    os.chown(world.user, NOBODY, NOBODY)

    assert "as that user" in world.fail("report")
    assert os.listdir(world.user) == [".claude"]


@as_root
@pytest.mark.parametrize("left", ["index.db", "**/*.zst", "archive/*"])
def test_what_root_left_in_a_data_folder_is_not_called_damage(monkeypatch, left):
    commands = ("sync --rebuild", "archive verify")
    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder).resolve())
        monkeypatch.setenv("HOME", str(world.user))
        monkeypatch.setenv("GAUGED_HOME", str(world.home.path))
        world.session().prompt("hi")
        # Also imports all that they need, which the other user may have no right to read.
        for command in commands:
            world.run(*command.split())
        for path in {world.base, *world.base.rglob("*")} - {*world.home.path.glob(left)}:
            os.chown(path, NOBODY, NOBODY)
        os.setresuid(NOBODY, NOBODY, 0)
        try:
            said = [world.fail(*command.split()) for command in commands]
        finally:
            os.setresuid(0, 0, 0)

    for lines in map(str.splitlines, said):
        assert [f"sudo chown -R {NOBODY}" in line for line in lines] == [True]


def test_a_hanging_git_is_waited_for_once_and_named(world, monkeypatch):
    calls = world.base / "calls"
    put(world.base / "bin/git", f"#!/bin/sh\necho >>{calls}\nexec sleep 600\n").chmod(0o700)
    for name in "abc":
        project = put(world.base / name / "README.md", "Read me.").parent
        (project / ".git").mkdir()
        world.session(project).prompt("hi").say("hello")
    world.run("sync")
    monkeypatch.setenv("PATH", f"{world.base}/bin:{os.defpath}")

    done = run("show", "tiers")
    assert (done.returncode, calls.read_text()) == (0, "\n")
    assert ["git did not answer" in line for line in done.stderr.splitlines()] == [True]


def test_on_native_windows_it_says_to_use_wsl():
    without_posix = "import sys; sys.modules['fcntl'] = None; import gauged.cli.main as m; m.main()"
    done = run("--help", command=[sys.executable, "-c", without_posix])

    assert ["WSL" in line for line in done.stderr.splitlines()] == [True]


def test_redacted_sessions_stay_apart_and_every_format_says_that_it_is_redacted(world):
    for _ in range(12):
        world.session().prompt("hi").read(world.project / "a.md").compact().say("hello")

    for table in ("sessions", "reads", "compaction"):
        assert len(set(re.findall(r"\bs-\d+", world.run("show", table, "--redact").out))) == 12
    for table in TABLES:
        assert "redacted" in world.run("show", table, "--redact").out
        assert world.json("show", table, "--redact")["selection"]["redacted"] is True
    rows = csv.DictReader(
        io.StringIO(world.run("show", "sessions", "--redact", "--format", "csv").out)
    )
    assert [row["redacted"] for row in rows] == ["true"] * 12
    assert world.json("report", "--redact")["selection"]["redacted"] is True
    for output in ("text", "markdown", "html"):
        assert "redacted" in world.run("report", "--redact", "--format", output).out
        assert "redacted" not in world.run("report", "--format", output).out
