"""Is the catalog of skills used? The measures of C27."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

from gauged.core.items import last_part
from gauged.research.stats.proportions import ratio
from gauged.research.studies.corpus import Corpus, Reading
from gauged.research.studies.measures import Share, Values, share_of
from gauged.research.studies.population import Member
from gauged.research.studies.traces import Trace

_TOP = 5
_CHARS_PER_TOKEN = 4
_WASTED = "Never used, and listed at the greatest cost (tokens in all)"


class Catalog:
    """The skills that some sessions are known to have been offered."""

    def __init__(self, traces: list[Trace]) -> None:
        self.listings = Counter(trace.listing for trace in traces if trace.listing is not None)
        self.listed = {name for listing in self.listings for name, _ in listing}
        on_disk = {trace.on_disk for trace in traces}
        self.union = dict(sorted(frozenset().union(*self.listings, *on_disk)))
        """Every skill that was listed or on disk, with the length of its longest listing line."""
        short = Counter(map(last_part, self.union))
        self._full = {last: name for name in self.union if short[last := last_part(name)] == 1}

    def resolved(self, names: Iterable[str]) -> Counter[str]:
        """A plugin's skill can be called without the plugin's name. Frozen: see `measures.py`."""
        return Counter(n if n in self.union else self._full.get(n, n) for n in names)


def measure_catalog(corpus: Corpus, members: list[Member]) -> Reading:
    traces = [corpus.traces[member.session] for member in members]
    catalog = Catalog(traces)
    calls = catalog.resolved(name for trace in traces for name in trace.invoked)
    typed = catalog.resolved(name for trace in traces for name in trace.typed)
    matched = Counter({name: count for name, count in calls.items() if name in catalog.union})
    unlisted = len(traces) - catalog.listings.total()
    carried = Counter({name: chars * unlisted for name, chars in catalog.union.items()})
    for listing, sessions in catalog.listings.items():
        carried.update({name: chars * sessions for name, chars in listing})

    def unused(used: Counter[str]) -> Fraction | None:
        return ratio(sum(n for name, n in carried.items() if name not in used), carried.total())

    tokens = ratio(carried.total(), _CHARS_PER_TOKEN * len(traces))
    values: Values = {
        "skills": len(catalog.union),
        "listed_skills": len(catalog.listed),
        "skills_invoked": len(matched),
        "sessions_without_listing": unlisted,
        "ever_invoked": share_of(name in calls for name in catalog.union),
        "ever_invoked_or_typed": share_of(n in calls or n in typed for n in catalog.union),
        "ever_invoked_listed": share_of(name in calls for name in catalog.listed),
        "top_five": _top(matched),
        "top_five_all_calls": _top(calls),
        "quiet": share_of(not trace.invoked for trace in traces),
        "quiet_untyped": share_of(not (trace.invoked or trace.typed) for trace in traces),
        "unused_tokens": unused(calls),
        "unused_tokens_untyped": unused(calls + typed),
        "listing_tokens": tokens if catalog.listings or catalog.union else None,
    }
    used = calls + typed
    wasted = {name: n // _CHARS_PER_TOKEN for name, n in carried.items() if name not in used}
    details = {"Invoked most (calls)": calls, "Typed most (times)": typed}
    return Reading(values, {**details, _WASTED: wasted})


def _top(calls: Counter[str]) -> Share:
    return Share(sum(count for _, count in calls.most_common(_TOP)), calls.total())
