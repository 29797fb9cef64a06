"""What happened to memories and instruction files, in all history."""

from typing import NamedTuple

from gauged.index.scope import SELECTED, Scope, within


class MemoryEvent(NamedTuple):
    """A read of a memory, or a reuse of its words."""

    path: str
    at_ms: int | None
    session: int
    mode: str
    project: str | None
    what: str
    """The read's `Outcome`, or the channel of the reuse."""
    in_tool_input: bool
    is_selected: bool


class Chance(NamedTuple):
    """A session that could have used a memory folder."""

    started_ms: int
    session: int
    mode: str


class Instruction(NamedTuple):
    """The latest known text of one of a project's instruction files."""

    project: str
    path: str
    text: int
    since_ms: int


class Delivery(NamedTuple):
    """A session was loaded with a file's text, or read it."""

    path: str
    session: int
    at_ms: int | None


class ServerCall(NamedTuple):
    session_name: str
    mode: str
    at_ms: int | None
    action: str
    """`write` or `retrieve`."""
    packed_texts: bytes
    is_selected: bool


def memory_reuse(scope: Scope) -> list[MemoryEvent]:
    return scope.select(
        MemoryEvent,
        f"SELECT e.name, at_ms, session, mode, project, channel, in_tool_input, {SELECTED}"
        " FROM reuses e CROSS JOIN sessions USING (session)"
        " WHERE kind IN ('memory', 'memory_index')",
    )


def chances(scope: Scope, folder: str) -> list[Chance]:
    """Oldest first."""
    query = "SELECT started_ms, session, mode FROM scopes WHERE scope = :folder"
    return scope.select(Chance, f"{query} AND started_ms NOT NULL ORDER BY 1", folder=folder)


def instructions(scope: Scope) -> list[Instruction]:
    """The instruction files of the scope's projects."""
    return scope.select(
        Instruction,
        "SELECT scope, name, text, max(since_ms) FROM first_seen WHERE kind = 'instruction'"
        " AND scope IN (SELECT project FROM scope) GROUP BY 1, 2",
    )


def last_seen_ms(scope: Scope, text: int) -> int:
    """When a session last loaded, read or wrote this text. 0 if that is unknown."""
    return scope.value("SELECT max(at_ms) FROM versions WHERE text = :text", text=text) or 0


def deliveries(scope: Scope) -> list[Delivery]:
    return scope.select(
        Delivery, "SELECT name, session, at_ms FROM versions WHERE how != 'written'"
    )


def server_calls(scope: Scope, server: str) -> list[ServerCall]:
    """The calls to a memory server, oldest first."""
    return scope.select(
        ServerCall,
        f"SELECT name, mode, at_ms, action, texts, {SELECTED} FROM store_calls"
        " JOIN sessions USING (session) WHERE server = :server ORDER BY at_ms, name, number",
        server=server,
    )


def skill_bodies(scope: Scope) -> list[tuple[str, int]]:
    """The name and the text of each skill body that a session had in the window."""
    return scope.rows(f"SELECT t.name, text FROM {within('versions')} AND kind = 'skill_body'")


def recalls(scope: Scope) -> list[Delivery]:
    """The memories that the harness put into a context by itself."""
    query = "SELECT name, session, at_ms FROM versions WHERE folder NOT NULL"
    return scope.select(Delivery, f"{query} AND kind = 'memory' AND how = 'loaded'")


def project_of(scope: Scope, session: int) -> str | None:
    found: str | None = scope.value("SELECT project FROM sessions WHERE session = :id", id=session)
    return found


def literal_uses(scope: Scope) -> list[MemoryEvent]:
    """Their `what` is `literal`, or `unexplained literal` if no delivery is on record."""
    return scope.select(
        MemoryEvent,
        "SELECT e.name, at_ms, session, mode, project, iif(channel = 'unexplained',"
        f" 'unexplained literal', 'literal'), in_tool_input, {SELECTED}"
        " FROM literal_uses e CROSS JOIN sessions USING (session)",
    )


def citations(scope: Scope) -> list[MemoryEvent]:
    return scope.select(
        MemoryEvent,
        f"SELECT path, at_ms, session, mode, project, 'cited', 0, {SELECTED}"
        " FROM citations CROSS JOIN sessions USING (session)",
    )


def has_any_return(scope: Scope) -> bool:
    """Was any memory ever read, reused or cited?"""
    query = "SELECT 1 FROM reads WHERE memory_folder NOT NULL UNION ALL SELECT 1 FROM citations"
    return bool(scope.value(f"{query} LIMIT 1") or memory_reuse(scope) or literal_uses(scope))
