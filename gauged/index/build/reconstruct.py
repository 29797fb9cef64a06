"""Filling in what a boot's transcript does not record, or saying that it is unknown."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gauged.core.steps import INSTRUCTION_KINDS, Kind
from gauged.harnesses.claude_code import loading, versions
from gauged.index.build import snapshots
from gauged.index.build.boots import Boot, Held
from gauged.index.build.snapshots import Stored

# How long a hook may run before the harness stamps the record of the start that fired it.
_START_MS = 60_000
_FIRST_PROMPT_MS = 600_000


class Taken(NamedTuple):
    at_ms: int
    place: int
    stored: Stored


def complete(boot: Boot, taken: Sequence[Taken], *, subagent: bool, agent_type: str | None) -> None:
    """`taken` are the session's snapshots, oldest first."""
    current = _snapshots_of(boot, taken, subagent)
    at_start = current[0][1] if current and current[0][0] == 0 else None
    observed = boot.kinds()
    if observed & INSTRUCTION_KINDS:
        observed.add(Kind.INSTRUCTION)
    for held in boot.held:
        stored = next((t.stored for since, t in reversed(current) if since <= held.since), None)
        if stored and held.bundle.items[0].kind in (Kind.SKILL, Kind.AGENT):
            held.bundle = snapshots.located(stored, held.bundle)

    def is_recorded(kind: Kind) -> bool:
        return kind in observed or versions.records(boot.version, kind)

    if not any(held.since == 0 and held.bundle.items[0].is_schema for held in boot.held):
        boot.unknown.append(Kind.TOOL)
    boot.unknown += [
        k for k in (Kind.SYSTEM_PROMPT, Kind.MCP_INSTRUCTIONS, Kind.HOOK) if not is_recorded(k)
    ]
    # A subagent's catalogs depend on its tools, which are not on record either.
    knowable: dict[Kind, bool | None] = dict.fromkeys(
        (Kind.INSTRUCTION, Kind.SKILL, Kind.AGENT), None if subagent else True
    )
    if subagent:
        knowable[Kind.INSTRUCTION] = loading.subagent_gets_instructions(agent_type, boot.version)
    for kind, loads in knowable.items():
        if is_recorded(kind) or loads is False:
            continue
        if loads and current:
            _reconstruct(boot, kind, current)
        # Built-in skills and agents are on no disk, so those listings are never wholly known.
        whole = (
            kind is Kind.INSTRUCTION
            and at_start
            and not at_start.stored.loading().snapshot.doubtful
        )
        if not (loads and whole):
            boot.unknown.append(kind)


def of_fork(boot: Boot, ledger: Path) -> list[Taken]:
    """The snapshot taken as this fork was made, if it was filed under the parent."""
    start = boot.start
    if versions.records(boot.version, Kind.INSTRUCTION) or not boot.inherited_until_ms:
        return []
    if not (start and start.at_ms and start.setting.cwd):
        return []
    after_ms = max(boot.inherited_until_ms, start.at_ms - _FIRST_PROMPT_MS)
    stored = snapshots.resumed_between(ledger, start.setting.cwd, after_ms, start.at_ms)
    return [Taken(start.at_ms, start.place, stored)] if stored else []


def _snapshots_of(boot: Boot, taken: Sequence[Taken], subagent: bool) -> list[tuple[int, Taken]]:
    """Each snapshot that applied, with the number of the first request that it applied to."""
    began_ms = boot.start.at_ms if boot.start else None
    if began_ms is None:
        return []
    if boot.cause == "compaction" and not subagent:
        taken = [t for t in taken if t.at_ms > began_ms - _START_MS]
    times = [request.at_ms or began_ms for request in boot.requests] or [began_ms + _START_MS]
    found = {}
    for one in taken:
        since = next((number for number, at_ms in enumerate(times) if at_ms >= one.at_ms), None)
        if since is not None and not (subagent and since):
            found[since] = one
    return sorted(found.items())


def _reconstruct(boot: Boot, kind: Kind, current: list[tuple[int, Taken]]) -> None:
    """These versions read the disk again on a resume, and send the new text in place of the old."""
    held = None
    for since, taken in current:
        bundle = snapshots.reconstructed(taken.stored, kind, boot.version)
        new = Held(bundle, taken.place, taken.at_ms, since, evidence="reconstructed")
        held = boot.replace(held, new)
