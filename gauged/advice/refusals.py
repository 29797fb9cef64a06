"""Has the model asked for something that `gauged apply` took away?"""

import sqlite3

from gauged.advice.applied import standing
from gauged.core.findings import Finding
from gauged.evidence.ledger import Ledger
from gauged.index.queries.ever_used import Key, Names


def refused(db: sqlite3.Connection, since_ms: int = 0, project: str | None = None) -> set[Key]:
    """The items that a refused call was, or may have been, meant for."""
    calls = db.execute(
        "SELECT DISTINCT r.kind, r.name FROM refusals r CROSS JOIN sessions USING (session)"
        " WHERE ifnull(at_ms, 0) >= :since AND (:project IS NULL OR project = :project)",
        {"since": since_ms, "project": project},
    ).fetchall()
    if not calls:
        return set()
    names = Names(db)
    return {key for call in calls for keys in names.meaning(*call) for key in keys}


def findings(db: sqlite3.Connection, ledger: Ledger) -> list[Finding]:
    """One for each change that is still in force and has cost the model a call."""
    found = []
    for number, entry in standing(ledger).items():
        asked = {name for _, name in refused(db, entry.at_ms, entry.body.project)}
        if names := sorted(asked.intersection(entry.body.names)):
            message = f"The model was refused something that change {number} took away."
            found.append(Finding("refused_after_apply", message, f"gauged undo {number}", names))
    return found
