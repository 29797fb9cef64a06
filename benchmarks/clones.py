"""A large history made of copies of real sessions, each with fresh ids and a date of its own.

python -m benchmarks.clones REAL_CONFIG_FOLDER CONFIG_FOLDER [GIGABYTES]

Texts and working folders stay as they are. The sessions end on random days of the last 90.
"""

import functools
import hashlib
import os
import random
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.corpus import DAYS

_UUID = re.compile(rb"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_API_ID = re.compile(rb'"(msg|req|toolu)_([A-Za-z0-9_]{8,})"')
_TIME = re.compile(rb'"timestamp": ?"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)')
_OLD_SUBAGENT = re.compile(r"^(projects/[^/]+/agent-[^/.]+)")


def with_fresh_ids(data: bytes, copy: int) -> bytes:
    """The same id gives the same new one within a copy, so forks and subagents stay joined."""

    def fresh(old: bytes) -> bytes:
        return hashlib.blake2b(old, digest_size=4, salt=b"%d" % copy).hexdigest().encode()

    data = _UUID.sub(lambda found: fresh(found[0]), data)
    return _API_ID.sub(lambda id_: b'"%s_%s%s"' % (id_[1], id_[2][:-8], fresh(id_[2])), data)


def ending_at(data: bytes, end: datetime, last: datetime) -> bytes:
    """Move every time by as much as takes `last` to `end`."""

    def moved(found: re.Match[bytes]) -> bytes:
        at = _moment(found[1]) + (end - last)
        return b'"timestamp":"%s' % at.strftime("%Y-%m-%dT%H:%M:%S").encode()

    return _TIME.sub(moved, data)


def last_time_in(data: bytes) -> datetime | None:
    return max(map(_moment, _TIME.findall(data)), default=None)


def _moment(text: bytes) -> datetime:
    return datetime.fromisoformat(text.decode()).replace(tzinfo=UTC)


@functools.cache
def _originals(real: Path) -> list[list[tuple[str, bytes]]]:
    """The files of each session: its transcript, and what lies in its folder."""
    sessions: dict[tuple[str, str], list[tuple[str, bytes]]] = {}
    for path in sorted((real / "projects").glob("*/**/*")):
        name, data = path.relative_to(real), path.read_bytes() if path.is_file() else None
        if data is not None:
            session = name.parts[2].partition(".")[0]
            if session.startswith("agent-") and (named := re.search(rb'"sessionId":"(.+?)"', data)):
                session = named[1].decode()
            sessions.setdefault((name.parts[1], session), []).append((str(name), data))
    return list(sessions.values())


def _write_copy(real: Path, root: Path, now: datetime, copy: int) -> None:
    rng = random.Random(copy)
    for files in _originals(real):
        end = (now - timedelta(days=rng.uniform(0.1, DAYS))).replace(microsecond=0)
        last = last_time_in(b"".join(data for _, data in files)) or end
        for name, data in files:
            fresh = with_fresh_ids(os.fsencode(_OLD_SUBAGENT.sub(rf"\1-{copy}", name)), copy)
            path = root / os.fsdecode(fresh)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(ending_at(with_fresh_ids(data, copy), end, last))
            os.utime(path, (end.timestamp(),) * 2)


def write_clones(real: Path, root: Path, gigabytes: float) -> None:
    size = sum(len(data) for files in _originals(real) for _, data in files)
    if not size:
        sys.exit(f"{real} has no transcripts under projects/.")
    write = functools.partial(_write_copy, real, root, datetime.now(UTC))
    with ProcessPoolExecutor() as pool:
        list(pool.map(write, range(max(1, round(gigabytes * 1e9 / size)))))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    source, target, gigabytes, *_ = *sys.argv[1:], "1"
    write_clones(Path(source).resolve(), Path(target).resolve(), float(gigabytes))
