"""gauged's speed, memory and disk against its targets, with its peers in the same run. Linux only.

python -m benchmarks.speed SCRATCH_FOLDER [--no-peers] [--no-large]

It needs npm and pip for the peers, and 15 GB in the scratch folder, where corpora are kept for
the next run. Everything runs in a scratch home, with an empty environment and no network.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus, processes
from benchmarks.processes import Measured
from gauged.daemon import control
from gauged.evidence.archive import Archive
from gauged.system.home import Home

GAUGED = [sys.executable, "-m", "gauged"]
ROUNDS = 15

Timed = Callable[[int], float]
"""Does the work of the round with this number, and returns its seconds."""


class Row(NamedTuple):
    work: str
    measured: str
    target: str
    met: bool


class Bench:
    """One corpus, in a home of its own."""

    def __init__(self, folder: Path, scale: float) -> None:
        self.user, self.home = folder / "home", Home(folder / "data")
        self.root = self.user / ".claude"
        if scale and not self.root.exists():
            corpus.write_corpus(self.root, scale)
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = {"HOME": str(self.user), "PATH": os.defpath, "GAUGED_HOME": str(self.home.path)}

    def run(self, *command: str | Path, **env: str) -> Measured:
        return processes.measure(command, self.env | env)

    def first_sync(self) -> Measured:
        shutil.rmtree(self.home.path, ignore_errors=True)
        os.sync()
        return processes.measure([*GAUGED, "sync"], self.env, watch_memory=True)

    def report_after_one_session(self, number: int) -> float:
        at = datetime.now(UTC) - timedelta(hours=1)
        session = corpus.write_session(self.root, 0, -1 - number, at)
        seconds = self.run(*GAUGED, "report").seconds
        session.path.unlink()
        shutil.rmtree(session.path.with_suffix(""), ignore_errors=True)
        return seconds

    @contextmanager
    def installed(self) -> Iterator[int]:
        """Yield the daemon's process id."""
        self.run(*GAUGED, "install")
        try:
            yield int((control.health(self.home) or {})["pid"])
        finally:
            self.run(*GAUGED, "uninstall")


def peers(scratch: Path, bench: Bench) -> tuple[Timed, float]:
    """A way to time ccusage's report, and the seconds of agentsview's first sync."""
    folder = scratch / "peers"
    if not folder.exists():
        npm = ["npm", "install", "--ignore-scripts", "--prefix", str(folder), "ccusage@20.0.24"]
        subprocess.run(npm, env=os.environ | {"HOME": str(scratch)}, check=True, stdout=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        subprocess.run([folder / "venv/bin/pip", "install", "-q", "agentsview==0.46.1"], check=True)
    node = shutil.which("node") or "node"
    ccusage = (node, folder / "node_modules/.bin/ccusage", "claude", "daily", "--offline", "--json")
    theirs = json.loads(bench.run(*ccusage).output)["totals"]
    ours = json.loads(bench.run(*GAUGED, "report", "--all", "--format", "json").output)
    if theirs["cacheReadTokens"] != ours["corpus"]["tokens"]["cache_read"]:
        raise RuntimeError(
            "ccusage and gauged disagree on the corpus, so their times do not compare"
        )
    synced = bench.run(folder / "venv/bin/agentsview", "sync", AGENTSVIEW_NO_DAEMON="1")
    shutil.rmtree(bench.user / ".agentsview")
    return lambda _: bench.run(*ccusage).seconds, synced.seconds


def ratio(work: str, seconds: float, other: float, of: str, most: float) -> Row:
    measured = f"{seconds:.2f} s, {seconds / other:.2f} times {of} ({other:.2f} s)"
    return Row(work, measured, f"{most:.2g} times", seconds / other <= most)


def in_turns(work: dict[str, Timed]) -> dict[str, float]:
    """The median of each. Taking turns spreads a slow minute over all of them."""
    rounds = [{name: do(number) for name, do in work.items()} for number in range(ROUNDS + 1)]
    return {name: statistics.median(one[name] for one in rounds[1:]) for name in work}


def syncs(scratch: Path, bench: Bench, *, with_peers: bool, with_large: bool) -> Iterator[Row]:
    first = sorted(bench.first_sync() for _ in range(3))[1]
    share = _disk_bytes(bench.home.path) / _source_bytes(bench.root)
    work: dict[str, Timed] = {}
    if with_peers:
        work["ccusage"], agentsview = peers(scratch, bench)
    benches = {"1 GB": bench} | ({"10 GB": Bench(scratch / "10", 10)} if with_large else {})
    tenfold = benches["10 GB"].first_sync() if with_large else None
    for name, one in benches.items():
        # As `install` leaves it.
        one.run(*GAUGED, "study", "register")
        work[name] = one.report_after_one_session
    times = in_turns(work)
    report = times["1 GB"]
    if with_peers:
        yield ratio("First sync, 1 GB", first.seconds, times["ccusage"], "ccusage's report", 4)
        yield ratio("First sync, 1 GB", first.seconds, agentsview, "agentsview's", 0.1)
        yield ratio("Report after one new session", report, times["ccusage"], "ccusage's", 1 / 3)
    else:
        yield Row(
            "First sync, 1 GB; report", f"{first.seconds:.2f} s; {report:.2f} s", "none", True
        )
    yield Row("Peak memory, 1 GB", f"{first.peak_mb:.0f} MB", "300 MB", first.peak_mb <= 300)
    yield Row("Disk", f"{share:.1%} of the source", "35%", share <= 0.35)
    if tenfold:
        yield Row(
            "Peak memory, 10 GB", f"{tenfold.peak_mb:.0f} MB", "300 MB", tenfold.peak_mb <= 300
        )
        yield ratio("First sync, 10 GB", tenfold.seconds, first.seconds, "1 GB", 11)
        yield ratio("Weekly report, 10 GB", times["10 GB"], report, "1 GB", 3)


def _source_bytes(root: Path) -> int:
    return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())


