"""Finding, starting and stopping the daemon from outside. Light to import."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from gauged.core.errors import GaugedError
from gauged.system import locks, processes, sockets
from gauged.system.home import Home

# The daemon outlives the session that started it, and must not keep that session's keys.
KEPT_ENVIRONMENT = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")


@contextlib.contextmanager
def sole_daemon(home: Home) -> Iterator[None]:
    """Hold the lock that only one daemon per data folder can have, and sign it."""
    lock = home.lock("daemon")

    def refuse() -> None:
        raise GaugedError(f"A daemon already runs for {home.path}.")

    with contextlib.ExitStack() as held:
        try:
            held.enter_context(locks.locked(lock, refuse))
        except GaugedError:
            # Asking whether a daemon runs takes the lock for an instant.
            time.sleep(0.1)
            held.enter_context(locks.locked(lock, refuse))
        lock.write_text(f"{os.getpid()} {processes.id_namespace()}")
        yield


def is_running(home: Home) -> bool:
    return locks.is_locked(home.lock("daemon"))


def health(home: Home) -> dict[str, Any] | None:
    return get(home, "/health")


def get(home: Home, route: str) -> dict[str, Any] | None:
    """The daemon's answer, or None if no daemon answers."""
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(3)
    try:
        with sockets.short_address(home.socket) as address:
            connection.sock.connect(address)
        connection.request("GET", route)
        return dict(json.load(connection.getresponse()))
    except (OSError, http.client.HTTPException, ValueError):
        return None
    finally:
        connection.close()


def command(*arguments: str) -> list[str]:
    """A command line for this gauged. `-P` keeps a project's own modules from being imported."""
    return [sys.executable, "-P", "-m", "gauged", *arguments]


def start(home: Home) -> dict[str, Any]:
    """Start a detached daemon unless one runs, and return its health."""
    child = None
    if not is_running(home):
        kept = {name: os.environ[name] for name in KEPT_ENVIRONMENT if name in os.environ}
        child = subprocess.Popen(
            command("daemon", "--detached"),
            env={**kept, "GAUGED_HOME": str(home.path)},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
    processes.wait_until(lambda: health(home) is not None or bool(child and child.poll()), 30)
    if answer := health(home):
        return answer
    raise GaugedError("The daemon did not start. To see why, run: gauged daemon")


def stop(home: Home) -> bool:
    """Stop this data folder's daemon, and return whether there was one."""
    if not is_running(home):
        return False
    pid = local_pid(home)
    if pid is None:
        raise GaugedError(
            f"The daemon for {home.path} runs in a container or on another host. Stop it there."
        )
    if not processes.stop(pid, lambda: not is_running(home)):
        raise GaugedError(f"The daemon, process {pid}, does not stop.")
    return True


def local_pid(home: Home) -> int | None:
    """The running daemon's process id. None if there is no daemon, or it runs in a container."""
    if not is_running(home):
        return None
    # The lock proves that a daemon lives, and the daemon signs the lock file as it takes it.
    processes.wait_until(lambda: bool(home.lock("daemon").read_bytes()), 2)
    pid, _, place = home.lock("daemon").read_text().partition(" ")
    return int(pid) if place == processes.id_namespace() else None
