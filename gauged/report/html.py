"""One selection of the history as HTML: a self-contained file, or a page of the dashboard."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

from gauged.advice.adviser import Ranking
from gauged.core.output import Section, Table
from gauged.core.window import Window
from gauged.evidence import machine_records
from gauged.gauges import Gauge, Report, Topic
from gauged.gauges.measures import boot_size
from gauged.gauges.measures.ranking import ProfileRow, ranking, stacks_by
from gauged.gauges.measures.savings import shown_advice
from gauged.gauges.measures.selection import selection_of
from gauged.harnesses import registry
from gauged.harnesses.protocol import Harness
from gauged.index.queries import corpus
from gauged.index.queries.view import View
from gauged.index.scope import all_projects
from gauged.report import weekly
from gauged.report.charts import daily, flame, series, treemap
from gauged.report.pages import figures, projects
from gauged.report.pages.address import Address
from gauged.report.pages.links import Links
from gauged.report.pages.rendering import render
from gauged.report.redact import Redact, unchanged

_COSTLIEST_SESSIONS = 7


class Site:
    """What the templates can ask."""

    def __init__(
        self,
        view: View,
        gauges: Mapping[str, Gauge],
        redact: Redact = unchanged,
        address: Address | None = None,
    ) -> None:
        """Without an address there is no server, and so no links."""
        self.view, self._gauges, self._redact = view, gauges, redact
        self.links = Links(gauges, address)
        self.tables = {name: gauge for name, gauge in gauges.items() if gauge.measure}
        self.by = view.options.get("by") or "source"
        self.selection = redact(selection_of(view), "")
        self.harness: Harness | None = None
        """Whose part this is, on a page that shows several harnesses."""
        self.item_links = self.links
        """For its names, which lead to pages of the same sessions as this part of the page."""

    def whole(self) -> str:
        return self.render("whole")

    def saved_pages(self) -> dict[Topic, list[str]]:
        """Those of the dashboard that the self-contained file holds."""
        kept = {name for name, gauge in self.tables.items() if gauge.is_in_html_report}
        kept |= {"tiers", "advice"} if self.advice() else {"tiers"}
        found = {t: [n for n in names if n in kept] for t, names in self.links.by_topic().items()}
        return {topic: names for topic, names in found.items() if names}

    def render(self, template: str, **values: object) -> str:
        links = self.links
        return render(template, site=self, links=links, address=links.address, **values)

    @functools.cached_property
    def projects(self) -> dict[str, str]:
        return projects.short_names(all_projects(self.view.db))

    def machines(self) -> list[str]:
        return machine_records.others_of(self.view.stores.ledger)

    def harnesses(self) -> list[Harness]:
        """Those to choose from, if there is a choice."""
        in_use, chosen = self.view.stores.trees.in_use(), self.selection.harness
        found = [one for one in registry.by_name().values() if one in in_use or one.name == chosen]
        return found if found[1:] or chosen else []

    def each_harness(self, *, in_all_history: bool = False) -> list["Site"]:
        """Tables and charts of start-up text and of rates stand once for each."""
        views = (self._all_history() if in_all_history else self.view).by_harness
        sites = [copy.copy(self) for _ in views]
        for site, view in zip(sites, views, strict=True):
            site.view, view.options = view, self.view.options
            if in_all_history:
                site.item_links = site.item_links.within(days="all")
            if views[1:]:
                site.harness = view.harness
                site.item_links = site.item_links.within(harness=view.harness.name)
        return sites

    @functools.cached_property
    def report(self) -> Report:
        return weekly.build(self.view, self._gauges, self._redact)

    def sections(self) -> list[Section]:
        """The report's lines, less those that have a panel of their own."""
        drawn = ("findings", "profile") if figures.sources(self.report) else ("findings",)
        labels = {one.label for name in drawn for one in self._gauges[name].lines(self.report)}
        return [one for one in self.report.sections if one.label not in labels]

    def details(self) -> list[Section]:
        """What `--explain` adds to them."""
        said = dict(self.report.sections)
        explained = weekly.sections(self.report, self._gauges, explain=True)
        more = (
            (label, [b for b in its if b not in said.get(label, ())]) for label, its in explained
        )
        return [Section(label, blocks) for label, blocks in more if blocks]

    def advice(self) -> Ranking | None:
        found: Ranking | None = self._redact(self.view.once(shown_advice), "advice")
        return found

    def table(self, name: str) -> Table:
        gauge = self.tables[name]
        # A view of its own, so that its method names only the token estimates that it used.
        view = self.view.of(self.view.scope.filter)
        view = self._all_history() if gauge.covers_all_history else view
        view.options = self.view.options
        return self._shown(gauge, view)

    def findings(self) -> Table:
        return self._shown(self.tables["findings"], self.view)

    def _shown(self, gauge: Gauge, view: View) -> Table:
        table = gauge.table(gauge.views(view)[0])
        rows = list(table.listed)[:: -1 if gauge.is_log else 1]
        return self._fit_to_show(table._replace(rows=rows, shown=None, extra=None))

    def _fit_to_show(self, table: Table) -> Table:
        columns = [projects.told_apart(column, self.projects) for column in table.columns]
        shown: Table = self._redact(table._replace(columns=columns), "")
        return shown

    def trend(self) -> dict[str, Any]:
        return series.plotted(self._redact(series.trend(self.view), ""))

    def daily(self) -> daily.Chart | None:
        return daily.chart(self.view)

    def flame(self) -> flame.Node | None:
        return flame.tree(self._redact(stacks_by(self.view, self.by), ""))

    def costliest_sessions(self) -> list[tuple[ProfileRow, bool]]:
        """Each with whether its cost is only a floor."""
        rows = sorted(ranking(self.view, "session"), key=lambda row: -(row.dollars or 0))
        scope = self.view.scope
        partial = {
            scope.sessions[key].name for key, gaps in corpus.by_session(scope).items() if gaps
        }
        return [
            (self._redact(row, ""), bool(row.unpriced) or row.name in partial)
            for row in rows[:_COSTLIEST_SESSIONS]
        ]

    def treemap(self) -> dict[str, Any]:
        costs = self.view.once(boot_size.boot_costs)
        if not costs:
            return {"cost": None, "regions": []}
        tiles = self._redact(boot_size.tiles(self.view, costs[0]), "")
        wide, narrow = (treemap.regions(tiles, shape) for shape in (treemap.WIDE, treemap.NARROW))
        return {"cost": costs[0], "regions": wide, "narrow": narrow}

    def lives(self) -> Table:
        return self._fit_to_show(series.lives(self.view))

    def _all_history(self) -> View:
        return self.view.of(self.view.scope.filter._replace(window=Window()))
