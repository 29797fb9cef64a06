"""A scratch home with Claude Code's folder and gauged's, and the ways a user acts in it."""

import contextlib
import io
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from benchmarks.author import Author
from gauged import gauges
from gauged.cli.main import main
from gauged.cli.shared import console
from gauged.daemon import control
from gauged.evidence.segments import zstd
from gauged.harnesses.claude_code.author import project_folder
from gauged.report.text import Page
from gauged.system.home import Home

GAUGED = [sys.executable, "-m", "gauged"]
CHECKOUT = Path(__file__).parents[1]
TABLES = [name for name, gauge in gauges.every().items() if gauge.measure]
SHARED = CHECKOUT.parent / "shared/data"
not_on_macos = pytest.mark.skipif(
    sys.platform == "darwin", reason="macOS has no O_TMPFILE, and no file names that are not UTF-8"
)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def tree_of(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def holders(folder, text):
    """Every file there that holds the text: by name, in the clear, compressed, or as a word."""
    found = []
    for path in folder.rglob("*"):
        data = path.read_bytes() if path.is_file() else b""
        if path.suffix == ".zst" or ".staged" in str(path):
            with contextlib.suppress(zstd.ZstdError):
                data += zstd.decompress(data)
        elif path.suffix == ".db":
            data += b"\n".join(_values_in(path))
        found += [path.name] * (text.lower().encode() in data.lower() or text in path.name)
    return found


def _values_in(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        tables = [t for (t,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        if "words" in tables:
            db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, words, row)")
            yield from (term.encode() for (term,) in db.execute("SELECT term FROM terms"))
        for table in set(tables) - {"words"}:
            for value in (value for row in db.execute(f"SELECT * FROM {table}") for value in row):
                if isinstance(value, bytes) and value.startswith(b"\x28\xb5\x2f\xfd"):
                    yield zstd.decompress(value)


def git(folder, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *author, "-C", folder, *arguments], check=True, capture_output=True)


def commit(folder):
    """Commit all that is there, to a new repository's `main` if need be."""
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=Change")
    return folder


class World:
    def __init__(self, base, seed=1):
        self.base = base
        self.user = base / "home"
        self.root = self.user / ".claude"
        self.settings = self.root / "settings.json"
        self.project = base / "work/app"
        self.memory = project_folder(self.root, str(self.project)) / "memory"
        self.home = Home(base / "data")
        self.root.mkdir(parents=True)
        self.project.mkdir(parents=True)
        self._rng = random.Random(seed)
        self._authors = []

    def beside(self, name):
        """Another machine, with a home and a data folder of its own. Act on it within `at`."""
        return World(self.base / name, seed=name)

    @contextlib.contextmanager
    def at(self):
        with mock.patch.dict(os.environ, HOME=str(self.user), GAUGED_HOME=str(self.home.path)):
            yield self

    def scrub(self, *strings):
        return self.run("archive", "scrub", "--yes", stdin="\n".join(strings).encode())

    def found(self, *query):
        """The sessions that a search finds, best first."""
        return list(dict.fromkeys(row["session"] for row in self.json("search", *query)["rows"]))

    def session(self, cwd=None, *, days_ago=1.0, at=None, **options):
        """A transcript that is written out before each command."""
        at = at or datetime.now(UTC) - timedelta(days=days_ago)
        return self.track(Author(self.root, str(cwd or self.project), at, self._rng, **options))

    def track(self, author):
        self._authors.append(author)
        return author

    def save(self):
        for author in self._authors:
            author.save()

    def run(self, *arguments, check=True, stdin=b""):
        """Run a command in this process, which is far quicker than starting one."""
        self.save()
        out, err, code = io.StringIO(), io.StringIO(), 0
        argv = mock.patch.object(sys, "argv", ["gauged", *map(str, arguments)])
        piped = (
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
            if stdin
            else contextlib.nullcontext()
        )
        with argv, piped, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main()
            except SystemExit as stop:
                code = stop.code
        assert not (check and code), out.getvalue() + err.getvalue()
        return Outcome(code, out.getvalue(), err.getvalue())

    def screen(self, *arguments, columns=80):
        """The lines that a command draws on a terminal, without colour."""
        with mock.patch.object(console, "page", return_value=Page(columns)):
            return self.run(*arguments).out.splitlines()

    def fail(self, *arguments, **options):
        """Run a command that must fail, and return its message."""
        outcome = self.run(*arguments, check=False, **options)
        assert outcome.code, outcome
        return outcome.err

    def json(self, *arguments):
        """A command must exit 0, unless its JSON says `"ok": false`: then it must exit 1."""
        outcome = self.run(*arguments, "--format", "json", check=False)
        assert outcome.out, outcome.err
        document = json.loads(outcome.out)
        assert (outcome.code or 0) == (document.get("ok") is False), outcome.err
        return document

    def corpus(self, *options):
        return self.json("report", *(options or ["--all"]))["corpus"]

    def rows(self, table, *options):
        return self.json("show", table, *(options or ["--all"]))["rows"]

    def by_name(self, table, *options):
        return {row["name"]: row for row in self.rows(table, *options)}

    def findings(self, status):
        """What `doctor` says with this status."""
        checks = self.json("doctor")["checks"]
        return "\n".join(f"{c['finding']} {c['fix']}" for c in checks if c["status"] == status)

    def install_hooks_only(self):
        """Install, then leave no daemon running and none able to start."""
        with mock.patch.object(control, "start", return_value={"pid": 0}):
            self.run("install")
        self.home.launcher.unlink()

    def hook(self, event, *, payload=None, env=None, **fields):
        """Run the installed command as Claude Code does."""
        command = json.loads(self.settings.read_text())["hooks"][event][-1]["hooks"][0]["command"]
        fields = {"session_id": "s1", "cwd": str(self.project), "hook_event_name": event, **fields}
        return subprocess.run(
            ["/bin/sh", "-c", command],
            input=payload or json.dumps(fields).encode(),
            env={"HOME": str(self.user), "PATH": os.defpath, **(env or {})},
            cwd="/",
            capture_output=True,
            timeout=20,
            check=False,
        )

    def gauged_with(self, folder, file):
        """A copy of the package with one file more. A process that starts beside it imports it."""
        package = self.base / "package/gauged"
        shutil.copytree(CHECKOUT / "gauged", package)
        for name in ("hooks", "migrations", "config"):
            shutil.copytree(CHECKOUT / name, package / name)
        shutil.copy(file, package / folder)
        return package

    def ledger(self, query):
        with contextlib.closing(sqlite3.connect(self.home.ledger)) as db:
            return db.execute(query).fetchall()

    def segments(self, source, generation=1):
        folder = Path(f"{self.home.archive}{source.parent}")
        names = os.listdir(folder) if folder.exists() else []
        return sorted(folder / n for n in names if n.startswith(f"{source.name}.{generation:04}."))

    def archived(self, source, generation=1):
        """Recover a file as the docs say to, with no code of gauged's."""
        stored = b"".join(path.read_bytes() for path in self.segments(source, generation))
        if not stored:
            return None
        if shutil.which("zstd"):
            return subprocess.run(
                ["zstd", "-d"], input=stored, capture_output=True, check=True
            ).stdout
        return zstd.decompress(stored)

    def sweep(self):
        """Delete every source, as Claude Code does in time."""
        self.save()
        shutil.rmtree(self.root / "projects")
