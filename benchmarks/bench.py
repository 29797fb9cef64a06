"""What the speed benchmarks share: a corpus in a scratch home, paired timing, and a result."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks import processes
from benchmarks.processes import Measured
from gauged.daemon import control
from gauged.system.home import Home

GAUGED = [sys.executable, "-m", "gauged"]


class Result(NamedTuple):
    measured: str
    met: bool | None = None
    """None where there is no target."""


def ratio(value: float, other: float, most: float, unit: str = "s") -> Result:
    return Result(
        f"{value / other:.2f} times ({value:.2f} / {other:.2f} {unit})", value <= most * other
    )


def in_turns(work: Mapping[str, Callable[[], float]], rounds: int = 11) -> dict[str, float]:
    """The median of each. Taking turns spreads a slow minute over all of them."""
    taken = [{name: do() for name, do in work.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(one[name] for one in taken[1:]) for name in work}


class Bench:
    """One corpus, in a home of its own. `write` makes it, unless an earlier run did."""

    def __init__(self, folder: Path, write: Callable[[Path], object] = lambda _: None) -> None:
        self.user, self.home = folder / "home", Home(folder / "data")
        self.root = self.user / ".claude"
        if not self.root.exists():
            write(self.root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = {"HOME": str(self.user), "PATH": os.defpath, "GAUGED_HOME": str(self.home.path)}

    def run(self, *command: str | Path) -> Measured:
        return processes.measure(command, self.env)

    def gauged(self, *arguments: str) -> Measured:
        return self.run(*GAUGED, *arguments)

    def first_sync(self) -> Measured:
        """From a warm page cache, as the peer's report is. It leaves the studies registered."""
        shutil.rmtree(self.home.path, ignore_errors=True)
        for path in self.root.rglob("*.jsonl"):
            path.read_bytes()
        os.sync()
        measured = processes.measure([*GAUGED, "sync"], self.env, watch_memory=True)
        self.gauged("study", "register")
        return measured

    def synced(self) -> "Bench":
        self.gauged("sync")
        return self

    def disk_shares(self) -> tuple[float, float]:
        """The data folder's bytes, and its blocks, as shares of the source's bytes."""
        source = sum(path.stat().st_size for path in self.root.rglob("*") if path.is_file())
        held = [path.stat() for path in self.home.path.rglob("*")]
        return sum(one.st_size for one in held) / source, sum(
            one.st_blocks * 512 for one in held
        ) / source

    @contextmanager
    def installed(self) -> Iterator[int]:
        """Yield the daemon's process id, once it has scanned and is idle."""
        self.gauged("install")
        try:
            while not (self.home.status / ".lease").exists():
                time.sleep(0.2)
            yield int((control.health(self.home) or {})["pid"])
        finally:
            self.gauged("uninstall")
