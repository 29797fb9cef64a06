"""Boots and their loads: what each context was given."""

from typing import NamedTuple

import msgspec

from gauged.index.queries.contents import ItemKey
from gauged.index.scope import Scope, within

_BUNDLES = msgspec.msgpack.Decoder(tuple[int, ...])


_SESSION_LOAD = """SELECT session, number, place, at_ms, bundle,
    (SELECT model FROM boots b WHERE b.session = s.session AND b.key = boot)"""


class Boot(NamedTuple):
    session: int
    number: int
    key: int
    session_name: str
    project: str | None
    mode: str
    context: int
    place: int
    at_ms: int | None
    cause: str
    version: str | None
    model: str | None
    first_tokens: int | None
    tokens: int
    """The real size of its first request, less what was said in it."""
    said_tokens: int
    requests: int
    packed_bundles: bytes
    evidence: str
    unknown: str
    carried_tokens: int
    repeated_chars: int
    superseded_chars: int

    @property
    def bundles(self) -> tuple[int, ...]:
        """The bundles that its first request held."""
        return _BUNDLES.decode(self.packed_bundles)

    @property
    def unknown_kinds(self) -> list[str]:
        """The kinds of item that it may have been given without a record."""
        return self.unknown.split()

    @property
    def is_start(self) -> bool:
        """Fresh, and with a first request. A fork begins with a history."""
        return self.cause == "session" and bool(self.first_tokens)


BOOT_COLUMNS = (
    "s.session, t.number, key, s.name, project, mode, context, place, at_ms, cause, t.version,"
    " model, first_tokens, tokens, said_tokens, requests, bundles, t.evidence, unknown,"
    " carried_tokens, repeated_chars, superseded_chars"
)


class SessionLoad(NamedTuple):
    session: int
    number: int
    place: int
    at_ms: int | None
    bundle: int
    model: str | None
    """The model of its boot."""


class WaitingRule(NamedTuple):
    path: str
    text: int
    """The patterns that a path must match for it to load."""
    sessions: int


def select_boots(scope: Scope, source: str, **values: object) -> list[Boot]:
    """`source` joins sessions `s` to boots `t`."""
    return scope.select(Boot, f"SELECT {BOOT_COLUMNS} FROM {source}", **values)


def numbered_boot(scope: Scope, session_name: str, number: str) -> Boot | None:
    return _latest(
        scope, "s.name = :other AND CAST(number AS TEXT) = :n", other=session_name, n=number
    )


def number_of_boot(scope: Scope, key: int | None) -> int | None:
    """`scope` is of one session."""
    query = "SELECT number FROM scope CROSS JOIN boots USING (session) WHERE key = :key"
    number: int | None = scope.value(query, key=key)
    return number


def boot_before(scope: Scope, boot: Boot) -> Boot | None:
    """Like with like: the subagent before, the session's first, or the project's last session."""
    if boot.context:
        earlier = "s.session = :id AND context > 0 AND number < :n"
        return _latest(scope, earlier, id=boot.session, n=boot.number)
    if boot.number:
        return _latest(scope, "s.session = :id AND number = 0", id=boot.session)
    like = "project IS :folder AND mode = :how AND number = 0 AND context = 0 AND at_ms < :at"
    return _latest(scope, like, folder=boot.project, how=boot.mode, at=boot.at_ms)


def _latest(scope: Scope, condition: str, **values: object) -> Boot | None:
    source = f"sessions s CROSS JOIN boots t USING (session) WHERE {condition}"
    found = select_boots(scope, f"{source} ORDER BY at_ms DESC, s.name LIMIT 1", **values)
    return found[0] if found else None


def loads_so_far(scope: Scope) -> list[SessionLoad]:
    """What the scope's sessions had been loaded with by the end of its window, oldest first."""
    source = "scope s CROSS JOIN loads t USING (session) WHERE ifnull(at_ms, -1) <= :until"
    return scope.select(SessionLoad, f"{_SESSION_LOAD} FROM {source} ORDER BY 4, 1, 3")


def pushed_loads(scope: Scope) -> list[SessionLoad]:
    """What was delivered in the window because of the conversation, or after a first request."""
    source = f"{within('loads')} AND (pushed OR NOT at_boot)"
    return scope.select(SessionLoad, f"{_SESSION_LOAD} FROM {source}")


def waiting_rules(scope: Scope) -> list[WaitingRule]:
    """The path rules that sessions had, and that no session in all history ever loaded."""
    return scope.select(
        WaitingRule,
        "SELECT path, max(text), count(DISTINCT session) FROM scope CROSS JOIN unloaded_rules"
        " USING (session) JOIN items USING (bundle) GROUP BY 1 HAVING path NOT IN (SELECT path"
        " FROM items WHERE kind = 'rule' AND path NOT NULL"
        " AND bundle IN (SELECT bundle FROM loads)) ORDER BY 3 DESC, 1",
    )


def waiting_bundles(scope: Scope) -> list[tuple[int, int]]:
    """Each session, with the bundle of the path rules that it had."""
    return scope.rows("SELECT session, bundle FROM scope CROSS JOIN unloaded_rules USING (session)")


def sessions_by_evidence(scope: Scope) -> dict[str, int]:
    """How many sessions have their instruction files `observed`, `reconstructed` or `unknown`."""
    return scope.pairs(
        "SELECT ifnull(b.evidence, 'unknown'), count(*) FROM scope s LEFT JOIN boots b"
        " ON b.session = s.session AND number = 0 WHERE s.evidence NOT NULL GROUP BY 1"
    )


def folders_without_instructions(scope: Scope) -> list[tuple[str, str, str]]:
    """Where instructions went unrecorded: harness, tree and folder, busiest first."""
    return scope.rows(
        "SELECT harness, tree, cwd FROM scope s LEFT JOIN boots b"
        " ON b.session = s.session AND number = 0 WHERE s.evidence NOT NULL AND tree NOT NULL"
        " AND machine IS NULL AND cwd NOT NULL AND ifnull(b.evidence, 'unknown') = 'unknown'"
        " GROUP BY 1, 2, 3 ORDER BY count(*) DESC, max(ended_ms) DESC, 3"
    )


def items_ever_loaded(scope: Scope) -> list[ItemKey]:
    return scope.rows("SELECT DISTINCT kind, name, path FROM items")
