"""What a period and its boots cost, in words."""

from gauged.core import words
from gauged.core.words import count, percent
from gauged.gauges.boot_cost import Carriage
from gauged.index.queries.corpus import Corpus, Tokens
from gauged.index.queries.shortfall import Shortfall
from gauged.index.queries.spend import Spend

_TERMS = {"fast": "fast mode", "us_only": "US-only", "long_context": "long context"}


def of_period(cost: Spend, before: Spend | None, corpus: Corpus) -> list[str]:
    if cost.dollars is None:
        return ["Unknown: no request here has both a token count and a price."]
    line = words.priced(cost.dollars, cost.unpriced or bool(corpus.not_on_record))
    if before and before.dollars is not None and not (cost.unpriced or before.unpriced):
        change = cost.dollars - before.dollars
        line += f" ({'-+'[change >= 0]}${abs(change):,.2f})"
    output = cost.by_part.get("output", 0)
    share = f", {percent(output / cost.dollars)} of it for output" if cost.dollars else ""
    other = [
        f"{_TERMS[why]} for {count(n, 'request')}"
        for why, n in cost.requests_at_other_rates.items()
    ]
    return [
        f"{line} at list prices{share}",
        *[f"At higher rates: {', '.join(other)}"] * bool(other),
        *_left_out(corpus.not_on_record),
    ]


def tokens(counted: Tokens, missing: Shortfall) -> str:
    return words.short(counted.total) + "+" * bool(missing and counted.total)


def _left_out(missing: Shortfall) -> list[str]:
    """Sessions and requests with no tokens at all have a note of their own."""
    said = [
        f"the requests of {count(missing.subagents, 'subagent')}" * bool(missing.subagents),
        count(missing.summaries, "compaction's summary", "compactions' summaries")
        * bool(missing.summaries),
        f"some output of {count(missing.unfinished, 'reply', 'replies')}"
        * bool(missing.unfinished),
    ]
    return [f"Not on record, so left out: {', '.join(filter(None, said))}"] * any(said)


def of_boots(carried: Carriage) -> list[str]:
    whole = carried.whole
    if not whole.total:
        return ["Unknown: no first request has a usable size."] * bool(carried.boots_unsized)
    at_least = "At least " * bool(carried.boots_unsized)
    lines = [f"{at_least}{words.cost(whole)}, {percent(carried.of_input.value)} of all input"]
    itemised, never = (
        part.total / whole.total for part in (carried.itemised, carried.itemised_never_used)
    )
    known = f"only {percent(itemised)} is itemised" if itemised else "none is itemised"
    if itemised > 0.99:
        return lines + [f"{percent(never)} of that for things never used"] * bool(never)
    if never:
        return [*lines, f"{percent(never)}+ of that for things never used: {known}"]
    return [*lines, f"Of that, {known}"]
