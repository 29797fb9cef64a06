"""Which projects this machine shares, and under which random ids: `team.json`."""

import contextlib
import uuid
from collections.abc import Iterator

import msgspec
from msgspec import Struct, field

from gauged.core.errors import GaugedError
from gauged.system import disk, locks
from gauged.system.home import Home


class Clone(Struct):
    marks: list[str]
    """Hashes that identify its repository across machines."""
    name: str | None
    listed: list[tuple[str, str]]
    """The kind and name of what the user shares beside what is checked in."""
    id: uuid.UUID = field(default_factory=uuid.uuid4)
    is_shared: bool = True
    """False from the moment of a withdrawal until the database has confirmed it."""
    was_pushed: bool = False


class Membership(Struct):
    machine: uuid.UUID = field(default_factory=uuid.uuid4)
    projects: dict[str, Clone] = field(default_factory=dict)


def load(home: Home) -> Membership:
    try:
        return msgspec.json.decode(home.team.read_bytes(), type=Membership)
    except FileNotFoundError:
        return Membership()
    except msgspec.DecodeError as error:
        raise GaugedError(
            f"{home.team} is damaged ({error}). Restore it: without its ids, what this machine "
            "pushed cannot be withdrawn and would be counted twice."
        ) from None


@contextlib.contextmanager
def editing(home: Home) -> Iterator[Membership]:
    home.prepare()
    with locks.locked(home.lock("team")):
        membership = load(home)
        yield membership
        disk.write_atomically(home.team, msgspec.json.format(msgspec.json.encode(membership)))
