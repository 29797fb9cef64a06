from gauged.core import words
from gauged.core.output import Column, Table
from gauged.core.steps import Mode
from gauged.gauges.tiers import Policy, TierRow, tiers
from gauged.index.queries.memory_texts import MemoryTexts
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    scope = asked.view.scope
    present = {mode for (mode,) in scope.rows("SELECT mode FROM scope WHERE evidence NOT NULL")}
    pages = []
    for mode in (mode for mode in Mode if mode in present):
        view = asked.view.of(scope.filter._replace(mode=mode))
        pages.append(tiers(view, MemoryTexts(view), asked.now_ms))
    columns = [
        Column("tier", lambda row: row.tier),
        Column("mode", lambda row: row.mode),
        Column("objects", lambda row: words.number(row.objects), right=True),
        Column("tokens", lambda row: words.short(row.tokens), right=True),
        Column("access", lambda row: words.short(row.access_tokens), right=True),
        Column("returned", lambda row: words.percent(row.returned.value), right=True),
        Column("95% interval", _interval, right=True),
        Column("+ edits", lambda row: words.percent(row.returned_with_edits.value), right=True),
    ]
    remarks = [
        line
        for page in pages
        for line in (f"In {words.mode(page.mode)} sessions:", *map(_line, page.policies), "")
    ]
    method = (
        "T0: instructions and the memory index, loaded at boot; access is tokens a request, and a "
        "return is reuse of their words. T1: memories and skills. T2: "
        "the projects' other Markdown, "
        "from today's disk. T3: memory servers named in config.toml. "
        "For those three, access is the "
        "tokens of one fetch. Returned is a share of the objects, and tokens cover only those "
        "whose text is on record. + edits also counts reads that only prepared an edit."
    )
    policies = {page.mode: page.policies for page in pages}
    return Table(
        [row for page in pages for row in page.rows],
        columns,
        method,
        remarks,
        {"policies": policies},
    )


def _interval(row: TierRow) -> str:
    rate = row.returned
    return f"{words.percent(rate.low)}-{words.percent(rate.high)}" if rate.out_of else "?"


def _line(policy: Policy) -> str:
    if not policy.out_of:
        return f"- {policy.policy.capitalize()}: unmeasured, with nothing yet to count."
    counted = f"{words.short(policy.hits)} of {words.short(policy.out_of)}"
    return (
        f"- {policy.policy.capitalize()}: {counted} {policy.measure} "
        f"({words.percent(policy.value)})."
    )
