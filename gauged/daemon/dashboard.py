"""The dashboard: a listener of its own, on loopback, that only shows."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from gauged.core.errors import GaugedError
from gauged.gauges import Gauge
from gauged.index.store import Synced
from gauged.report.pages import served
from gauged.report.pages.address import Address
from gauged.report.pages.links import Links
from gauged.report.pages.rendering import content_policy, render

Ask = Callable[[Callable[[Synced], str]], str]

_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Dashboard:
    """The token travels in every link. A cookie would go to every other port of this host too."""

    def __init__(
        self, listener: socket.socket, ask: Ask, gauges: Mapping[str, Gauge], *, demo: bool
    ) -> None:
        self._gauges = gauges
        self._listener, self._ask, self._demo = listener, ask, demo
        port = listener.getsockname()[1]
        self._hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        self._token = secrets.token_urlsafe(24)
        self._tickets: set[str] = set()
        self.url = f"http://{self._hosts[0]}/?token={self._token}"

    def url_for_one_use(self) -> str:
        """For a browser's command line, which other users of the machine can read."""
        self._tickets.add(ticket := secrets.token_urlsafe(24))
        return f"http://{self._hosts[0]}/?token={ticket}"

    def serve(self) -> None:
        app = FastAPI(openapi_url=None)
        app.middleware("http")(self._guard)
        for route in ("/", "/{name}"):
            app.get(route)(self._show)
        config = uvicorn.Config(app, log_level="error", access_log=False, server_header=False)
        uvicorn.Server(config).run([self._listener])

    async def _guard(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        given = request.query_params.get("token", "")
        response: Response
        if request.headers.get("host") not in self._hosts:
            response = _problem(403, "The Host header is not this dashboard's.")
        elif given in self._tickets:
            self._tickets.remove(given)
            query = urlencode({**request.query_params, "token": self._token})
            response = RedirectResponse(f"/?{query}", 303)
        elif not secrets.compare_digest(given.encode(), self._token.encode()):
            response = _problem(
                403, "Open the address that `gauged dashboard` printed, token and all."
            )
        else:
            response = await answer(request)
        policy = f"{content_policy()}; frame-ancestors 'none'"
        response.headers.update({**_HEADERS, "Content-Security-Policy": policy})
        return response

    def _show(self, request: Request, name: str = "overview") -> Response:
        links = Links(self._gauges, Address(token=self._token))
        now = datetime.now(UTC)
        try:
            address = Address.parse(name, request.query_params)
            if not served.exists(address, self._gauges):
                return _problem(404, "There is no such page.", links)
            page = self._ask(
                lambda synced: served.page(synced, self._gauges, address, now, demo=self._demo)
            )
        except GaugedError as error:
            return _problem(400, str(error), links)
        file = f'attachment; filename="gauged-{now.astimezone():%Y-%m-%d}.html"'
        is_saved = name == served.SAVED_REPORT
        return HTMLResponse(page, headers={"Content-Disposition": file} if is_saved else None)


def _problem(status: int, message: str, links: Links | None = None) -> Response:
    """A link holds the token, so one who has not given it gets none."""
    return HTMLResponse(render("problem", message=message, links=links), status)
