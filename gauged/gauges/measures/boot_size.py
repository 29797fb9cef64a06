"""What does a session start with, and how much of that goes unused? Never pooled across modes."""

import functools
import statistics
from collections import Counter, defaultdict
from typing import NamedTuple

from msgspec import Struct

from gauged.core import words
from gauged.core.costs import Cost
from gauged.core.items import Key
from gauged.core.privacy import Own, Term
from gauged.core.rates import Rate, rate
from gauged.core.steps import SERVER, Kind, Mode
from gauged.core.timeline import Source
from gauged.core.window import DAY_MS
from gauged.core.words import percent
from gauged.gauges.measures.selection import UNUSED_AFTER_DAYS
from gauged.index.queries import profile
from gauged.index.queries.boots import Boot
from gauged.index.queries.contents import Entry, ItemKey
from gauged.index.queries.starts import share_of_input
from gauged.index.queries.use import Use
from gauged.index.queries.view import View


class _Group(NamedTuple):
    name: str
    """Empty for the instruction files, which each harness has its own name for."""
    kinds: tuple[Kind, ...]
    recorded_with: Kind | None
    can_be_used: bool

    def named(self, view: View) -> str:
        return self.name or view.harness.instruction_part


_GROUPS = (
    _Group("system prompt", (Kind.SYSTEM_PROMPT,), Kind.SYSTEM_PROMPT, False),
    _Group("built-in tools", (Kind.TOOL,), Kind.TOOL, True),
    _Group("", (Kind.INSTRUCTION, Kind.IMPORT, Kind.RULE), Kind.INSTRUCTION, False),
    _Group("memory index", (Kind.MEMORY_INDEX, Kind.MEMORY), Kind.INSTRUCTION, False),
    _Group("skill listing", (Kind.SKILL,), Kind.SKILL, True),
    _Group("agent listing", (Kind.AGENT,), Kind.AGENT, True),
    _Group("MCP servers", (Kind.MCP_TOOL, Kind.MCP_INSTRUCTIONS), Kind.TOOL, True),
    _Group("other hooks", (Kind.HOOK,), Kind.HOOK, False),
    _Group("harness notes", (Kind.REMINDER, Kind.FRAMING), Kind.SYSTEM_PROMPT, False),
)
_GROUP_OF: dict[str, _Group] = {kind: group for group in _GROUPS for kind in group.kinds}


class Part(Struct):
    name: Own
    sessions: int
    """The starts that have this part on record."""
    tokens: int | None
    """What is on record, as a mean over every start, so that the parts add up."""
    is_whole: bool
    """False if some start recorded none of it or only a part: `tokens` is a lower bound."""
    unused_tokens: int | None
    used: Rate | None
    tokens_where_known: int | None
    """The mean over `sessions` alone."""


class BootCost(Struct):
    mode: Own
    sessions: int
    """Fresh starts with a first request. Forks start with a history, and are left out."""
    boots: int
    """These, and forks, subagents and what followed compactions."""
    typical_tokens: int
    """The median first request, less what was said in it."""
    parts: list[Part]
    unattributed_tokens: int
    mean_tokens: int
    """What the parts and `unattributed_tokens` add up to."""


class Tile(Struct):
    group: Own
    state: Own
    """`used` lately, `idle` since, `never` used, or `untraced`: its use would leave no trace."""
    kind: Own
    name: str
    path: str | None
    origin: Term | None
    tokens: float = 0


class BootBill(Struct):
    """What the requests of a period paid for carrying their boots."""

    whole: Cost
    """All of every boot, itemised or not, times the requests that carried it."""
    of_input: Rate
    """`whole` as a share of all the tokens that were sent."""
    boots_unsized: int
    """Boots that `whole` leaves out, because the size of their first request is unknown."""
    itemised: Cost
    """The part of `whole` whose text is on record."""
    itemised_never_used: Cost
    loaded: Cost
    """All text on record that was loaded, at a boot or later."""
    never_used: Cost
    """The part of `loaded` that went to skills, agents, tools and servers with no use ever."""


def boot_costs(view: View) -> list[BootCost]:
    used = _lately_used(view)
    costs = []
    for mode in Mode:
        boots = [boot for boot in view.boots if boot.mode == mode]
        if starts := [boot for boot in boots if boot.is_start]:
            costs.append(_boot_cost(view, starts, len(boots), used))
    return costs


def boot_bill(view: View) -> BootBill:
    use = view.once(Use)
    boots = (
        part for part in view.once(profile.parts_by_source) if part.label.source is Source.BOOT
    )
    whole = profile.total(boots).carried.rounded()
    unsized = sum(boot.requests > 0 and not boot.first_tokens for boot in view.boots_in_use)
    itemised = _with_never_used(view.carried_from_boot, use)
    if itemised[0].total > whole.total:
        itemised = _fitted_to(whole, *itemised)
    loaded = _with_never_used(view.carried, use)
    return BootBill(whole, share_of_input(view, whole), unsized, *itemised, *loaded)


def _fitted_to(whole: Cost, itemised: Cost, never_used: Cost) -> tuple[Cost, Cost]:
    """Items are estimated and the whole is measured, so the estimate gives way."""
    scaled = Cost()
    scaled.add(whole, never_used.total / itemised.total)
    return whole, scaled.rounded()


