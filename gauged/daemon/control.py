"""Finding, starting and stopping the daemon from outside. Light to import."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

from gauged.core.errors import GaugedError
from gauged.system import locks
from gauged.system.home import Home

# macOS allows 104 bytes in a socket's address.
_MAX_SOCKET_BYTES = 100
# The daemon outlives the session that started it, and must not keep that session's keys.
KEPT_ENVIRONMENT = ("HOME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")


class AlreadyRunningError(GaugedError):
    pass


@contextlib.contextmanager
def sole_daemon(home: Home) -> Iterator[None]:
    """Hold the lock that only one daemon per data folder can have."""

    def busy() -> None:
        raise AlreadyRunningError(f"A daemon already runs for {home.path}.")

    with locks.locked(home.lock("daemon"), busy):
        yield


def is_running(home: Home) -> bool:
    return locks.is_locked(home.lock("daemon"))


@contextlib.contextmanager
def socket_address(home: Home) -> Iterator[str]:
    """A path to the socket that is short enough to bind or connect to."""
    if len(os.fsencode(home.socket)) <= _MAX_SOCKET_BYTES:
        yield str(home.socket)
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.symlink(home.run, f"{folder}/run")
        yield f"{folder}/run/{home.socket.name}"


def health(home: Home) -> dict[str, Any] | None:
    """What the daemon says of itself, or None if none answers."""
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.settimeout(3)
    try:
        with socket_address(home) as address:
            connection.sock.connect(address)
        connection.request("GET", "/health")
        return dict(json.load(connection.getresponse()))
    except (OSError, http.client.HTTPException, ValueError):
        return None
    finally:
        connection.close()


def command(*arguments: str) -> list[str]:
    """This very gauged. `-P` keeps a project's own `gauged` or `json.py` from being imported."""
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
    _wait(lambda: health(home) is not None or bool(child and child.poll()), 30)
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
    for request, patience_s in ((signal.SIGTERM, 10), (signal.SIGKILL, 5)):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, request)
        if _wait(lambda: not is_running(home), patience_s):
            return True
    raise GaugedError(f"The daemon, process {pid}, does not stop.")


def local_pid(home: Home) -> int | None:
    """That of the running daemon, unless there is none or it runs in a container."""
    if not is_running(home):
        return None
    # The lock proves that a daemon lives, and the daemon signs the lock file as it takes it.
    _wait(lambda: bool(home.lock("daemon").read_bytes()), 2)
    pid, _, place = home.lock("daemon").read_text().partition(" ")
    return int(pid) if place == _process_space() else None


def sign(home: Home) -> None:
    home.lock("daemon").write_text(f"{os.getpid()} {_process_space()}")


def _process_space() -> str:
    """Where a process id means something. A Mac's host name changes with its network."""
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return sys.platform


def _wait(done: Callable[[], bool], patience_s: float) -> bool:
    deadline = time.monotonic() + patience_s
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.03)
    return True
