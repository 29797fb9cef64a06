"""What was each context of one session given, and how does that differ from the boot before?"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from gauged.core.costs import Cost
from gauged.core.errors import GaugedError
from gauged.core.steps import UNKNOWN, Kind
from gauged.core.window import moment_of
from gauged.index.queries.boots import BOOT_COLUMNS, Boot, Load
from gauged.index.queries.contents import Entry, ItemKey
from gauged.index.queries.view import View
from gauged.index.scope import find_session

_ORDER = {kind.value: number for number, kind in enumerate(Kind)}
_NOT_COMPARED = (Kind.REMINDER, Kind.FRAMING, Kind.FILE, Kind.SKILL_BODY)
_UNKNOWN_NAMES = {
    Kind.SYSTEM_PROMPT: "system prompt",
    Kind.TOOL: "tool schemas",
    Kind.INSTRUCTION: "instruction files",
    Kind.SKILL: "skills",
    Kind.AGENT: "agents",
    Kind.MCP_INSTRUCTIONS: "MCP instructions",
    Kind.HOOK: "hook output",
}
_COVERED_BY = {
    **dict.fromkeys((Kind.IMPORT, Kind.RULE, Kind.MEMORY_INDEX), Kind.INSTRUCTION),
    Kind.MCP_TOOL: Kind.TOOL,
}


class ManifestRow(Struct):
    boot: int
    kind: str
    name: str
    path: str | None = None
    evidence: str = UNKNOWN
    chars: int | None = None
    tokens: int | None = None
    form: str | None = None
    origin: str | None = None
    owner: str | None = None
    hash: str | None = None
    at: datetime | None = None
    carried: Cost | None = None


class Change(Struct):
    boot: int
    kind: str
    name: str
    path: str | None
    change: str
    chars_before: int | None
    chars: int | None


class BootRow(Struct):
    boot: int
    cause: str
    subagent: str | None
    at: datetime | None
    version: str | None
    model: str | None
    evidence: str
    first_request_tokens: int | None
    requests: int
    compared_with: str | None


class Manifests(NamedTuple):
    boots: list[BootRow]
    rows: list[ManifestRow]
    """What each boot's first request held."""
    later: list[ManifestRow]
    changes: list[Change]


def manifests(view: View, only: int | None, against: str | None) -> Manifests:
    found = Manifests([], [], [], [])
    chosen = [boot for boot in view.boots if only in (None, boot.number)]
    if only is not None and not chosen:
        raise GaugedError(f"This session has no boot {only}. Leave --boot out to see them all.")
    named = _named_boot(view, against) if against else None
    for boot in sorted(chosen, key=lambda boot: boot.number):
        other = named or _boot_before(view, boot)
        found.boots.append(_boot_row(view, boot, other))
        rows = [(load, row) for load in view.loads(boot) for row in _rows(view, boot, load)]
        items = [row for load, row in rows if load.at_boot]
        items += _unknowns(boot, items)
        found.rows.extend(sorted(items, key=lambda row: _ORDER[row.kind]))
        found.rows.extend(_rest(view, boot, items))
        found.later.extend(row for load, row in rows if not load.at_boot)
        found.changes.extend(_changes(view, other, boot) if other else ())
    return found


def _rows(view: View, boot: Boot, load: Load) -> Iterator[ManifestRow]:
    for entry in view.entries(load.bundle):
        row = ManifestRow(
            boot.number, entry.kind, entry.name, entry.path, origin=entry.origin, owner=entry.owner
        )
        if entry.text is not None:
            cost = view.cost_of(boot.session, load.number, entry)
            row.evidence, row.form, row.at = load.evidence, entry.form, moment_of(load.at_ms)
            row.chars, row.hash = view.chars(entry.text), f"{entry.text:016x}"
            row.tokens, row.carried = round(view.tokens(entry.text, boot.model)), cost.rounded()
        yield row


def _unknowns(boot: Boot, items: list[ManifestRow]) -> list[ManifestRow]:
    listed = {row.kind for row in items}
    return [
        ManifestRow(
            boot.number, kind, f"({'other ' * (kind in listed)}{_UNKNOWN_NAMES[Kind(kind)]})"
        )
        for kind in boot.unknown.split()
    ]


