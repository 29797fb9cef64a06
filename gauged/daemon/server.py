"""Running the daemon: one per data folder, on a socket that only its owner can reach."""

import contextlib
import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gauged.core.errors import GaugedError
from gauged.daemon import control
from gauged.system import processes, sockets
from gauged.system.home import Home


class Options(NamedTuple):
    detached: bool
    metrics_port: int | None
    """Overrides the one in config.toml."""
    metrics_host: str


def serve(home: Home, roots: Sequence[Path], options: Options) -> None:
    home.prepare()
    # Unlike a command, it lives long enough for cycles to add up.
    gc.set_threshold(2000)
    if options.detached:
        processes.detach()
    with control.sole_daemon(home):
        upgraded = _serve(home, roots, options)
    if upgraded:
        processes.replace_with(control.command(*sys.argv[1:]))


def _serve(home: Home, roots: Sequence[Path], options: Options) -> bool:
    """Return whether it stopped because the program was upgraded."""
    # Imported only once the lock is won, so that a needless start is cheap.
    import structlog
    import uvicorn

    import gauged
    from gauged.daemon import logs
    from gauged.daemon.app import create_app
    from gauged.daemon.archiver import Archiver
    from gauged.daemon.follower import Follower
    from gauged.evidence.stores import open_stores

    logs.configure(home, also_stderr=not options.detached)
    log = structlog.get_logger()
    with open_stores(home) as stores:
        stores.ledger.remember_roots(root for root in roots if root.is_dir())
    metrics_error = _serve_metrics(
        home, options.metrics_port or stores.settings.metrics.port, options
    )

    def shut_down(*_: object) -> None:
        server.should_exit = True

    follower = Follower(home, is_detached=options.detached)
    archiver = Archiver(home, follower, shut_down)
    app = create_app(
        home,
        lambda: archiver.status() | {"metrics_error": metrics_error},
        archiver.watched,
        archiver.on_events,
    )
    config = uvicorn.Config(
        app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=3
    )
    server = uvicorn.Server(config)
    # uvicorn raises a signal again once it has stopped, which must not skip the clean-up.
    for stop_signal in processes.stop_signals():
        signal.signal(stop_signal, shut_down)
    # Bound here, because uvicorn would open it to everyone.
    with contextlib.ExitStack() as cleanup, sockets.bound_privately(home.socket) as listener:
        follower.start()
        archiver.start()
        log.info("started", version=gauged.__version__, pid=os.getpid())
        cleanup.callback(log.info, "stopped")
        cleanup.callback(archiver.stop)
        cleanup.callback(follower.stop)
        server.run([listener])
    return archiver.was_upgraded


def _serve_metrics(home: Home, port: int | None, options: Options) -> str | None:
    """Return what went wrong. A taken port must not keep a hook's daemon from recording."""
    home.metrics.unlink(missing_ok=True)
    if port is None:
        return None
    from gauged.daemon.metrics import Metrics

    try:
        Metrics(home).serve(sockets.listen(port, options.metrics_host))
    except GaugedError as error:
        if options.detached:
            return str(error)
        raise
    # While this file exists, each sync fills it.
    home.metrics.touch(0o600)
    return None
