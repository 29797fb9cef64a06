from gauged.core import words
from gauged.core.output import Column, Table
from gauged.gauges.reuse import PushRow, pushes
from gauged.gauges.why.subjects import label_of
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    rows = pushes(asked.view)
    columns = [
        Column("kind", lambda row: row.kind.replace("_", " ")),
        Column(
            "item",
            lambda row: words.memory_name(row.path or row.name),
            about=lambda row: label_of(row.kind, row.name, row.path),
        ),
        Column("pushes", lambda row: words.number(row.pushes), right=True),
        Column("carried", lambda row: words.short(row.carried.total), right=True),
        Column("sessions that reused it", _reused),
    ]
    estimates = asked.view.meter.estimates()
    method = (
        "What the harness or a hook delivered after a context began, in versions that record it. "
        f"An instruction can be obeyed without its words being reused. {words.estimates(estimates)}"
    )
    return Table(rows, columns, method, extra={"estimates": estimates})


def _reused(row: PushRow) -> str:
    return ", ".join(f"{words.fraction(rate)} {mode}" for mode, rate in row.reused.items())