def _disk_bytes(folder: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


def daemon(bench: Bench) -> Iterator[Row]:
    with bench.installed() as pid:
        time.sleep(10)
        # Long enough to take in one periodic scan.
        share = processes.cpu_share(pid, lambda: time.sleep(305))
        size = processes.resident_mb(pid)
        yield Row(
            "Idle daemon",
            f"{size:.0f} MB, {share:.2%} of a core",
            "90 MB, 0.5%",
            size <= 90 and share <= 0.005,
        )
        yield _live_transcript(bench, pid)


def _live_transcript(bench: Bench, pid: int) -> Row:
    path = bench.root / "projects/-work-project-0/large.jsonl"
    lags = []
    with closing(Archive(bench.home)) as archive, path.open("ab", buffering=0) as transcript:

        def append(data: bytes) -> float:
            transcript.write(data)
            began = time.monotonic()
            while not (
                (held := archive.catalog.latest(str(path))) and held.size == transcript.tell()
            ):
                time.sleep(0.02)
            return time.monotonic() - began

        def every_second() -> None:
            for _ in range(30):
                lags.append(append(line))
                time.sleep(max(0.0, 1 - lags[-1]))

        line = (
            json.dumps({"type": "progress", "data": corpus.Prose(0, 0).fresh(4000)}).encode()
            + b"\n"
        )
        append(line * (200_000_000 // len(line)))
        share = processes.cpu_share(pid, every_second)
    path.unlink()
    measured = f"archived within {max(lags):.2f} s, {share:.1%} of a core"
    return Row(
        "200 MB transcript, appended each second",
        measured,
        "2 s, 5%",
        max(lags) <= 2 and share <= 0.05,
    )


def hooks(bench: Bench) -> Iterator[Row]:
    empty = bench.user / "empty-hook"
    empty.write_text("#!/bin/sh\nexit 0\n")
    empty.chmod(0o700)

    def timed(state: str) -> Row:
        pairs = [
            [_hook_ms(bench, script) for script in (bench.home.hook, empty)] for _ in range(150)
        ]
        ours, floor = (statistics.median(times) for times in zip(*pairs, strict=True))
        measured = f"{ours:.1f} ms, {ours / floor:.2f} times an empty hook ({floor:.1f} ms)"
        return Row(f"Hook, daemon {state}", measured, "1.75 times", ours / floor <= 1.75)

    with bench.installed() as pid:
        yield timed("up")
        os.kill(pid, signal.SIGSTOP)
        try:
            yield timed("hung")
        finally:
            os.kill(pid, signal.SIGCONT)
        control.stop(bench.home)
        yield timed("down")


def _hook_ms(bench: Bench, script: Path) -> float:
    """Run as Claude Code runs it. The pause lets the last run's post finish, as a session would."""
    event = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_input": {"text": "x" * 1000}}
    command = ["/bin/sh", "-c", f"'{script}' 2>/dev/null || true"]
    payload = json.dumps(event).encode()
    time.sleep(0.03)
    began = time.perf_counter()
    subprocess.run(command, input=payload, env=bench.env, capture_output=True, check=True)
    return (time.perf_counter() - began) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-large", action="store_true")
    parser.add_argument("--only", choices=("syncs", "hooks", "daemon"))
    asked = parser.parse_args()
    scratch = asked.scratch.resolve()
    bench = Bench(scratch / "1", 1)
    parts: dict[str, Callable[[], Iterator[Row]]] = {
        "syncs": lambda: syncs(
            scratch, bench, with_peers=not asked.no_peers, with_large=not asked.no_large
        ),
        "hooks": lambda: hooks(Bench(scratch / "hooks", 0)),
        "daemon": lambda: daemon(bench),
    }
    print("| Work | Measured | Target, at most | |\n|---|---|---|---|")
    for name, part in parts.items():
        for row in part() if asked.only in (None, name) else ():
            print(f"| {' | '.join(row[:3])} | {'met' if row.met else '**missed**'} |", flush=True)


if __name__ == "__main__":
    main()
