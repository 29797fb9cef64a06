"""The report as pages: one self-contained file, or the dashboard's, a page at a time."""

import base64
import copy
import functools
import hashlib
from collections.abc import Mapping
from importlib import resources
from typing import Any
from urllib.parse import urlencode

import jinja2

from gauged.advice import wording as advice
from gauged.core import output, words
from gauged.core.errors import GaugedError
from gauged.core.output import Table
from gauged.core.steps import Mode
from gauged.core.text import printable
from gauged.core.window import Window, moment_of, ms_of
from gauged.evidence import machine_records
from gauged.gauges import Gauge, Report
from gauged.gauges.measures import boot_size, session_wording
from gauged.gauges.measures.ranking import GROUPINGS, ProfileRow, ranking, stacks_by
from gauged.gauges.measures.selection import selection_of
from gauged.gauges.measures.session_profile import session_profile
from gauged.gauges.measures.stacks import SOURCE_NAMES
from gauged.gauges.why import inquiry, wording
from gauged.harnesses.protocol import Harness
from gauged.index.queries.conversation import conversation
from gauged.index.queries.view import View, each_that_can
from gauged.index.scope import all_projects
from gauged.report import conversation as talk
from gauged.report import search_results, weekly
from gauged.report.charts import axes, flame, treemap
from gauged.report.charts.area import area
from gauged.report.charts.series import lives, trend
from gauged.report.drilldown import conversation_page, line_page
from gauged.report.redact import Redact, unchanged

_MOST_ROWS = 2000
_MOST_MARKERS = 12
_FLAG_PERCENT = 5
_WHY_LINES = 10
_SESSION_BLOCKS = 50
_COSTLIEST_SESSIONS = 8