def _rest(view: View, boot: Boot, items: list[ManifestRow]) -> list[ManifestRow]:
    """These two rows bring the tokens to the real size of the first request."""
    said = round(view.said_tokens(boot.conversation, boot.model))
    rest = boot.first_tokens and boot.first_tokens - said - sum(row.tokens or 0 for row in items)
    return [
        ManifestRow(
            boot.number, "conversation", "what had been said", evidence="observed", tokens=said
        ),
        ManifestRow(boot.number, "unattributed", "the rest of the first request", tokens=rest),
    ]


def _boot_row(view: View, boot: Boot, other: Boot | None) -> BootRow:
    query = "SELECT name FROM subagents WHERE session = ? AND context = ?"
    subagent = view.scope.db.execute(query, (boot.session, boot.context)).fetchone()
    return BootRow(
        boot=boot.number,
        cause=boot.cause,
        subagent=subagent and subagent[0],
        at=moment_of(boot.at_ms),
        version=boot.version,
        model=boot.model,
        evidence=boot.evidence,
        first_request_tokens=boot.first_tokens,
        requests=boot.requests,
        compared_with=f"{other.session_name}:{other.number}" if other else None,
    )


def _one_boot(view: View, condition: str, **values: object) -> Boot | None:
    rows = view.scope.rows(
        f"SELECT {BOOT_COLUMNS} FROM sessions s CROSS JOIN boots t USING (session)"
        f" WHERE {condition} ORDER BY at_ms DESC, s.name LIMIT 1",
        **values,
    )
    return Boot(*rows[0]) if rows else None


def _named_boot(view: View, typed: str) -> Boot:
    session, _, number = typed.partition(":")
    name = find_session(view.scope.db, session)
    boot = _one_boot(
        view, "s.name = :other AND CAST(number AS TEXT) = :n", other=name, n=number or "0"
    )
    if boot is None:
        raise GaugedError(
            f"Session {name} has no boot {number or 0}. Write --against SESSION:NUMBER."
        )
    return boot


def _boot_before(view: View, boot: Boot) -> Boot | None:
    """Like with like: the subagent before, the session's first, or the project's last session."""
    if boot.context:
        earlier = "s.session = :id AND context > 0 AND number < :n"
        return _one_boot(view, earlier, id=boot.session, n=boot.number)
    if boot.number:
        return _one_boot(view, "s.session = :id AND number = 0", id=boot.session)
    like = "project IS :folder AND mode = :how AND number = 0 AND context = 0 AND at_ms < :at"
    return _one_boot(view, like, folder=boot.project, how=boot.mode, at=boot.at_ms)


def _changes(view: View, before: Boot, boot: Boot) -> Iterator[Change]:
    old, new = _at_boot(view, before), _at_boot(view, boot)
    for key in {**old, **new}:
        kind, was, now = Kind(key[0]), old.get(key), new.get(key)
        # Missing from a boot whose record is incomplete is not gone.
        if not (was and now) and is_unknown(kind, boot if was else before):
            continue
        texts = [[entry.text for entry in entries or ()] for entries in (was, now)]
        if texts[0] == texts[1] or None in (*texts[0], *texts[1]):
            continue
        sizes = [view.chars(found[-1]) if found and found[-1] else None for found in texts]
        path = (now or was or [])[-1].path
        yield Change(boot.number, kind, key[1], path, change_of(*sizes), sizes[0], sizes[1])


def is_unknown(kind: str, boot: Boot) -> bool:
    """May the boot have been given items of this kind without a record?"""
    return _COVERED_BY.get(Kind(kind), kind) in boot.unknown.split()


def change_of(before: int | None, after: int | None) -> str:
    if before is None or after is None:
        return "added" if before is None else "removed"
    return "grew" if after > before else "shrank" if after < before else "edited"


def _at_boot(view: View, boot: Boot) -> dict[ItemKey, list[Entry]]:
    entries = defaultdict(list)
    for load in view.loads(boot):
        for entry in view.entries(load.bundle) if load.at_boot else ():
            if entry.kind not in _NOT_COMPARED and entry.form != "removed":
                entries[entry.key].append(entry)
    return entries
