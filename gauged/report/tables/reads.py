from gauged.core import words
from gauged.core.output import Column, Table
from gauged.gauges.reads import ReadRow, causes, reads
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    scope = asked.view.scope
    columns = [
        Column("when", lambda row: words.minute(row.at), right=True),
        Column("session", lambda row: row.session[:8]),
        Column("tier", lambda row: row.tier or "?"),
        Column("cause", lambda row: row.cause),
        Column("note", _note),
        Column("path", lambda row: words.path(row.path), about=lambda row: row.path),
    ]
    by_mode = causes(scope)
    remarks = [
        f"In {words.mode(found.mode)} sessions, {words.share(found.led)} reads followed a "
        f"pointer; with those that prepared an edit, {words.share(found.led_with_edits)}."
        for found in by_mode
    ]
    method = (
        "The cause is an edit that the read prepared, or else the latest thing to name the file: "
        "a search, the prompt, a link in a file just read, or the boot context."
    )
    return Table(reads(scope), columns, method, remarks, {"causes": by_mode})


def _note(row: ReadRow) -> str:
    notes = {
        "shell": row.kind == "shell",
        "failed": row.failed,
        "again": row.again_after_compaction,
    }
    return " ".join(note for note, holds in notes.items() if holds)
