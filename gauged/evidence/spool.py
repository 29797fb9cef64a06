"""The spool: one file per hook event, waiting for the ledger. A post carries the same bytes.

gauged1 NAME ENTRYPOINT ATTENDED
{...the hook's payload...}
end
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gauged.system import disk
from gauged.system.home import Home

MAX_EVENT_BYTES = 64 << 20
OVER_THE_LIMIT = f"the event is over the limit of {MAX_EVENT_BYTES >> 20} MiB"
SUFFIX = ".event"
FULL = "full"
"""While this file is in the spool, the hook only posts, and counts what it could not."""
_HEADER = b"gauged1 "
_TRAILER = b"\nend\n"


class Envelope(NamedTuple):
    name: str | None
    """None for a bare payload."""
    entrypoint: str | None
    attended: str | None
    payload: bytes
    complete: bool


def unwrap(data: bytes) -> Envelope:
    if not data.startswith(_HEADER):
        return Envelope(None, None, None, data, complete=False)
    header, _, rest = data.partition(b"\n")
    fields = header[len(_HEADER) : 512].decode("ascii", "replace").split(" ")
    name, entrypoint, attended = (field or None for field in [*fields, "", ""][:3])
    payload = rest.removesuffix(_TRAILER)
    return Envelope(name, entrypoint, attended, payload, rest.endswith(_TRAILER))


def time_of(home: Home, envelope: Envelope) -> int | None:
    """When a posted event happened, if its spooled copy is still there to say."""
    if envelope.name and "/" not in envelope.name:
        return disk.changed_at_ms(f"{home.spool}/{envelope.name}{SUFFIX}")
    return None


def waiting(home: Home) -> list[tuple[Path, os.stat_result]]:
    """The spooled events, oldest first. A file's time is its event's time."""
    found = []
    for name in os.listdir(home.spool):
        with contextlib.suppress(FileNotFoundError):
            if name.endswith(SUFFIX):
                found.append((home.spool / name, os.stat(home.spool / name)))
    return sorted(found, key=lambda entry: entry[1].st_mtime_ns)


def heads(home: Home) -> Iterator[tuple[int, bytes]]:
    """Each spooled event's time and first bytes, which are enough to name its session."""
    for path, status in waiting(home):
        with contextlib.suppress(OSError), path.open("rb") as spooled:
            yield status.st_mtime_ns // 10**6, spooled.read(1 << 14)


def refuse(home: Home, path: Path, reason: str) -> None:
    """Set aside, with the reason, a file that is no event. Nothing is deleted."""
    home.refused.mkdir(mode=0o700, exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        target = home.refused / f"{path.stem}-{path.stat().st_mtime_ns}{SUFFIX}"
        target.with_suffix(".why").write_text(reason, encoding="utf-8")
        os.replace(path, target)


def refusals(home: Home) -> list[str]:
    """The reason for each event that was set aside."""
    return [why.read_text(encoding="utf-8") for why in sorted(home.refused.glob("*.why"))]
