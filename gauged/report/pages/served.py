"""The page that an address of the dashboard stands for."""

from collections.abc import Callable, Mapping
from datetime import datetime

from gauged.core.errors import GaugedError
from gauged.core.steps import Mode
from gauged.core.window import Window, last_days
from gauged.gauges import Gauge
from gauged.gauges.measures.ranking import GROUPINGS
from gauged.gauges.measures.session_profile import session_profile
from gauged.harnesses import registry
from gauged.index.queries.conversation import conversation
from gauged.index.queries.view import View
from gauged.index.scope import Filter, Scope
from gauged.index.store import Synced
from gauged.report import search_results
from gauged.report.charts.area import area
from gauged.report.drilldown import conversation_page, line_page
from gauged.report.html import Site
from gauged.report.pages import items
from gauged.report.pages.address import Address

SAVED_REPORT = "report"
_EVERY_BLOCK = 1 << 30


def exists(address: Address, gauges: Mapping[str, Gauge]) -> bool:
    gauge = gauges.get(address.name)
    needs = {"why": address.item, "line": address.session and address.place}
    needs |= dict.fromkeys(("session", "conversation"), address.session)
    is_page = address.name in (*_PAGES, SAVED_REPORT) or bool(gauge and gauge.measure)
    return is_page and bool(needs.get(address.name, True)) and address.by in GROUPINGS


def page(
    synced: Synced, gauges: Mapping[str, Gauge], address: Address, now: datetime, *, demo: bool
) -> str:
    if not address.days:
        week = Scope.of(synced.db, Filter(last_days(7, now)))
        address = address.but(days="7" if week.sessions else "all")
    gauge = gauges.get(address.name)
    is_lifelong = address.name in ("search", "advice") or bool(gauge and gauge.covers_all_history)
    wanted = _filter(address.but(days="all") if is_lifelong else address, now)
    view = View(synced, wanted, now, demo=demo, options={"by": address.by})
    if address.name == SAVED_REPORT:
        return Site(view, gauges).whole()
    site = Site(view, gauges, address=address)
    return _PAGES[address.name](site, address) if address.name in _PAGES else site.render("page")


def _filter(address: Address, now: datetime) -> Filter:
    if address.session:
        return Filter(session=address.session)
    return Filter(
        window=Window() if address.days == "all" else last_days(int(address.days), now),
        project=address.project or None,
        mode=Mode(address.mode) if address.mode else None,
        machine=address.machine or None,
        harness=registry.named(address.harness).name if address.harness else None,
    )


def _why(site: Site, address: Address) -> str:
    first, answers = items.answers(site.view, address.item)
    if first.advice:
        return site.render("advice", chosen=first.advice)
    return site.render("why", first=first, answers=answers)


def _session(site: Site, _: Address) -> str:
    found = session_profile(site.view, _EVERY_BLOCK)
    row = next(iter(site.table("sessions").rows), None)
    return site.render("session", row=row, found=found, chart=area(found))


def _line(site: Site, address: Address) -> str:
    found = line_page(site.view, address.place)
    site.view.options = {"boot": found.boot}
    return site.render("line", found=found)


def _conversation(site: Site, address: Address) -> str:
    found = conversation(site.view.synced, site.view.scope.filter.session or "")
    return site.render("conversation", found=found, shown=conversation_page(found, address.place))


def _search(site: Site, address: Address) -> str:
    results = problem = None
    asked = site.view.scope.filter, address.q, address.how, address.limit
    try:
        results = search_results.results(site.view.synced, *asked) if address.q else None
    except GaugedError as error:
        problem = str(error)
    return site.render("search", results=results, problem=problem)


_PAGES: dict[str, Callable[[Site, Address], str]] = {
    "overview": lambda site, _: site.render("overview"),
    "advice": lambda site, _: site.render("advice", chosen=None),
    "why": _why,
    "session": _session,
    "line": _line,
    "conversation": _conversation,
    "search": _search,
}