def _with_never_used(carried: dict[Entry, Cost], use: Use) -> tuple[Cost, Cost]:
    loaded, never_used = Cost(), Cost()
    for entry, cost in carried.items():
        loaded.add(cost)
        group = _GROUP_OF.get(entry.kind)
        if group and group.can_be_used and Use.own_key(entry) not in use.last_used:
            never_used.add(cost)
    return loaded.rounded(), never_used.rounded()


def tiles(view: View, cost: BootCost) -> list[Tile]:
    """The parts of that cost, item by item, largest first."""
    starts = [boot for boot in view.boots if boot.mode == cost.mode and boot.is_start]
    loads = Counter((bundle, boot.model) for boot in starts for bundle in boot.bundles)
    used, use = _lately_used(view), view.once(Use)
    found: dict[ItemKey, Tile] = {}
    for (bundle, model), times in loads.items():
        for entry in view.entries(bundle):
            if entry.is_held and (group := _GROUP_OF.get(entry.kind)):
                key = Use.own_key(entry)
                state = "used" if key in used else "idle" if key in use.last_used else "never"
                state = state if group.can_be_used else "untraced"
                new = Tile(
                    group.named(view), state, entry.kind, entry.name, entry.path, entry.origin
                )
                tile = found.setdefault(entry.key, new)
                tile.tokens += view.tokens(entry.text, model) * times / len(starts)
    return sorted(found.values(), key=lambda tile: (-tile.tokens, tile.name))


def _lately_used(view: View) -> set[Key]:
    (since_ms, until_ms), use = view.scope.filter.window, view.once(Use)
    cutoff_ms = min(since_ms or 0, (until_ms or view.now_ms) - UNUSED_AFTER_DAYS * DAY_MS)
    if until_ms and until_ms < view.now_ms:
        return use.used_since(cutoff_ms)
    return {key for key, at_ms in use.last_used.items() if at_ms >= cutoff_ms}


def _boot_cost(view: View, starts: list[Boot], boots: int, used: set[Key]) -> BootCost:
    sums = functools.cache(functools.partial(_by_group, view, used))
    totals: dict[_Group | None, list[float]] = defaultdict(lambda: [0.0, 0.0])
    known: Counter[_Group | None] = Counter()
    recorded: Counter[_Group | None] = Counter()
    alike = Counter((boot.bundles, boot.model, boot.unknown) for boot in starts)
    for (bundles, model, unknown), times in alike.items():
        seen: set[_Group | None] = {g for g in _GROUPS if g.recorded_with not in unknown.split()}
        recorded.update(dict.fromkeys(seen, times))
        for bundle in bundles:
            for group, (tokens, unused) in sums(bundle, model).items():
                seen.add(group)
                totals[group][0] += tokens * times
                totals[group][1] += unused * times
        known.update(dict.fromkeys(seen, times))
    sizes = [boot.tokens for boot in starts]
    held = {bundle for bundles, _, _ in alike for bundle in bundles}
    offered: dict[_Group | None, set[Key]] = defaultdict(set)
    for entry in {entry for bundle in held for entry in view.entries(bundle)}:
        if entry.is_held:
            is_served = entry.kind == Kind.MCP_TOOL
            key = (SERVER, entry.owner or "") if is_served else Use.own_key(entry)
            offered[_GROUP_OF.get(entry.kind)].add(key)
    parts = []
    for group in _GROUPS:
        tokens, unused = (round(total / len(starts)) for total in totals[group])
        judged = group.can_be_used and known[group]
        parts.append(
            Part(
                group.named(view),
                known[group],
                tokens if known[group] else None,
                recorded[group] == len(starts),
                unused if judged else None,
                rate(len(offered[group] & used), len(offered[group])) if judged else None,
                round(totals[group][0] / known[group]) if known[group] else None,
            )
        )
    typical, mean = round(statistics.median(sizes)), round(statistics.mean(sizes))
    rest = mean - sum(part.tokens or 0 for part in parts)
    return BootCost(starts[0].mode, len(starts), boots, typical, parts, rest, mean)


def _by_group(
    view: View, used: set[Key], bundle: int, model: str | None
) -> dict[_Group | None, list[float]]:
    sums: dict[_Group | None, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for entry in view.entries(bundle):
        if entry.is_held:
            tokens, pair = view.tokens(entry.text, model), sums[_GROUP_OF.get(entry.kind)]
            pair[0] += tokens
            pair[1] += 0 if Use.own_key(entry) in used else tokens
    return sums


def described(carried: BootBill) -> str:
    whole = carried.whole
    if not whole.total:
        return "Its cost is unknown: no first request has a usable size." * bool(
            carried.boots_unsized
        )
    said = (
        f"Start-up text took {'at least ' * bool(carried.boots_unsized)}{words.cost(whole)}, "
        f"{percent(carried.of_input.value)} of all input."
    )
    itemised, never = (
        part.total / whole.total for part in (carried.itemised, carried.itemised_never_used)
    )
    is_whole = itemised > 0.99
    if not is_whole:
        known = f"only {percent(itemised)}" if itemised else "none"
        said += f" The transcripts record the text of {known} of it."
    if never:
        said += f" Things never used were {'at least ' * (not is_whole)}{percent(never)} of it."
    return said
