"""The daemon's HTTP interface: event intake, health and version."""

import asyncio
import contextlib
import json
import os
import sqlite3
from collections.abc import Callable
from typing import Any

import structlog
from fastapi import FastAPI, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

import gauged
from gauged.capture import events
from gauged.core import clock, config_file
from gauged.core.errors import GaugedError
from gauged.evidence import spool
from gauged.evidence.ledger import Event, Ledger
from gauged.harnesses.payloads import PayloadError
from gauged.system.home import FORMAT, Home


def create_app(
    home: Home,
    status: Callable[[], dict[str, Any]],
    watched: Callable[[], dict[str, Any]],
    recorded: Callable[[list[Event]], None],
) -> FastAPI:
    app = FastAPI(title="gauged", version=gauged.__version__, docs_url=None, redoc_url=None)
    version = {"schema_version": 1, "version": gauged.__version__, "format": FORMAT}
    posts = {"accepted": 0, "refused": 0}

    def refuse(code: int, cause: str) -> HTTPException:
        posts["refused"] += 1
        structlog.get_logger().warning("post_refused", status=code, cause=cause)
        return HTTPException(code, cause)

    @app.get("/version")
    async def get_version() -> dict[str, Any]:
        return version

    @app.get("/health")
    async def get_health() -> dict[str, Any]:
        return {**version, "pid": os.getpid(), "posts": posts, **status()}

    @app.get("/watched", include_in_schema=False)
    async def get_watched() -> Response:
        # A path need not be UTF-8, and only ASCII escapes can carry such a one.
        return Response(json.dumps(watched()), media_type="application/json")

    @app.post("/events")
    async def post_event(request: Request) -> dict[str, Any]:
        """Take one hook payload, bare or as the hook spools it."""
        try:
            body = await _body(request)
            if body is None:
                raise refuse(413, spool.OVER_THE_LIMIT)
            new = await asyncio.to_thread(_record, home, body)
        except ClientDisconnect:
            raise refuse(400, "the post ended early") from None
        except PayloadError as error:
            raise refuse(400, str(error)) from None
        except (GaugedError, sqlite3.Error, OSError) as error:
            raise refuse(503, f"the ledger cannot be written: {error}") from None
        posts["accepted"] += 1
        recorded(new)
        return {"schema_version": 1, "new": bool(new)}

    return app


async def _body(request: Request) -> bytes | None:
    """The request's body. None as soon as it is known to be over the limit."""
    if int(request.headers.get("content-length", 0)) > spool.MAX_EVENT_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > spool.MAX_EVENT_BYTES:
            return None
    return bytes(body)


def _record(home: Home, body: bytes) -> list[Event]:
    envelope = spool.unwrap(body)
    at_ms = spool.time_of(home, envelope) or clock.now_ms()
    event = events.parse(envelope, at_ms)
    with contextlib.closing(Ledger.open(home)) as ledger:
        return events.record(ledger, config_file.load(home.config).settings, [event])
