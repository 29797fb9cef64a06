"""The log of an experiment's sessions: one JSON line each, synced to disk as it ends."""

import os
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

from gauged.research.c34.checks import is_settled
from gauged.research.c34.records import RUNS, Arm, Attempt, Run, parse_lines

WRITINGS = "writing.jsonl"
Task = Literal["question", "digest"]
Line = TypeVar("Line", bound=Attempt)


class Writing(Attempt, kw_only=True):
    """A stored format."""

    task: Task
    path: str
    reply: str | None = None


class Log(Generic[Line]):
    def __init__(self, path: Path, kind: type[Line]) -> None:
        self._path = path
        self._whole = _without_torn_end(path.read_bytes() if path.exists() else b"")
        self.lines = [line for _, line in parse_lines(self._whole, kind, path)]

    def repair(self) -> None:
        """Create the file, or end it with a whole line."""
        with self._path.open("ab") as file:
            file.truncate(len(self._whole))
            file.write(b"\n" if self._whole[-1:] not in b"\n" else b"")

    def add(self, line: Line) -> None:
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(line) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.lines.append(line)


class Logs:
    def __init__(self, folder: Path) -> None:
        self.writings = Log(folder / WRITINGS, Writing)
        self.runs = Log(folder / RUNS, Run)

    def spent(self) -> float:
        """A lower bound: a session that was cut short reports no cost."""
        return sum(line.cost_usd or 0 for line in (*self.writings.lines, *self.runs.lines))

    def written(self, task: Task) -> dict[str, Writing]:
        done = (line for line in self.writings.lines if line.task == task and is_settled(line))
        return {line.path: line for line in done}

    def settled(self) -> set[tuple[str, Arm]]:
        return {(run.id, run.arm) for run in self.runs.lines if is_settled(run)}


def _without_torn_end(data: bytes) -> bytes:
    """A crash can cut the last line short. That session is then run again."""
    last = data.rpartition(b"\n")[2]
    try:
        msgspec.json.decode(last)
    except ValueError:
        return data[: len(data) - len(last)]
    return data
