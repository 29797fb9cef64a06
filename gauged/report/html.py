"""The report as pages: one self-contained file, or the dashboard's, a page at a time."""

import base64
import functools
import hashlib
from collections.abc import Mapping
from datetime import datetime
from importlib import resources
from typing import Any
from urllib.parse import urlencode

import jinja2

from gauged.advice import wording as advice
from gauged.core import output, words
from gauged.core.output import Table
from gauged.core.steps import Mode
from gauged.core.text import printable
from gauged.core.window import Window, moment_of, ms_of
from gauged.gauges import boot_cost
from gauged.gauges.lives import lives
from gauged.gauges.memory import MemoryLedger
from gauged.gauges.trend import trend
from gauged.gauges.use import Use
from gauged.gauges.why import wording
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.index.queries.view import View
from gauged.index.scope import Filter, Scope
from gauged.index.store import Synced
from gauged.report import axes, model, outline, treemap
from gauged.report.redact import Document, Redactor
from gauged.report.selection import selection_of
from gauged.report.tables import LIFELONG, Asked, table_named

PAGES = (
    "overview",
    "boot",
    "skills",
    "tools",
    "memory",
    "tiers",
    "pointers",
    "reuse",
    "reads",
    "pushes",
    "compaction",
    "sessions",
)
_MOST_ROWS = 2000
_MOST_MARKERS = 12
_FLAG_PERCENT = 5
_WHY_LINES = 10


class Site:
    """What the templates can ask. Each question makes its own scope, which replaces the last."""

    def __init__(
        self,
        synced: Synced,
        wanted: Filter,
        now: datetime,
        *,
        demo: bool = False,
        redact: bool = False,
        query: Mapping[str, str] | None = None,
    ) -> None:
        """`query` goes on every link. Without one there is no server, and so no links."""
        self.demo, self.query, self.now_ms = demo, query, ms_of(now)
        self._synced, self._now = synced, now
        self._redactor = Redactor() if redact else None
        scope = Scope.of(synced.db, wanted)
        self._wanted = scope.filter
        self.selection = self._shared(selection_of(scope, now))

    def whole(self) -> str:
        return render("whole", site=self)

    def page(self, name: str) -> str:
        return render("page", site=self, name=name)

    def why(self, typed: str) -> str:
        view = self._view(self._wanted._replace(window=Window()))
        answer = wording.ask(view, typed, self.now_ms, _WHY_LINES)
        return render("why", site=self, name="why", answer=answer)

    def link(self, page: str, **more: str) -> str:
        return f"/{page}?{urlencode({**(self.query or {}), **more})}"

    def projects(self) -> list[str]:
        query = "SELECT DISTINCT project FROM sessions WHERE project NOT NULL ORDER BY 1"
        return [project for (project,) in self._synced.db.execute(query)]

    @functools.cached_property
    def report(self) -> model.Report:
        return self._shared(model.build(self._synced, self._wanted, self._now, demo=self.demo))

    def table(self, name: str) -> tuple[Table, int]:
        """With how many rows are left out."""
        wanted = self._wanted._replace(window=Window()) if name in LIFELONG else self._wanted
        table = table_named(name, Asked(self._view(wanted), self.now_ms))
        is_by_time = name in ("reads", "reuse", "compaction", "sessions")
        rows = list(table.shown or table.rows)[:: -1 if is_by_time else 1]
        table = table._replace(rows=rows[:_MOST_ROWS], shown=None, extra=None)
        return self._redactor.table(table) if self._redactor else table, len(rows[_MOST_ROWS:])

    def trend(self) -> dict[str, Any]:
        found = self._shared(trend(self._view(self._wanted), self._wanted, self.now_ms))
        if not found.days:
            return {}
        by_size = sorted(
            found.markers, key=lambda m: (m.source == "noticed", -abs(m.predicted_tokens))
        )
        markers = sorted(by_size[:_MOST_MARKERS], key=lambda marker: marker.at)
        times = [ms_of(axes.noon_of(day.day)) for day in found.days]
        times += [ms_of(marker.at) for marker in markers]
        sizes = [day.typical_tokens for day in found.days]
        x = axes.days(min(times), max(times))
        series = {mode: [day for day in found.days if day.mode == mode] for mode in Mode}
        return {
            "x": x,
            "y": axes.amounts(min(sizes), max(sizes)),
            "series": {mode: days for mode, days in series.items() if days},
            "markers": markers,
            "flags": axes.apart([x.at(ms_of(marker.at)) for marker in markers], _FLAG_PERCENT),
            "left_out": len(found.markers) - len(markers),
        }

    def treemap(self) -> dict[str, Any]:
        view = self._view(self._wanted)
        use = Use(view)
        costs = boot_cost.boot_costs(view, use, self.now_ms)
        if not costs:
            return {"cost": None, "regions": []}
        tiles = self._shared(boot_cost.tiles(view, use, costs[0], self.now_ms))
        wide, narrow = (treemap.regions(tiles, shape) for shape in (treemap.WIDE, treemap.NARROW))
        return {"cost": costs[0], "regions": wide, "narrow": narrow}

    def lives(self) -> dict[str, Any]:
        view = self._view(self._wanted._replace(window=Window()))
        ledger = MemoryLedger(view, MemoryTexts(view), self.now_ms)
        found = self._shared(lives(ledger)[:_MOST_ROWS])
        first_ms = min((m.at_ms for life in found for m in life.moments), default=self.now_ms)
        return {"lives": found, "x": axes.days(min(first_ms, self.now_ms), self.now_ms)}

    def _view(self, wanted: Filter) -> View:
        return View(self._synced, wanted)

    def _shared(self, document: Document) -> Document:
        return self._redactor(document) if self._redactor else document


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.html").render(values)


@functools.cache
def content_policy() -> str:
    """Nothing can be fetched from anywhere, and only the page's own script can run."""
    digest = base64.b64encode(hashlib.sha256(_asset("page.js").encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; form-action 'self'; base-uri 'none'"
    )


def _spelled_out(value: object) -> object:
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return printable(str(value)) if is_text else value


def _asset(name: str) -> str:
    return (resources.files("gauged.report") / "templates" / name).read_text("utf-8")


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_spelled_out,
    )
    environment.globals.update(
        advice=advice,
        axes=axes,
        outline=outline,
        why=wording,
        words=words,
        asset=_asset,
        content_policy=content_policy,
        moment_of=moment_of,
        ms_of=ms_of,
        pages=PAGES,
    )
    environment.tests["alert"] = lambda block: isinstance(block, output.Alert)
    return environment
