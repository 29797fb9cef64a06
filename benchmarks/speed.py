"""gauged's speed, memory and disk against its targets, with ccusage in the same run. Linux only.

python -m benchmarks.speed SCRATCH_FOLDER REAL_CONFIG_FOLDER [--only NAME]...

The real corpus is cloned from the sessions in REAL_CONFIG_FOLDER. It needs npm for ccusage, and
20 GB in the scratch folder, where corpora are kept for the next run. Everything runs in a scratch
home, with an empty environment and no network.
"""

import argparse
import functools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import archive, clones, corpus, live
from benchmarks.bench import Bench, Result, in_turns, ratio
from benchmarks.processes import Measured

Row = tuple[str, str, list[Result]]
"""The work, its targets, and a result for each."""


class Benchmark:
    def __init__(self, scratch: Path, real_sessions: Path) -> None:
        self._scratch = scratch
        self._real = Bench(
            scratch / "real", lambda root: clones.write_clones(real_sessions, root, 1)
        )
        self._generated = Bench(scratch / "1", lambda root: corpus.write_corpus(root, 1))
        self._first_syncs: dict[Bench, Measured] = {}
        self._disk: dict[Bench, tuple[float, float]] = {}

    def first_sync(self) -> Iterator[Row]:
        results = []
        for bench, most in ((self._real, 6), (self._generated, 9)):
            ours, theirs = self._first(bench), self._ccusage(bench)
            results.append(ratio(ours.seconds, statistics.median(theirs() for _ in range(7)), most))
        yield (
            "Complete first sync, 1 GB: real; generated",
            "6 times ccusage's report; 9 times",
            results,
        )

    def report(self) -> Iterator[Row]:
        bench = self._real.synced()
        work = {name: _timer(bench, name) for name in ("report", "profile")}
        times = in_turns(work | {"ccusage": self._ccusage(bench)})
        results = [ratio(times[name], times["ccusage"], 0.2) for name in work]
        yield "Weekly report with nothing new; `profile`", "0.2 times ccusage's, on real", results

    def search(self) -> Iterator[Row]:
        alone, helped, scans = [], [], []
        for bench in (self._real.synced(), self._generated.synced()):
            queries = archive.queries_of(bench)
            alone.append(archive.word_queries(bench, queries))
            with bench.installed():
                helped.append(archive.word_queries(bench, queries))
            scan = _timer(bench, "search", "--exact", "a string that no session holds")
            times = in_turns({"scan": scan, "ccusage": self._ccusage(bench)})
            scans.append(ratio(times["scan"], times["ccusage"], 1))
        yield "A word query with the daemon up: real; generated", "0.3 s", helped
        yield "The same with no daemon, so with a scan for new files", "0.3 s", alone
        yield "An exact scan: real; generated", "ccusage's report", scans

    def carrying(self) -> Iterator[Row]:
        for work, result in archive.carrying(self._real.synced(), self._scratch / "carried"):
            yield f"{work}, on real", "", [result]

    def new_turn(self) -> Iterator[Row]:
        work, target = (
            "Report after one new turn in a 100 MB session",
            "1.5 times the CPU, or 0.15 s more",
        )
        yield work, target, [live.new_turn(self._generated.synced())]

    def ten_sessions(self) -> Iterator[Row]:
        page, daemon = live.ten_sessions(self._generated.synced())
        yield "A dashboard page while ten large sessions grow", "2 times the idle time", [page]
        yield "The daemon, following those ten", "15% of a core, 150 MB", [daemon]

    def forget(self) -> Iterator[Row]:
        bench, first = self._generated, self._first(self._generated)
        names = [path.stem for path in sorted(bench.root.glob("projects/*/*.jsonl"))]
        chosen = random.Random(0).sample(names, 5)
        one = statistics.median(
            bench.gauged("archive", "forget", name, "--yes").seconds for name in chosen
        )
        shutil.rmtree(bench.home.path)
        many = Bench(
            self._scratch / "many", functools.partial(corpus.write_short_sessions, count=20_000)
        )
        whole = many.first_sync()
        times = sorted(path.stat().st_mtime for path in many.root.glob("projects/*/*.jsonl"))
        day = datetime.fromtimestamp(times[len(times) // 2], UTC) + timedelta(days=1)
        half = many.gauged("archive", "forget", "--before", f"{day:%Y-%m-%d}", "--yes")
        results = [ratio(one, first.seconds, 0.1), ratio(half.seconds, whole.seconds, 1)]
        yield (
            "Forgetting 1 session of 2,300; 10,000 of 20,000",
            "a tenth of a first sync; one",
            results,
        )

    def tenfold(self) -> Iterator[Row]:
        small, large = (
            self._generated,
            Bench(self._scratch / "10", lambda root: corpus.write_corpus(root, 10)),
        )
        first, self._first_syncs[large] = self._first(small), large.first_sync()
        results = [ratio(self._first_syncs[large].seconds, first.seconds, 11)]
        work = {"large": _timer(large, "report"), "small": _timer(small.synced(), "report")}
        alone = in_turns(work)
        with small.installed(), large.installed():
            helped = in_turns(work)
        results += [
            ratio(alone["large"], alone["small"], 3),
            ratio(helped["large"], helped["small"], 2),
        ]
        yield (
            "Ten times the corpus: first sync; weekly report; with the daemon up",
            "11 times; 3; 2",
            results,
        )

    def room(self) -> Iterator[Row]:
        for bench in (self._real, self._generated):
            self._first(bench)
        peak = max(one.peak_mb for one in self._first_syncs.values())
        yield "Peak memory", "300 MB", [Result(f"{peak:.0f} MB", peak <= 300)]
        for number, unit in enumerate(("bytes", "whole blocks")):
            shares = (self._disk[bench][number] for bench in (self._real, self._generated))
            results = [Result(f"{share:.1%}", share <= 0.35) for share in shares]
            yield f"Disk, in {unit}: real; generated", "35% of the source's bytes", results

    def scripts(self) -> Iterator[Row]:
        shutil.rmtree(self._scratch / "scripts", ignore_errors=True)
        results = live.scripts(Bench(self._scratch / "scripts"))
        yield "Status line script; hook", "2 times an empty script; 1.75 times", list(results)

    def idle(self) -> Iterator[Row]:
        yield (
            "The idle daemon",
            "0.5% of a core, 90 MB",
            [live.idle_daemon(self._generated.synced())],
        )

    def _first(self, bench: Bench) -> Measured:
        """The median of three."""
        if bench not in self._first_syncs:
            self._first_syncs[bench] = sorted(bench.first_sync() for _ in range(3))[1]
            self._disk[bench] = bench.disk_shares()
        return self._first_syncs[bench]

    def _ccusage(self, bench: Bench) -> Callable[[], float]:
        folder = self._scratch / "peers"
        if not folder.exists():
            npm = ["npm", "install", "--ignore-scripts", "--prefix", str(folder), "ccusage@20.0.24"]
            env = os.environ | {"HOME": str(self._scratch)}
            subprocess.run(npm, env=env, check=True, stdout=sys.stderr)
        program = shutil.which("node") or "node", folder / "node_modules/.bin/ccusage"
        command = *program, "claude", "daily", "--offline", "--json"
        theirs = json.loads(bench.run(*command).output)["totals"]["cacheReadTokens"]
        ours = json.loads(bench.gauged("report", "--all", "--format", "json").output)
        if theirs != ours["corpus"]["tokens"]["cache_read"]:
            raise RuntimeError(
                "ccusage and gauged disagree on the corpus, so their times do not compare"
            )
        return lambda: bench.run(*command).seconds


def _timer(bench: Bench, *command: str) -> Callable[[], float]:
    return lambda: bench.gauged(*command).seconds


def main() -> None:
    names = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("real", type=Path)
    parser.add_argument("--only", choices=names, action="append")
    asked = parser.parse_args()
    benchmark = Benchmark(asked.scratch.resolve(), asked.real.resolve())
    print("| Work | At most | Measured |\n|---|---|---|")
    for name in asked.only or names:
        for work, target, results in getattr(benchmark, name)():
            verdicts = {True: ": met", False: ": **missed**", None: ""}
            cells = (one.measured + verdicts[one.met] for one in results)
            print(f"| {work} | {target} | {'<br>'.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
