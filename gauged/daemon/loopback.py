"""A TCP port that only this machine can reach."""

import socket

from gauged.core.errors import GaugedError

HOST = "127.0.0.1"


def listen(port: int, host: str = HOST) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        return socket.create_server((host, port))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise GaugedError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another port."
        ) from error
