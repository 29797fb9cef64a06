"""Everything that the report says. Each format renders this and nothing else."""

from datetime import datetime

from msgspec import Struct

from gauged.gauges.corpus import Corpus, corpus
from gauged.gauges.safety import Safety, safety
from gauged.gauges.skills import SkillRow, skills
from gauged.index.scope import Filter, Scope
from gauged.ingest.sync import Synced
from gauged.text import clean
from gauged.window import moment_of

SCHEMA_VERSION = 1
_TOP = 3


class Selection(Struct):
    since: datetime | None
    until: datetime | None
    time_zone: str
    project: str | None
    session: str | None
    mode: str | None


class History(Struct):
    """All that is indexed, whatever the selection."""

    roots: list[str]
    sessions: int
    last_active_at: datetime | None
    hooks_installed: bool
    damaged_files: int


class Report(Struct):
    schema_version: int
    demo: bool
    generated_at: datetime
    selection: Selection
    history: History
    corpus: Corpus
    archive: Safety
    top_skills: list[SkillRow]


def selection(scope: Scope, now: datetime) -> Selection:
    window, project, session, mode = scope.filter
    zone = now.astimezone().tzname() or "UTC"
    since, until = map(moment_of, window)
    return Selection(since, until, zone, project, session, mode)


def build(synced: Synced, wanted: Filter, now: datetime, *, demo: bool = False) -> Report:
    scope = Scope(synced.db, wanted)
    sessions, last_ms = scope.row("SELECT count(evidence), max(ended_ms) FROM sessions")
    (damaged,) = scope.row("SELECT count(DISTINCT name) FROM notes WHERE kind = 'damaged'")
    roots = [clean(str(root)) for root in synced.roots]
    installed = synced.stores.ledger.has_install()
    return Report(
        schema_version=SCHEMA_VERSION,
        demo=demo,
        generated_at=now,
        selection=selection(scope, now),
        history=History(roots, sessions, moment_of(last_ms), installed, damaged),
        corpus=corpus(scope),
        archive=safety(synced.stores.archive),
        top_skills=[row for row in skills(scope)[:_TOP] if row.invoked or row.typed],
    )
