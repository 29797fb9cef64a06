"""Record what every command prints on real histories, to show that a change alters none of it.

    python benchmarks/outputs.py /tmp/outputs/before     (with the old code installed)
    python benchmarks/outputs.py /tmp/outputs/after
    diff -r /tmp/outputs/before /tmp/outputs/after

The clock stands still, and both runs work in the same folder, beside the two recordings.
"""

import contextlib
import io
import json
import os
import re
import shutil
import sys
import tarfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import click
import time_machine

from gauged.cli.main import main
from gauged.demo.history import write_history

_DEMO_AT = datetime(2026, 6, 15, 18, tzinfo=UTC)
_FILE_TIME_S = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
_TABLES = "sessions boot skills tools memory pointers reads reuse pushes compaction tiers"
_STUDIES = "c26 c26b c27 c28 c28b census"
_FORMS = ("--format=json", "--format=text")
_UNSTEADY = re.compile(r"[\d,.]+ GB free|gauged-demo-\w+")


def _run(*arguments: str) -> tuple[str, str]:
    """Its standard output, and then its exit code with its standard error."""
    out, err, code = io.StringIO(), io.StringIO(), None
    with (
        mock.patch.object(sys, "argv", ["gauged", *arguments]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return out.getvalue(), f"exit {code}\n{err.getvalue()}"


def _rows(*arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(_run("show", *arguments, "--all", "--format=json")[0])["rows"])


def _commands(data: Path) -> Iterator[list[str]]:
    sessions = sorted(_rows("sessions"), key=lambda row: (-(row["requests"] or 0), row["id"]))
    session, other = sessions[0], sessions[1]["id"]
    selections = [[], ["--all"], ["--since=30d"], ["--all", "--redact"]]
    selections += [["--all", f"--project={session['project']}"], [f"--session={session['id']}"]]
    selections += [["--since=60d", "--until=10d", "--mode=interactive"]]
    for selection in selections:
        yield from (["report", *selection, f"--format={form}"] for form in ("json", "text"))
        yield from (["show", table, *selection, "--format=json"] for table in _TABLES.split())
    for selection in (["--all"], ["--all", "--redact"]):
        yield from (["report", *selection, f"--format={form}"] for form in ("markdown", "html"))
        for form in ("text", "csv"):
            yield from (["show", t, *selection, f"--format={form}"] for t in _TABLES.split())
    items = [row["path"] or row["name"] for row in _rows("boot") if row["kind"] == "instruction"]
    asked = [*items[:2], *(row["path"] for row in _rows("memory")[:3]), "1"]
    asked += [f"{r['kind']}:{r['name']}" for t in ("skills", "tools") for r in _rows(t)[:12:4]]
    for form in _FORMS:
        yield from (["show", "boot", f"--session={row['id']}", form] for row in sessions[:12:2])
        yield ["show", "boot", f"--session={session['id']}", f"--against={other}", form]
        yield from (["show", "boot", "--all", f"--item={item}", form] for item in items[:1])
        yield from (["why", item, form] for item in asked)
        yield from (["study", "run", name, "--exploratory", form] for name in _STUDIES.split())
        for command in ("advise --all", "archive list", "archive verify", "doctor", "study list"):
            yield [*command.split(), form]
        for command in ("study status", "study runs", "study measures", "experiment plan"):
            yield [*command.split(), form]
    yield from (["study", "export", "c27", f"--format={form}"] for form in ("json", "markdown"))
    yield from (["study", "run", "c34", "--records", str(data / "c34"), form] for form in _FORMS)
    yield ["archive", "forget", session["id"], "--dry-run"]
    yield ["archive", "restore", session["id"], "--format=json"]
    yield from (["apply", "1", "--dry-run"], ["install", "--dry-run"], ["uninstall", "--dry-run"])


def _furnish(history: str, root: Path, data: Path) -> None:
    if history == "demo":
        write_history(root, _DEMO_AT)
    elif history == "working":
        with tarfile.open(data / "working-histories/claude-code.tar.xz") as packed:
            packed.extractall(root, filter="data")
    else:
        for path in (source := data / "public-sessions").glob("projects/**/*.*"):
            (copy := root / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    for path in root.rglob("*"):
        if path.stat().st_mtime > time.time() - 3600:
            os.utime(path, (_FILE_TIME_S, _FILE_TIME_S))


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("histories", nargs=-1, type=click.Choice(["demo", "public", "working"]))
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--only", default="", help="Only the commands that this regular expression finds.")
def record(folder: Path, histories: tuple[str, ...], data: Path, only: str) -> None:
    work, data = folder.resolve().with_name("work"), data.resolve()
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        os.environ.pop(name, None)
    os.environ.update(HOME=str(work), GAUGED_HOME=str(work / "data"), TZ="UTC")
    time.tzset()
    for history in histories or ("demo", "public", "working"):
        shutil.rmtree(work, ignore_errors=True)
        (folder / history).mkdir(parents=True, exist_ok=True)
        _furnish(history, work / ".claude", data)
        last = max(row["ended_at"] or "" for row in _rows("sessions"))
        with time_machine.travel(datetime.fromisoformat(last) + timedelta(hours=1), tick=False):
            for command in _commands(data):
                if re.search(only, " ".join(command)):
                    out, err = _run(*command)
                    if "--format=json" in command and out:
                        out = json.dumps(json.loads(out), indent=1, sort_keys=True)
                    name = re.sub(r"[^\w=.]+", "_", " ".join(command).replace(str(work), ""))
                    said = _UNSTEADY.sub("", f"{out}\n{err}")
                    (folder / history / name[-200:]).write_text(said, encoding="utf-8")


if __name__ == "__main__":
    record()
