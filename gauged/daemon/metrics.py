"""Prometheus metrics. The gauges are as of the last `gauged sync`; the rest is of this moment."""

import contextlib
import ipaddress
import json
import socket
import sqlite3
import threading
import time
from collections.abc import Iterator
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import Metric
from starlette.middleware.trustedhost import TrustedHostMiddleware

from gauged.capture.survey import backlog
from gauged.core.errors import GaugedError
from gauged.evidence import spool
from gauged.evidence.stores import open_stores
from gauged.system.home import Home

_OF_THIS_MOMENT = {
    "spool_events": "Hook events waiting in the spool.",
    "spool_lag_seconds": "The age of the oldest of them.",
    "archive_readable": "1 if the ledger, the archive and the config can be read.",
    "archive_files": "Files in the archive.",
    "archive_only_here_files": "Archived files whose source is gone or was rewritten.",
    "archive_stored_bytes": "The archive's size on disk.",
    "archive_waiting_files": "Source files with bytes that are not yet archived.",
    "archive_lag_seconds": "The longest that one of them has waited since it last changed.",
}


class Metrics:
    def __init__(self, home: Home) -> None:
        self._home = home

    def serve(self, listener: socket.socket) -> None:
        """On a thread that ends with the daemon."""
        app = FastAPI(openapi_url=None)
        app.get("/metrics")(self._answer)
        if ipaddress.ip_address(address := listener.getsockname()[0]).is_loopback:
            app.add_middleware(TrustedHostMiddleware, allowed_hosts=[address, "localhost"])
        config = uvicorn.Config(app, log_config=None, log_level="warning", access_log=False)
        threading.Thread(target=uvicorn.Server(config).run, args=([listener],), daemon=True).start()

    def collect(self) -> Iterator[Metric]:
        readings = []
        with contextlib.suppress(OSError, ValueError):
            readings += json.loads(self._home.metrics.read_bytes())
        present: dict[str, Any] = {name: [({}, value)] for name, value in self._present()}
        readings += [(name, said, present.get(name, [])) for name, said in _OF_THIS_MOMENT.items()]
        for name, meaning, samples in readings:
            family = Metric(f"gauged_{name}", meaning, "gauge")
            for labels, value in samples:
                family.add_sample(family.name, labels, value)
            yield family

    def _answer(self) -> Response:
        return Response(generate_latest(self), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _present(self) -> Iterator[tuple[str, float]]:
        waiting = spool.waiting(self._home)
        yield "spool_events", len(waiting)
        yield "spool_lag_seconds", max(0, time.time() - waiting[0][1].st_mtime) if waiting else 0
        try:
            with open_stores(self._home) as stores:
                totals, (ages, _) = stores.trees.totals(), backlog(stores)
        except (GaugedError, OSError, sqlite3.Error):
            yield "archive_readable", 0
            return
        yield "archive_readable", 1
        yield "archive_files", totals.files
        yield "archive_only_here_files", totals.only_here
        yield "archive_stored_bytes", totals.stored_bytes
        yield "archive_waiting_files", len(ages)
        yield "archive_lag_seconds", max(ages, default=0)
