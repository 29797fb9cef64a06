"""What a period and its boots cost, in words."""

from gauged.gauges.boot_cost import Carriage
from gauged.gauges.corpus import Corpus
from gauged.gauges.spend import Spend
from gauged.report import words
from gauged.report.words import count, percent

_PARTS = {
    "cache_read": "cache reads",
    "cache_write": "cache writes",
    "output": "output",
    "input": "other input",
    "web_search": "web searches",
}
_TERMS = {"fast": "fast mode", "us_only": "US-only", "long_context": "long context"}


def of_period(cost: Spend, before: Spend | None, corpus: Corpus) -> list[str]:
    if cost.dollars is None:
        return ["Unknown: no request here has both a token count and a price."]
    missing = cost.unpriced or corpus.requests_without_usage or corpus.sessions_from_hooks_only
    line = words.priced(cost.dollars, missing or corpus.requests_unfinished)
    if before and before.dollars is not None and not (cost.unpriced or before.unpriced):
        change = cost.dollars - before.dollars
        line += f" ({'-+'[change >= 0]}${abs(change):,.2f})"
    parts = sorted(cost.by_part.items(), key=lambda part: -part[1])
    shares = [
        f"{percent(paid / cost.dollars)} {_PARTS[part]}"
        for part, paid in parts
        if paid >= 0.01 * cost.dollars > 0
    ]
    other = [
        f"{_TERMS[why]} for {count(n, 'request')}"
        for why, n in cost.requests_at_other_rates.items()
    ]
    return [
        f"{line} at list prices" + f": {', '.join(shares)}" * bool(shares),
        *[f"At higher rates: {', '.join(other)}"] * bool(other),
    ]


def of_boots(carried: Carriage) -> list[str]:
    whole = carried.whole
    if not whole.total:
        return ["Unknown: no first request has a usable size."] * bool(carried.boots_unsized)
    at_least = "At least " * bool(carried.boots_unsized)
    lines = [f"{at_least}{words.cost(whole)}, {percent(carried.of_input.value)} of all input"]
    itemised = min(1, carried.itemised.total / whole.total)
    never = min(itemised, carried.itemised_never_used.total / whole.total)
    known = f"{percent(itemised)} of it is itemised" if itemised else "None of it is itemised"
    lines.append(known + f"; {percent(never)} of it went to things never used" * bool(never))
    return lines
