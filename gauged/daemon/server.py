"""Running the daemon: one per data folder, on a socket that only its owner can reach."""

import contextlib
import gc
import os
import signal
import socket
import time
from collections.abc import Sequence
from pathlib import Path

from gauged.daemon import control
from gauged.home import Home


def serve(home: Home, roots: Sequence[Path], *, detached: bool) -> None:
    home.prepare()
    # Unlike a command, it lives long enough for cycles to add up.
    gc.set_threshold(2000)
    if detached:
        # Out of the session's process group, so that Ctrl-C and a closed terminal pass it by.
        with contextlib.suppress(PermissionError):
            os.setsid()
    with contextlib.ExitStack() as held:
        try:
            held.enter_context(control.sole_daemon(home))
        except control.AlreadyRunningError:
            # Asking whether a daemon runs takes the lock for an instant.
            time.sleep(0.1)
            held.enter_context(control.sole_daemon(home))
        control.sign(home)
        upgraded = _serve(home, roots, detached)
    if upgraded:
        command = control.command("daemon", *["--detached"] * detached)
        os.execv(command[0], command)


def _serve(home: Home, roots: Sequence[Path], detached: bool) -> bool:
    """Return whether it stopped because the program was upgraded."""
    # Imported only once the lock is won, so that a needless start is cheap.
    import structlog
    import uvicorn

    import gauged
    from gauged.daemon import logs
    from gauged.daemon.app import create_app
    from gauged.daemon.keeper import Keeper
    from gauged.ingest.stores import open_stores

    logs.configure(home, also_stderr=not detached)
    with open_stores(home) as stores:
        stores.ledger.remember_roots(root for root in roots if root.is_dir())

    def retire(*_: object) -> None:
        server.should_exit = True

    keeper = Keeper(home, retire)
    app = create_app(home, keeper.status, keeper.heard)
    config = uvicorn.Config(
        app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=3
    )
    server = uvicorn.Server(config)
    # uvicorn raises a signal again once it has stopped, which must not skip the clean-up.
    for stop_signal in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(stop_signal, retire)
    with socket.socket(socket.AF_UNIX) as listener:
        # Bound here, because uvicorn would open it to everyone.
        home.run.chmod(0o700)
        home.socket.unlink(missing_ok=True)
        with control.socket_address(home) as address:
            listener.bind(address)
        home.socket.chmod(0o600)
        bound = home.socket.stat().st_ino
        keeper.start()
        structlog.get_logger().info("started", version=gauged.__version__, pid=os.getpid())
        try:
            server.run([listener])
        finally:
            with contextlib.suppress(OSError):
                if home.socket.stat().st_ino == bound:
                    home.socket.unlink()
            keeper.stop()
            structlog.get_logger().info("stopped")
    return keeper.was_upgraded