class Site:
    """What the templates can ask."""

    def __init__(
        self,
        view: View,
        gauges: Mapping[str, Gauge],
        redact: Redact = unchanged,
        query: Mapping[str, str] | None = None,
    ) -> None:
        """`query` goes on every link. Without one there is no server, and so no links."""
        self.demo, self.query, self.now_ms = view.demo, query, view.now_ms
        self._view, self._gauges, self._redact = view, gauges, redact
        self._wanted = view.scope.filter
        self.tables = {name: gauge for name, gauge in gauges.items() if gauge.measure}
        self.whose = ""
        """What leads its headings, on a page that shows several harnesses."""
        self.by = view.options.get("by") or "source"
        self.selection = redact(selection_of(view), "")

    def whole(self) -> str:
        return render("whole", site=self)

    def page(self, name: str) -> str:
        return render("page", site=self, name=name)

    def why(self, typed: str) -> str:
        found = each_that_can(
            lambda view: inquiry.ask(view, typed, _WHY_LINES), self._all_history().by_harness
        )
        others = [view.harness for view, _ in found[1:]]
        whose = {"harness": found[0][0].harness, "others": others, "item": typed}
        return render("why", site=self, name="why", answer=found[0][1], **whose)

    def session(self) -> str:
        found = session_profile(self._view, _SESSION_BLOCKS)
        row = next(iter(self.tables["sessions"].table(self._view).rows), None)
        return render("session", site=self, name="session", row=row, found=found, chart=area(found))

    def line(self, place: int) -> str:
        found = line_page(self._view, place)
        self._view.options = {"boot": found.boot}
        return render("line", site=self, name="line", found=found)

    def conversation(self, place: int) -> str:
        found = conversation(self._view.synced, self._wanted.session or "")
        shown = conversation_page(found, place)
        return render("conversation", site=self, name="conversation", found=found, shown=shown)

    def search(self, typed: str, how: str, limit: int) -> str:
        results = problem = None
        try:
            if typed:
                results = search_results.results(self._view.synced, self._wanted, typed, how, limit)
        except GaugedError as error:
            problem = str(error)
        asked = {"typed": typed, "how": how, "limit": limit}
        return render("search", site=self, name="search", results=results, problem=problem, **asked)

    def link(self, page: str, **more: str) -> str:
        return f"/{page}?{urlencode({**(self.query or {}), **more})}"

    def link_for(self, command: str) -> str:
        """The page of `gauged show TABLE`, `gauged profile --by GROUPING` or `gauged why ITEM`."""
        match command.split()[1:]:
            case ["profile", "--by", by, *_]:
                return self.link("profile", by=by)
            case ["why", item]:
                return self.link("why", item=item)
            case typed:
                return self.link(typed[1])

    def projects(self) -> list[str]:
        return all_projects(self._view.db)

    def machines(self) -> list[str]:
        return machine_records.others_of(self._view.stores.ledger)

    def harnesses(self) -> list[Harness]:
        """Those to choose from, if there is a choice."""
        found = self._view.stores.trees.in_use()
        return found if found[1:] else []

    def each_harness(self, *, in_all_history: bool = False) -> list["Site"]:
        """Tables and charts of boots and rates stand once for each."""
        views = (self._all_history() if in_all_history else self._view).by_harness
        sites = [copy.copy(self) for _ in views]
        for site, view in zip(sites, views, strict=True):
            harness = view.scope.filter.harness
            site._wanted = self._wanted._replace(harness=harness)
            site._view = self._view.of(site._wanted) if in_all_history else view
            site._view.options = self._view.options
            if views[1:]:
                site.whose = f"{view.harness.title}: "
        return sites

    @functools.cached_property
    def report(self) -> Report:
        return weekly.build(self._view, self._gauges, self._redact)

    def table(self, name: str) -> tuple[Table, int]:
        """With how many rows are left out."""
        gauge = self.tables[name]
        # A view of its own, so that its method names only the token estimates that it used.
        view = self._all_history() if gauge.covers_all_history else self._view.of(self._wanted)
        view.options = self._view.options
        table = gauge.table(gauge.views(view)[0])
        rows = list(table.shown or table.rows)[:: -1 if gauge.is_log else 1]
        table = table._replace(rows=rows[:_MOST_ROWS], shown=None, extra=None)
        return self._redact(table, ""), len(rows[_MOST_ROWS:])

    def trend(self) -> dict[str, Any]:
        found = self._redact(trend(self._view), "")
        days, changes = found["days"], found["markers"]
        if not days:
            return {}
        by_size = sorted(changes, key=lambda m: (m.source == "noticed", -abs(m.predicted_tokens)))
        markers = sorted(by_size[:_MOST_MARKERS], key=lambda marker: marker.at)
        times = [ms_of(axes.noon_of(day.day)) for day in days]
        times += [ms_of(marker.at) for marker in markers]
        sizes = [day.typical_tokens for day in days]
        x = axes.days(min(times), max(times))
        series = {mode: [day for day in days if day.mode == mode] for mode in Mode}
        return {
            "x": x,
            "y": axes.amounts(min(sizes), max(sizes)),
            "series": {mode: some for mode, some in series.items() if some},
            "markers": markers,
            "flags": axes.apart([x.at(ms_of(marker.at)) for marker in markers], _FLAG_PERCENT),
            "left_out": len(changes) - len(markers),
        }

    def flame(self) -> flame.Node | None:
        return flame.tree(self._redact(stacks_by(self._view, self.by), ""))

    def costliest_sessions(self) -> list[ProfileRow]:
        rows = sorted(ranking(self._view, "session"), key=lambda row: -(row.dollars or 0))
        shown: list[ProfileRow] = self._redact(rows[:_COSTLIEST_SESSIONS], "")
        return shown

    def treemap(self) -> dict[str, Any]:
        costs = self._view.once(boot_size.boot_costs)
        if not costs:
            return {"cost": None, "regions": []}
        tiles = self._redact(boot_size.tiles(self._view, costs[0]), "")
        wide, narrow = (treemap.regions(tiles, shape) for shape in (treemap.WIDE, treemap.NARROW))
        return {"cost": costs[0], "regions": wide, "narrow": narrow}

    def lives(self) -> dict[str, Any]:
        found = self._redact(lives(self._all_history())[:_MOST_ROWS], "")
        first_ms = min((m.at_ms for life in found for m in life.moments), default=self.now_ms)
        return {"lives": found, "x": axes.days(min(first_ms, self.now_ms), self.now_ms)}

    def _all_history(self) -> View:
        return self._view.of(self._wanted._replace(window=Window()))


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
        why=wording,
        words=words,
        profiled=session_wording,
        groupings=list(GROUPINGS),
        source_names=SOURCE_NAMES,
        lines_of=talk.lines_of,
        talk=talk,
        hit_wording=search_results,
        asset=_asset,
        content_policy=content_policy,
        moment_of=moment_of,
        ms_of=ms_of,
    )
    environment.tests["alert"] = lambda block: isinstance(block, output.Alert)
    environment.tests["bullet"] = lambda block: isinstance(block, output.Bullet)
    return environment
