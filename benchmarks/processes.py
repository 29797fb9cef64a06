"""Time, memory and CPU of whole processes, as Linux accounts for them."""

import contextlib
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_NO_NETWORK = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-current-user"])


class Measured(NamedTuple):
    seconds: float
    peak_mb: float
    output: bytes
    cpu_seconds: float


def measure(
    command: Sequence[str | Path], env: Mapping[str, str], *, watch_memory: bool = False
) -> Measured:
    peak_mb = 0.0
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began, used = time.perf_counter(), _used_by_children()
        with subprocess.Popen(
            [*_NO_NETWORK, *command], env=env, cwd="/", stdout=out, stderr=err
        ) as child:
            while watch_memory and child.poll() is None:
                peak_mb = max(peak_mb, family_mb(child.pid))
                time.sleep(0.1)
        seconds = time.perf_counter() - began
        out.seek(0)
        err.seek(0)
        if child.returncode:
            raise RuntimeError(f"{command} failed: {err.read().decode(errors='replace')}")
        return Measured(seconds, peak_mb, out.read(), _used_by_children() - used)


def _used_by_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def family_mb(pid: int) -> float:
    """The resident sizes of a process and all its descendants, summed."""
    return sum(map(resident_mb, _family(pid)))


def resident_mb(pid: int) -> float:
    with contextlib.suppress(OSError):
        return (
            int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            * os.sysconf("SC_PAGE_SIZE")
            / 1e6
        )
    return 0.0


def cpu_share(pid: int, meanwhile: Callable[[], None]) -> float:
    """The share of one core that the process and its finished children take meanwhile."""

    def seconds() -> float:
        return sum(map(int, _status(pid)[11:15])) / os.sysconf("SC_CLK_TCK")

    used, began = seconds(), time.monotonic()
    meanwhile()
    return (seconds() - used) / (time.monotonic() - began)


def _status(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _family(pid: int) -> list[int]:
    children: list[int] = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listed.read_text().split())
    return [pid, *(one for child in children for one in _family(child))]
