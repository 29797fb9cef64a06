"""The dashboard: a listener of its own, on loopback, that only shows."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse

from gauged.core.errors import GaugedError
from gauged.core.steps import Mode
from gauged.core.window import Window, last_days
from gauged.gauges import Gauge
from gauged.gauges.measures.ranking import GROUPINGS
from gauged.harnesses import registry
from gauged.index.queries.view import View
from gauged.index.scope import Filter, Scope
from gauged.index.store import Synced
from gauged.report import html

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
        app.exception_handler(RequestValidationError)(self._invalid)
        for route in ("/", "/{page}"):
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
        policy = f"{html.content_policy()}; frame-ancestors 'none'"
        response.headers.update({**_HEADERS, "Content-Security-Policy": policy})
        return response

    def _show(
        self,
        page: str = "overview",
        days: Literal["", "7", "30", "90", "all"] = "",
        project: str = "",
        mode: Literal["", "interactive", "headless", "unknown"] = "",
        machine: str = "",
        harness: str = "",
        item: str = "",
        q: str = "",
        how: Literal["words", "exact", "regex"] = "words",
        limit: Annotated[int, Query(ge=1, le=1 << 30)] = 25,
        by: str = "source",
        session: str = "",
        place: Annotated[int, Query(ge=0, lt=1 << 62)] = 0,
    ) -> Response:
        gauge = self._gauges.get(page)
        needs = {"overview": True, "why": item, "session": session, "line": session and place}
        needs |= {"search": True, "conversation": session}
        if not (needs.get(page) or (gauge and gauge.measure)) or by not in GROUPINGS:
            return _problem(404, "There is no such page.", self._overview())
        now = datetime.now(UTC)

        def question(synced: Synced) -> str:
            period = days or _first_period(synced, now)
            is_lifelong = (
                period == "all" or page == "search" or (gauge and gauge.covers_all_history)
            )
            window = Window() if is_lifelong else last_days(int(period), now)
            where = machine or None, registry.named(harness).name if harness else None
            wanted = Filter(window, project or None, None, Mode(mode) if mode else None, *where)
            if page in ("session", "line", "conversation"):
                wanted = Filter(session=session)
            chosen = {"token": self._token, "days": period, "project": project, "mode": mode}
            query = {
                name: value
                for name, value in (chosen | {"machine": machine, "harness": harness}).items()
                if value
            }
            view = View(synced, wanted, now, demo=self._demo, options={"by": by})
            site = html.Site(view, self._gauges, query=query)
            pages: dict[str, Callable[[], str]] = {
                "session": site.session,
                "line": lambda: site.line(place),
                "conversation": lambda: site.conversation(place),
                "search": lambda: site.search(q, how, limit),
                "why": lambda: site.why(item),
            }
            return pages[page]() if page in pages else site.page(page)

        try:
            return HTMLResponse(self._ask(question))
        except GaugedError as error:
            return _problem(400, str(error), self._overview())

    def _invalid(self, _: Request, error: RequestValidationError) -> Response:
        causes = (f"{found['loc'][-1]}: {found['msg']}." for found in error.errors())
        return _problem(400, "\n".join(causes), self._overview())

    def _overview(self) -> str:
        return f"/?{urlencode({'token': self._token})}"


def _first_period(synced: Synced, now: datetime) -> str:
    """The week, unless it would show nothing."""
    week = Scope.of(synced.db, Filter(last_days(7, now)))
    return "7" if week.sessions else "all"


def _problem(status: int, message: str, back: str = "") -> Response:
    return HTMLResponse(html.render("problem", message=message, back=back), status)
