"""What would have made the period cheaper. Each finding has its evidence and what to do."""

from collections.abc import Iterator

from gauged.advice import numbering, wording
from gauged.advice.adviser import Adviser
from gauged.core.costs import Cost
from gauged.core.findings import Finding, Saving
from gauged.core.steps import Cause
from gauged.core.timeline import HOOK_OUTPUT, Source
from gauged.core.words import count, dollars, priced, short
from gauged.gauges.measures.rewrites import by_cause, rewrites
from gauged.index.queries import profile, spend
from gauged.index.queries.profile import Part
from gauged.index.queries.view import View

ADVICE, COLD_CACHE = "advice", "cold_cache"
# Less than this share of the period's cost, or than these carried tokens, is not worth reading.
_LEAST_SHARE, _LEAST_TOKENS = 0.005, 10_000
_LONG_CONTEXT_TOKENS = 200_000
_LEAST_RUNS = 3
_LARGE_RESULT_TOKENS = 1500
_CHANGES: dict[str, tuple[str, str, str]] = {
    Cause.MODEL: (
        "model switch",
        "model switches",
        "Switch early, or give the task to a subagent.",
    ),
    Cause.TOOLS: ("change of tools", "changes of tools", "Set up MCP servers before you start."),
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


def savings(view: View) -> list[Finding]:
    """In one ranking with the advice, the largest first."""
    whole = profile.total(view.once(profile.parts))

    def share(saving: Saving | None) -> float:
        if saving and saving.dollars is not None and whole.dollars:
            return saving.dollars / whole.dollars
        return saving.tokens / whole.tokens if saving and whole.tokens else 0

    measured = (*_cold_returns(view), *_changes(view), *_long_contexts(view), *_outputs(view))
    found = [
        one
        for one in measured
        if one.saving and one.saving.tokens >= _LEAST_TOKENS and share(one.saving) >= _LEAST_SHARE
    ]
    return sorted([*found, *_advice(view)], key=lambda one: (-share(one.saving), one.kind))


def _cold_returns(view: View) -> Iterator[Finding]:
    """A subagent's cache expires while its tool runs, which no fresh session would mend."""
    cold = [r for r in view.once(rewrites) if r.cause == Cause.EXPIRED and not r.subagent]
    tokens = sum(row.tokens for row in cold)
    known = [(r.dollars, r.fresh_start_dollars or 0) for r in cold if r.dollars is not None]
    message = f"{count(len(cold), 'return')} to a cold cache rewrote {short(tokens)} tokens"
    paid = sum(cost for cost, _ in known) if known else None
    if known:
        fresh, left_out = sum(afresh for _, afresh in known), len(cold) - len(known)
        message += f", {priced(paid, left_out)}"
        if fresh < (paid or 0) and not left_out:
            message += f"; a fresh session would have cost at most {dollars(fresh)}"
    action = "Use /clear after breaks."
    # A fresh session may find its boot cached, so all that was paid bounds the saving.
    saving = Saving(paid and round(paid, 6), tokens, is_upper_bound=True)
    yield Finding(COLD_CACHE, message, "gauged show cache", action=action, saving=saving)


def _changes(view: View) -> Iterator[Finding]:
    for row in by_cause(view):
        if row.cause in _CHANGES:
            one, many, action = _CHANGES[row.cause]
            message = f"{count(row.rewrites, one, many)} rewrote {short(row.tokens)} cached tokens"
            saving = Saving(row.extra_dollars, row.tokens, is_upper_bound=True)
            kind = f"cache_{row.cause}"
            yield Finding(kind, message, "gauged show cache", action=action, saving=saving)


def _long_contexts(view: View) -> Iterator[Finding]:
    cost, requests = Cost(), 0
    for tariff, how_many, tokens in spend.beyond(view.scope, _LONG_CONTEXT_TOKENS):
        cost.add(view.meter.per_token(tariff, (0, 0, 0, tokens)))
        requests += how_many
    yield Finding(
        "long_context",
        f"{count(requests, 'request')} carried {short(cost.total)} tokens beyond their first "
        f"{short(_LONG_CONTEXT_TOKENS)}",
        "gauged profile --by session",
        action="Use /clear or /compact between tasks.",
        saving=_saving(cost, is_upper_bound=False),
    )


def _outputs(view: View) -> Iterator[Finding]:
    outputs = profile.grouped(view.once(profile.parts), _maker)
    for (kind, name), amount in sorted(outputs.items()):
        each = amount.entered / (amount.blocks or 1)
        if (
            not kind
            or amount.blocks < _LEAST_RUNS
            or (kind != "hook" and each < _LARGE_RESULT_TOKENS)
        ):
            continue
        subject, verb, action = {
            "command": ("A command", "printed", "Make it quieter, or pipe it through tail."),
            "tool": ("A tool", "returned", "Ask it for less, or leave it to a subagent."),
            "hook": ("A hook", "added", "Have it print less, or less often."),
        }[kind]
        yield Finding(
            f"{kind}_output",
            f"{subject} {verb} {short(each)} tokens a run, {count(amount.blocks, 'time')}",
            "gauged show pushes" if kind == "hook" else "gauged profile --by tool",
            [name],
            action,
            _saving(amount.carried, is_upper_bound=True),
            subject,
        )


def _maker(part: Part) -> tuple[str, str]:
    """What made a block, if its output could be made shorter."""
    label = part.label
    if label.source is Source.PUSH and label.note == HOOK_OUTPUT:
        return "hook", label.command or ""
    if label.source is not Source.TOOL_RESULT or label.note or label.agent or label.skill:
        return "", ""
    return (
        ("command", label.command)
        if label.command
        else ("tool" if label.tool else "", label.tool or "")
    )


def _advice(view: View) -> Iterator[Finding]:
    """Advice is about today, and ranks by what its items cost in the period."""
    if not view.is_current:
        return
    numbering.keep_numbers(view.once(Adviser))
    for plan in view.once(Adviser).plans:
        advice, cost = plan.advice, Cost()
        if view.scope.filter.project and advice.project not in (None, view.scope.filter.project):
            continue
        texts = {(entry.kind, entry.name) for entry in plan.entries}
        for entry, carried in view.carried.items():
            if (entry.kind, entry.name) in texts:
                cost.add(carried)
        headline, subject = wording.nameless_headline(advice)
        yield Finding(
            ADVICE,
            f"{headline}: 0 of {count(advice.uses.out_of, 'session')}",
            f"gauged why {advice.number}",
            [item.name for item in advice.items],
            f"Run gauged apply {advice.number}, for {short(advice.saving.tokens)} less a boot.",
            _saving(cost, is_upper_bound=advice.is_rough or advice.project is not None),
            subject,
        )


def _saving(cost: Cost, *, is_upper_bound: bool) -> Saving:
    return Saving(cost.rounded().dollars, round(cost.total), is_upper_bound)
