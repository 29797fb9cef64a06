"""What were contexts given, and what did each item cost? Also one session's, or one item's."""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.errors import GaugedError
from gauged.core.output import SESSION_COLUMNS, figure, priced_column
from gauged.gauges import Column, Fields, Gauge, Table, Topic, View
from gauged.gauges.measures import boot_items, boot_size, instructions
from gauged.gauges.measures.boot_items import ItemRow
from gauged.gauges.measures.manifest import BootRow, Change, ManifestRow, Manifests, manifests
from gauged.gauges.why.subjects import label_of

_SHOWN = 12
_KIND = Column("kind", lambda row: row.kind.replace("_", " "))
_CHARS = figure("chars", lambda row: row.chars)
_TOKENS = figure("tokens", lambda row: row.tokens)
_EVIDENCE = Column("evidence", lambda row: row.evidence)
_CARRIED = figure("carried", lambda row: row.carried and row.carried.total, words.short)


def _measure(view: View) -> Table:
    item, number, against = map(view.options.get, ("item", "boot", "against"))
    if item:
        return _versions(view, item)
    if view.scope.filter.session:
        return _manifests(view, manifests(view, number, against))
    if against or number is not None:
        raise GaugedError("--boot and --against are about one session. Name it with --session ID.")
    return _items(view)


def _label(row: ItemRow | ManifestRow) -> str:
    listed = row.kind in ("skill", "agent", "skill_body")
    notes = [row.origin if listed else None, getattr(row, "form", None)]
    noted = ", ".join(note.replace("_", " ") for note in notes if note)
    name = words.path(row.path) if row.path and not listed else row.name
    return f"{name} ({noted})" if noted else name


def _items(view: View) -> Table:
    rows = boot_items.items(view)
    rules, repeats = instructions.unmatched_rules(view), instructions.repeats(view)
    remarks = [
        f"Never loaded: {words.path(rule.path)}. Nothing matched {rule.paths} in "
        f"{words.count(rule.sessions, 'session')}."
        for rule in rules[:_SHOWN]
    ]
    for repeat in repeats[:_SHOWN]:
        files = " and ".join(map(words.path, dict.fromkeys(repeat.paths)))
        remarks.append(
            f"Loaded twice in {words.count(repeat.boots, 'start')}: "
            f"{words.count(repeat.lines, 'line')} of {files}, such as: {repeat.example}"
        )
    carried = boot_size.boot_bill(view)
    extra = Fields(unmatched_rules=rules, loaded_twice=repeats, estimates=view.meter.estimates())
    return Table(
        rows,
        lead=[*filter(None, [boot_size.described(carried)]), *remarks],
        extra=Fields(extra, carried=carried),
        order="cost",
    )


def _versions(view: View, item: str) -> Table:
    rows = boot_items.versions(view, item)
    columns = [
        figure("first loaded", lambda row: row.first_at, words.minute),
        *SESSION_COLUMNS,
        _EVIDENCE,
        Column("change", lambda row: row.change),
        _CHARS,
        _TOKENS,
    ]
    last = rows[-1].diff
    remarks = ["The last change:", *last[: 2 * _SHOWN]] if last else []
    if len(last) > 2 * _SHOWN:
        remarks.append("…")
    title = f"Versions of {words.path(rows[0].path or rows[0].name)}"
    method = "One row for each text that was loaded, and a last return to one. JSON has every diff."
    return Table(rows, columns, method, remarks, title=title)


def _manifests(view: View, found: Manifests) -> Table:
    columns = [_KIND, Column("item", _label), _EVIDENCE, _CHARS, _TOKENS, _CARRIED]
    estimates = view.meter.estimates()
    first = found.boots[0].boot if found.boots else 0
    method = (
        f"The table is boot {first}; --boot N picks another. Its tokens add up to the real size "
        f"of the first request. {words.estimates(estimates)}"
    )
    return Table(
        found.rows,
        columns,
        method,
        [line for boot in found.boots for line in _story(boot, found)],
        Fields(boots=found.boots, later=found.later, changes=found.changes, estimates=estimates),
        empty="No boot is on record, because this session left no transcript.",
        shown=[row for row in found.rows if row.boot == first],
        order="tokens",
    )


def _story(boot: BootRow, found: Manifests) -> Iterator[str]:
    yield (
        f"Boot {boot.boot}, {boot.cause}, {words.minute(boot.at)}: "
        f"{words.number(boot.first_request_tokens)} tokens, "
        f"{words.count(boot.requests, 'request')}."
    )
    changes = [change for change in found.changes if change.boot == boot.boot]
    if boot.compared_with:
        session, _, number = boot.compared_with.rpartition(":")
        said = list(map(_changed, changes))
        listed = words.listing(said, _SHOWN) or "no change in what is on record"
        yield f"- Against {words.session_id(session)}:{number}: {listed}."
    later = [_label(row) for row in found.later if row.boot == boot.boot and row.kind != "framing"]
    if later:
        yield f"- Loaded later: {words.listing(list(dict.fromkeys(later)), _SHOWN)}."


def _changed(change: Change) -> str:
    by_path = change.path and change.kind not in ("skill", "agent")
    said = f"{words.last_part(change.path) if by_path else change.name} {change.change}"
    difference = abs((change.chars or 0) - (change.chars_before or 0))
    if change.change in ("grew", "shrank"):
        return f"{said} by {words.count(difference, 'character')}"
    return said


def _grew(row: ItemRow) -> str:
    return words.short_day(row.last_grew_at) if row.last_grew_at else ""


GAUGE = Gauge(
    title="Everything loaded",
    topic=Topic.STARTUP,
    question="all that was loaded, and what each item cost",
    position=110,
    measure=_measure,
    columns=[
        _KIND,
        Column("item", _label, about=lambda row: label_of(row.kind, row.name, row.path)),
        figure("loads", lambda row: row.boots + row.pushes),
        _TOKENS,
        _CARRIED,
        priced_column(lambda row: row.carried),
        Column("grew", _grew, right=True, value=lambda row: row.last_grew_at),
    ],
    method=lambda view: (
        "What is on record as loaded, at the start or later. Carried is tokens times "
        "the requests that carried them; cost is that at list prices. "
        f"{words.estimates(view.meter.estimates())} For one session's "
        "manifest add --session ID; for one item's history, --item NAME."
    ),
)
