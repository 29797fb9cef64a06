"""Searching the archive, and carrying it to another machine."""

import json
import random
import re
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import GAUGED, Bench, Result

_QUERIES = 21
_TARGET_S = 0.3


def queries_of(bench: Bench) -> list[str]:
    """One, two or three words in a row from sessions' titles, so that each finds something."""
    rows = json.loads(bench.gauged("show", "sessions", "--all", "--format", "json").output)["rows"]
    titles = sorted({tuple(re.findall(r"[^\W_]+", row["title"] or "")) for row in rows})
    rng, long_enough = random.Random(0), [words for words in titles if len(words) > 4]
    return [" ".join(rng.choice(long_enough)[1 : 2 + number % 3]) for number in range(_QUERIES)]


def word_queries(bench: Bench, queries: list[str]) -> Result:
    """Each is a whole command, at the median of three."""
    times = [
        statistics.median(bench.gauged("search", query).seconds for _ in range(3))
        for query in queries
    ]
    typical = statistics.median(times)
    return Result(f"{typical:.2f} s, the slowest {max(times):.2f}", typical <= _TARGET_S)


def carrying(bench: Bench, folder: Path) -> Iterator[tuple[str, Result]]:
    shutil.rmtree(folder, ignore_errors=True)
    other, backup = Bench(folder), str(folder / "backup")
    for work, who, command in (
        ("A first backup; one with nothing new", bench, "backup"),
        ("A first import, with its indexing; one with nothing new", other, "import"),
    ):
        first, again = (who.gauged("archive", command, backup).seconds for _ in range(2))
        yield work, Result(f"{first:.0f} s; {again:.0f} s")
    scrub = 'echo "a string that no session holds" | "$@" archive scrub --yes'
    seconds = other.run("/bin/sh", "-c", scrub, "sh", *GAUGED).seconds
    yield "A scrub, with the new index", Result(f"{seconds:.0f} s")
    shutil.rmtree(folder)
