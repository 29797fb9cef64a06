"""What would have made the period cheaper. Each finding has its evidence and what to do."""

from collections import defaultdict
from collections.abc import Iterator

from gauged.advice import numbering, wording
from gauged.advice.adviser import Adviser, Ranking
from gauged.core.costs import Cost, known_sum
from gauged.core.findings import Finding, Saving
from gauged.core.privacy import Own
from gauged.core.steps import Cause, Kind
from gauged.core.timeline import HOOK_OUTPUT, LARGE, Source
from gauged.core.words import count, dollars, priced, short
from gauged.gauges.measures import settings
from gauged.gauges.measures.rewrites import RewriteRow, rewrites
from gauged.gauges.measures.selection import selection_of
from gauged.gauges.measures.stacks import COMMAND
from gauged.harnesses import registry
from gauged.index.queries import profile, spend
from gauged.index.queries.profile import Part
from gauged.index.queries.view import View

ADVICE, COLD_CACHE = "advice", "cold_cache"
# Less than this share of the period's cost, or than these carried tokens, is not worth reading.
_LEAST_SHARE, _LEAST_TOKENS = 0.005, 10_000
_LEAST_RUNS = 3
_DIGITS = 6
_READERS = ("cat", "nl", "sed", "Get-Content")
_READ_LESS = "Ask for parts, or leave it to a subagent."
_OUTPUTS = {
    COMMAND: ("A command", "printed", "Make it quieter, or pipe it through tail."),
    Kind.MCP_TOOL: ("A tool", "returned", "Ask it for less, or leave it to a subagent."),
    Kind.TOOL: ("A tool", "returned", _READ_LESS),
    Kind.HOOK: ("A hook", "added", "Have it print less, or less often."),
}
_CHANGES: dict[str, tuple[str, str, str]] = {
    "wait": (
        "wait in mid-turn",
        "waits in mid-turn",
        "Run slow work in the background, and answer prompts soon.",
    ),
    "subagent": (
        "return to an idle subagent",
        "returns to an idle subagent",
        "Start a fresh one for a new task.",
    ),
    Cause.MODEL: (
        "model switch",
        "model switches",
        "Switch early, or give the task to a subagent.",
    ),
    Cause.TOOLS: ("change of tools", "changes of tools", "Load tools and servers early."),
    Cause.SYSTEM: (
        "change of system prompt",
        "changes of system prompt",
        "Restart or reconfigure early in a session, not late.",
    ),
    Cause.SETTINGS: (
        "change of effort or speed",
        "changes of effort or speed",
        "Choose at the start.",
    ),
}


class _OfBuiltIn(Finding):
    names: list[Own] = []  # noqa: RUF012


def savings(view: View) -> list[Finding]:
    """In one ranking with the advice, the largest first."""
    whole, found = view.once(profile.whole), list(_advice(view))
    are_several = len(view.by_harness) > 1
    for its in view.by_harness:
        for one in _measured(its):
            one.harness = its.harness.name
            if are_several or view.scope.filter.harness:
                one.run = f"{one.run} --harness {one.harness}"
            if are_several:
                one.message = f"{its.harness.title}: {one.message}"
            found.append(one)
    return sorted(found, key=lambda one: (-_share(one.saving, whole), one.kind))


def _share(saving: Saving | None, whole: profile.Amount) -> float:
    if saving and saving.dollars is not None and whole.dollars:
        return saving.dollars / whole.dollars
    return saving.tokens / whole.tokens if saving and whole.tokens else 0


def _measured(view: View) -> Iterator[Finding]:
    """For one harness."""
    whole, period = view.once(profile.whole), selection_of(view).options(view.now)
    measured = [*_rewrites(view), *_long_contexts(view), *settings.unused(view)]
    measured += _outputs(view) if profile.is_mostly_explained(view) else ()
    for one in measured:
        one.run = f"{one.run}{period}"
        is_large = one.saving and one.saving.tokens >= _LEAST_TOKENS
        if is_large and _share(one.saving, whole) >= _LEAST_SHARE:
            yield one


def _rewrites(view: View) -> Iterator[Finding]:
    """Where the cache had expired anyway, no change is to blame."""
    groups = defaultdict(list)
    for row in view.once(rewrites):
        pause = "wait" if not row.follows_prompt else "subagent" if row.subagent else COLD_CACHE
        groups[pause if row.was_cold else row.cause].append(row)
    if returns := groups[COLD_CACHE]:
        yield _cold_returns(returns)
    for cause, (one, many, action) in _CHANGES.items():
        tokens = sum(row.tokens for row in groups[cause])
        message = f"{count(len(groups[cause]), one, many)} rewrote {short(tokens)} cached tokens"
        extra = known_sum((row.extra_dollars for row in groups[cause]), _DIGITS)
        saving = Saving(extra, tokens, is_upper_bound=True)
        yield Finding(f"cache_{cause}", message, "gauged show cache", action=action, saving=saving)


