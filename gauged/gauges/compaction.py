"""What did each compaction drop, what had to be read again, and what was carried for nothing?"""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from gauged.core.steps import Kind
from gauged.core.window import moment_of
from gauged.index.queries.boots import Boot
from gauged.index.queries.view import View
from gauged.index.scope import within


class FileTokens(Struct):
    path: str
    tokens: int


class CompactionRow(Struct):
    at: datetime | None
    session: str
    mode: str
    in_subagent: bool
    trigger: str | None
    tokens_before: int | None
    tokens_after: int | None
    """With `tokens_before`: the real size of the context on either side."""
    tokens_dropped: int | None
    files_dropped: list[FileTokens] | None
    read_again: list[FileTokens] | None
    """Reads whose result was the very one that had been dropped."""
    read_again_tokens: int | None


class Share(Struct):
    tokens: int
    out_of: int
    value: float | None


class Waste(Struct):
    """Shares of the tokens that requests carried, in sessions of one mode."""

    mode: str
    unused_tool_schemas: Share
    """Of tools that the session never called. Only where the schemas are on record."""
    repeated_results: Share
    superseded_results: Share


def compactions(view: View) -> list[CompactionRow]:
    rows = view.scope.rows
    found = []
    for session, place, context, at_ms, name, mode, trigger, recorded in rows(
        "SELECT session, place, context, at_ms, name, mode, trigger, tokens_before"
        f" FROM {within('compactions')} ORDER BY at_ms, name"
    ):
        here = {"id": session, "place": place, "context": context}
        boots = "FROM boots WHERE session = :id AND context = :context AND place"
        earlier = rows(
            f"SELECT last_tokens, model {boots} < :place ORDER BY place DESC LIMIT 1", **here
        )
        before, model = earlier[0] if earlier else (None, None)
        before = before or recorded
        (after,) = (rows(f"SELECT first_tokens {boots} = :place", **here) or [(None,)])[0]
        ratio = view.meter.fit(model).tokens_per_char
        dropped, again = (
            [FileTokens(path, round(chars * ratio)) for path, chars in rows(query, **here)]
            for query in (
                (
                    "SELECT path, chars FROM dropped WHERE session = :id AND "
                    "place = :place ORDER BY 2 DESC, 1"
                ),
                "SELECT path, total(chars) FROM reads WHERE session = :id AND again_after = :place"
                " GROUP BY 1 ORDER BY 2 DESC, 1",
            )
        )
        # A transcript can begin at a compaction, with nothing of what went before.
        observed = place > 0 and bool(earlier or dropped)
        found.append(
            CompactionRow(
                *(moment_of(at_ms), name, mode, context > 0, trigger, before, after),
                tokens_dropped=max(0, before - after) if before and after else None,
                files_dropped=dropped if observed else None,
                read_again=again if observed else None,
                read_again_tokens=sum(file.tokens for file in again) if observed else None,
            )
        )
    return found


def waste(view: View) -> list[Waste]:
    scope = view.scope
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0] * 5)
    called = defaultdict(set)
    for session, tool in scope.rows(
        "SELECT session, t.name FROM scope CROSS JOIN last_uses t "
        "USING (session) WHERE kind = 'tool'"
    ):
        called[session].add(tool)
    for boot in view.boots:
        ratio = view.meter.fit(boot.model).tokens_per_char
        known = Kind.TOOL not in boot.unknown.split()
        amounts = (
            boot.carried_tokens,
            boot.repeated_chars * ratio,
            boot.superseded_chars * ratio,
            boot.carried_tokens * known,
            _unused_schemas(view, boot, called[boot.session]) if known else 0,
        )
        totals[boot.mode] = [a + b for a, b in zip(totals[boot.mode], amounts, strict=True)]
    return [
        Waste(
            mode,
            _share(schemas, with_schemas),
            _share(repeated, carried),
            _share(superseded, carried),
        )
        for mode, (carried, repeated, superseded, with_schemas, schemas) in sorted(totals.items())
    ]


def _unused_schemas(view: View, boot: Boot, called: set[str]) -> float:
    total = 0.0
    for load in view.loads(boot):
        entries = view.entries(load.bundle)
        if entries[0].kind in (Kind.TOOL, Kind.MCP_TOOL) and entries[0].form is None:
            tokens = sum(view.tokens(e.text, boot.model) for e in entries if e.name not in called)
            total += tokens * sum(
                cost.total for _, cost in view.carriage(boot.session, load.number)
            )
    return total


def _share(tokens: float, out_of: float) -> Share:
    return Share(round(tokens), round(out_of), round(tokens / out_of, 4) if out_of else None)
