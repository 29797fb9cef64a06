"""What requests paid for the whole of their boots, itemised or not."""

from gauged.core.costs import Cost
from gauged.core.rates import Rate, rate
from gauged.index.queries.boots import BOOT_COLUMNS, Boot
from gauged.index.queries.costs import CARRIED, TARIFF
from gauged.index.queries.starts import boot_tokens
from gauged.index.queries.view import View
from gauged.index.scope import within

# A fork's first request holds a long conversation, so the boot that it copied gives its size.
_SIZED_BY = f"""
SELECT own, own_number, {BOOT_COLUMNS} FROM (
    SELECT b.session AS own, b.number AS own_number, ifnull(c.session, b.session) AS session,
           ifnull(c.number, b.number) AS number
    FROM scope CROSS JOIN boots b USING (session)
    LEFT JOIN boots c ON c.first_key = b.copied_key AND c.first_tokens WHERE b.requests
) CROSS JOIN boots t USING (session, number) CROSS JOIN sessions s USING (session)"""


def whole_boots(view: View) -> tuple[Cost, int]:
    """What the window's requests paid for their boots, and how many boots have no known size."""
    query = (
        f"SELECT session, boot, {CARRIED} FROM {within('boots_carried')} GROUP BY 1, 2, {TARIFF}"
    )
    paid = view.meter.priced(view.scope.rows(query))
    sized_by = {(s, number): Boot(*fields) for s, number, *fields in view.scope.rows(_SIZED_BY)}
    whole, counted = Cost(), {(boot.session, boot.number) for boot in view.boots if boot.requests}
    for (session, number, _), per_token in paid.items():
        counted.add((session, number))
        boot = sized_by[session, number]
        whole.add(per_token, boot_tokens(view, boot, boot.bundles))
    return whole.rounded(), sum(not sized_by[key].first_tokens for key in counted)


def share_of_input(view: View, cost: Cost) -> Rate:
    query = f"SELECT total(input + cache_creation + cache_read) FROM {within('requests')}"
    sent = round(view.scope.value(query))
    return rate(min(sent, round(cost.total)), sent)