def _cold_returns(rows: list[RewriteRow]) -> Finding:
    tokens = sum(row.tokens for row in rows)
    paid = known_sum((row.dollars for row in rows), _DIGITS)
    fresh = known_sum((row.fresh_start_dollars for row in rows), _DIGITS)
    unpriced = sum(row.dollars is None for row in rows)
    message = f"{count(len(rows), 'return')} to a cold cache rewrote {short(tokens)} tokens"
    if paid is not None:
        message += f", {priced(paid, unpriced)}"
    if paid and fresh is not None and fresh < paid and not unpriced:
        message += f"; a fresh session would have cost at most {dollars(fresh)}"
    # A fresh session may find its boot cached, so all that was paid bounds the saving.
    saving, action = Saving(paid, tokens, is_upper_bound=True), "Use /clear after breaks."
    return Finding(COLD_CACHE, message, "gauged show cache", action=action, saving=saving)


def _long_contexts(view: View) -> Iterator[Finding]:
    cost, requests = Cost(), 0
    for tariff, how_many, tokens in spend.beyond(view.scope, spend.LONG_CONTEXT_TOKENS):
        cost.add(view.meter.per_token(tariff, (0, 0, 0, tokens)))
        requests += how_many
    yield Finding(
        "long_context",
        f"{count(requests, 'request')} had a context of over 200k tokens",
        "gauged show sessions --sort 200k",
        action="Use /clear or /compact between tasks.",
        saving=_saving(cost, is_upper_bound=False),
    )


def _outputs(view: View) -> Iterator[Finding]:
    """Only the large results count, so that many short runs cannot hide them."""
    parts = profile.parts_that_made(view, (LARGE, HOOK_OUTPUT))
    runs = profile.grouped(parts, _maker)
    outputs = profile.grouped((p for p in parts if p.label.note in (LARGE, HOOK_OUTPUT)), _maker)
    for (kind, name), amount in sorted(outputs.items()):
        if kind and amount.blocks >= _LEAST_RUNS:
            subject, verb, action = _OUTPUTS[kind]
            if kind == COMMAND and name in _READERS:
                action = _READ_LESS
            each, in_all = short(amount.entered / amount.blocks), runs[kind, name].blocks
            some = f"{amount.blocks:,}" if amount.blocks < in_all else "each"
            yield (_OfBuiltIn if kind == Kind.TOOL else Finding)(
                f"{'tool' if kind == Kind.MCP_TOOL else kind}_output",
                f"{subject} {verb} about {each} tokens in {some} of its {in_all:,} runs",
                "gauged show pushes" if kind == Kind.HOOK else "gauged profile --by tool",
                [name],
                action,
                _saving(amount.carried, is_upper_bound=True),
                subject,
                None if kind == Kind.HOOK else f"{kind}:{name}",
            )


def _maker(part: Part) -> tuple[str, str]:
    """What made a block, if its output could be made shorter."""
    label = part.label
    if label.source is Source.PUSH and label.note == HOOK_OUTPUT:
        return Kind.HOOK, label.command or ""
    if label.source is not Source.TOOL_RESULT or not label.tool or label.agent or label.skill:
        return "", ""
    if label.command:
        return COMMAND, label.command
    return Kind.MCP_TOOL if label.server else Kind.TOOL, label.tool


def adviser_of(view: View) -> Adviser | None:
    return Adviser(contents) if (contents := view.of_default_harness) else None


def shown_advice(view: View) -> Ranking | None:
    """Advice is about today. Once measured it counts as shown, which fixes its numbers."""
    if not (view.is_current and (adviser := view.once(adviser_of))):
        return None
    numbering.keep_numbers(adviser)
    return adviser.ranking.about(view.scope.filter.project)


def _advice(view: View) -> Iterator[Finding]:
    """It ranks by what its items cost in the period."""
    if not ((shown := view.once(shown_advice)) and (adviser := view.once(adviser_of))):
        return
    its = view.by_harness[0]
    costs = its.carried if its.harness is registry.default() else {}
    for plan in adviser.plans:
        advice, cost = plan.advice, Cost()
        if advice not in shown.rows:
            continue
        texts = {(entry.kind, entry.name) for entry in plan.entries}
        for entry, carried in costs.items():
            if (entry.kind, entry.name) in texts:
                cost.add(carried)
        headline, subject = wording.nameless_headline(advice)
        yield Finding(
            ADVICE,
            f"{headline}: no use in {count(advice.uses.out_of, 'session')}",
            f"gauged why {advice.number}",
            [item.name for item in advice.items],
            f"Run gauged apply {advice.number}, for {short(advice.saving.tokens)} less a request.",
            _saving(cost, is_upper_bound=advice.is_rough or advice.project is not None),
            subject,
            str(advice.number),
        )


def _saving(cost: Cost, *, is_upper_bound: bool) -> Saving:
    return Saving(cost.rounded().dollars, round(cost.total), is_upper_bound)
