"""Findings for a harness whose settings gauged does not edit. Each names the setting to change."""

from collections import defaultdict
from collections.abc import Iterator
from os.path import exists

from gauged.core.costs import Cost
from gauged.core.findings import Finding, Saving
from gauged.core.steps import SERVER, Kind
from gauged.core.words import count
from gauged.index.queries.memories import has_any_return
from gauged.index.queries.use import Use
from gauged.index.queries.view import View

_LEAST_SESSIONS = 10
_ITEMS = {Kind.SKILL: ("skill", "skills"), SERVER: ("MCP server", "tools")}
"""What each is called, and the table that lists it."""


def cuts(view: View) -> Iterator[Finding]:
    """What the harness cut short without a word."""
    advice = view.harness.boots.when_cut
    sessions: dict[tuple[str, str], set[int]] = defaultdict(set)
    for boot in view.boots_in_use if advice else ():
        for load in view.loads(boot):
            if not view.kinds(load.bundle).isdisjoint(advice):
                for entry in (one for one in view.entries(load.bundle) if one.form == "cut"):
                    sessions[entry.kind, entry.path or entry.name].add(boot.session)
    for kind, action in advice.items():
        # Nothing can be done about a file that is no longer on this disk.
        if its := {p: some for (of, p), some in sessions.items() if of == kind and exists(p)}:
            affected = count(len(set().union(*its.values())), "session")
            yield Finding(
                f"{kind}_cut",
                f"{view.harness.title} cut {view.harness.instruction_files} short in {affected}. "
                f"{action}",
                f"gauged boot FOLDER --harness {view.harness.name}",
                sorted(its),
            )


def unused(view: View) -> Iterator[Finding]:
    """What was carried in the period, and has no use in all of the harness's history."""
    rules = view.harness.boots
    if not rules.when_unused:
        return
    use = view.once(Use)
    idle = [r for r in use.rows if not r.ever_used and (r.offered or 0) >= _LEAST_SESSIONS]
    for kind, (noun, table) in _ITEMS.items():
        if rows := [row for row in idle if row.kind == kind]:
            least = min(row.offered or 0 for row in rows)
            message = f"{count(len(rows), noun)} had no use in {least:,} or more sessions"
            costs = [row.carried or Cost() for row in rows]
            yield _finding(view, kind, message, table, costs, [row.name for row in rows])
    if not any(kind == Kind.AGENT for kind, _ in use.last_used):
        said = "No subagent was ever started, and {} carried the tools for that"
        yield from _unused_feature(view, Kind.AGENT, said, "tools")
    if not has_any_return(view.scope):
        said = "No memory was ever read, reused or cited, and {} carried the guide"
        yield from _unused_feature(view, Kind.MEMORY, said, "memory")


def _unused_feature(view: View, kind: Kind, message: str, table: str) -> Iterator[Finding]:
    """`message` has a place for the number of sessions that carried its parts."""
    names = view.harness.boots.parts_of.get(kind, ())
    parts = {entry: cost for entry, cost in view.carried.items() if entry[:2] in names}
    sessions = {
        boot.session
        for boot in view.boots_in_use
        if any(entry in parts for bundle in boot.bundles for entry in view.entries(bundle))
    }
    if len(sessions) >= _LEAST_SESSIONS:
        said = message.format(count(len(sessions), "session"))
        yield _finding(view, kind, said, table, list(parts.values()), [])


def _finding(
    view: View, kind: str, message: str, table: str, costs: list[Cost], names: list[str]
) -> Finding:
    whole = Cost()
    for cost in costs:
        whole.add(cost)
    saving = Saving(whole.rounded().dollars, round(whole.total), is_upper_bound=False)
    action = view.harness.boots.when_unused[kind]
    return Finding(f"unused_{kind}", message, f"gauged show {table}", names, action, saving)
