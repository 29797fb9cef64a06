"""Sockets that only this machine can reach: a TCP port, and a Unix socket for its owner."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gauged.core.errors import GaugedError

LOOPBACK = "127.0.0.1"
# macOS allows 104 bytes in a socket's address.
_MAX_ADDRESS_BYTES = 100


@contextlib.contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A path to a Unix socket that is short enough to bind or connect to."""
    if len(os.fsencode(path)) <= _MAX_ADDRESS_BYTES:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.symlink(path.parent, f"{folder}/run")
        yield f"{folder}/run/{path.name}"


@contextlib.contextmanager
def bound_privately(path: Path) -> Iterator[socket.socket]:
    """An owner-only Unix socket. Its file is removed afterwards, unless it was replaced."""
    with socket.socket(socket.AF_UNIX) as listener:
        path.parent.chmod(0o700)
        path.unlink(missing_ok=True)
        with short_address(path) as address:
            listener.bind(address)
        path.chmod(0o600)
        inode = path.stat().st_ino
        try:
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if path.stat().st_ino == inode:
                    path.unlink()


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        return socket.create_server((host, port))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise GaugedError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another port."
        ) from error
