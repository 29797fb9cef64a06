"""What was each context of one session given, and how does that differ from the boot before?"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gauged.core.costs import Cost
from gauged.core.errors import GaugedError
from gauged.core.privacy import Model, Own, Term, Version
from gauged.core.steps import UNKNOWN, Kind
from gauged.core.window import moment_of
from gauged.index.queries.boots import Boot, boot_before, numbered_boot
from gauged.index.queries.differences import change_of, differences
from gauged.index.queries.sessions import subagent_names
from gauged.index.queries.view import View
from gauged.index.scope import find_session
from gauged.index.tables import Load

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


class ManifestRow(Struct):
    boot: int
    kind: Own
    name: str
    path: str | None = None
    evidence: Own = UNKNOWN
    chars: int | None = None
    tokens: int | None = None
    form: Term | None = None
    origin: Term | None = None
    owner: str | None = None
    hash: str | None = None
    at: datetime | None = None
    carried: Cost | None = None


class Change(Struct):
    boot: int
    kind: Own
    name: str
    path: str | None
    change: Own
    chars_before: int | None
    chars: int | None


class BootRow(Struct):
    boot: int
    cause: Own
    subagent: str | None
    at: datetime | None
    version: Version | None
    model: Model | None
    evidence: Own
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
    subagents = subagent_names(view.scope)
    for boot in sorted(chosen, key=lambda boot: boot.number):
        other = named or boot_before(view.scope, boot)
        found.boots.append(_boot_row(boot, other, subagents))
        rows = [(load, row) for load in view.loads(boot) for row in _rows(view, boot, load)]
        items = [row for load, row in rows if load.at_boot]
        items += _unknowns(boot, {row.kind for row in items})
        found.rows.extend(sorted(items, key=lambda row: _ORDER[row.kind]))
        found.rows.extend(_rest(boot, items))
        found.later.extend(row for load, row in rows if not load.at_boot)
        found.changes.extend(_changes(view, other, boot) if other else ())
    return found


def _rows(view: View, boot: Boot, load: Load) -> Iterator[ManifestRow]:
    for entry in view.entries(load.bundle):
        row = ManifestRow(boot.number, entry.kind, entry.name, entry.path)
        row.origin, row.owner = entry.origin, entry.owner
        if entry.text is not None:
            cost = view.cost_of(boot.session, load.number, entry)
            row.evidence, row.form, row.at = load.evidence, entry.form, moment_of(load.at_ms)
            row.chars, row.hash = view.chars(entry.text), f"{entry.text:016x}"
            row.tokens, row.carried = round(view.tokens(entry.text, boot.model)), cost.rounded()
        yield row


def _unknowns(boot: Boot, listed: set[str]) -> Iterator[ManifestRow]:
    for kind in boot.unknown_kinds:
        name = _UNKNOWN_NAMES[Kind(kind)]
        yield ManifestRow(boot.number, kind, f"(other {name})" if kind in listed else f"({name})")


def _rest(boot: Boot, items: list[ManifestRow]) -> Iterator[ManifestRow]:
    """These two rows bring the tokens to the real size of the first request."""
    said = boot.said_tokens
    rest = boot.first_tokens and boot.first_tokens - said - sum(row.tokens or 0 for row in items)
    row = ManifestRow(boot.number, "conversation", "what had been said", tokens=said)
    yield replace(row, evidence="observed")
    yield ManifestRow(boot.number, "unattributed", "the rest of the first request", tokens=rest)


def _boot_row(boot: Boot, other: Boot | None, subagents: dict[tuple[int, int], str]) -> BootRow:
    return BootRow(
        boot=boot.number,
        cause=boot.cause,
        subagent=subagents.get((boot.session, boot.context)),
        at=moment_of(boot.at_ms),
        version=boot.version,
        model=boot.model,
        evidence=boot.evidence,
        first_request_tokens=boot.first_tokens,
        requests=boot.requests,
        compared_with=f"{other.session_name}:{other.number}" if other else None,
    )


def _named_boot(view: View, typed: str) -> Boot:
    session, _, number = typed.partition(":")
    name = find_session(view.scope.db, session)
    if boot := numbered_boot(view.scope, name, number or "0"):
        return boot
    raise GaugedError(f"Session {name} has no boot {number or 0}. Write --against SESSION:NUMBER.")


def _changes(view: View, before: Boot, boot: Boot) -> Iterator[Change]:
    for (kind, name, _), old, new, is_sure in differences(view, before, boot):
        if is_sure and kind not in _NOT_COMPARED and (last := new or old):
            was, now = (view.chars(entry.text) if entry else None for entry in (old, new))
            yield Change(boot.number, kind, name, last.path, change_of(was, now), was, now)
