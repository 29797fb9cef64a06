"""Did each session get its arm? Its first boot's manifest says so, or cannot tell."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from gauged.core.rates import Rate, rate
from gauged.core.window import moment_of
from gauged.harnesses.claude_code import overlay as overlays
from gauged.research.crossover.manifests import Manifest, Manifests
from gauged.research.crossover.outcomes import Measured
from gauged.research.crossover.record import Experiment
from gauged.research.crossover.serving import line_key


class WrongArm(Struct):
    session: str
    started_at: datetime | None
    why: str


class Compliance(Struct):
    complied: Rate
    """Of the sessions whose manifests can tell."""
    unknown: int
    wrong: list[WrongArm]


class _Check(NamedTuple):
    is_as_assigned: bool
    tells_arms_apart: bool
    why_not: str


def compliance(
    manifests: Manifests, experiment: Experiment, schedule: list[str], sessions: Sequence[Measured]
) -> Compliance:
    complied, wrong = 0, []
    for session in sessions:
        manifest = manifests.by_session.get(session.session)
        arm = schedule[session.epoch]
        checks = list(_checks(manifests, manifest, experiment, arm)) if manifest else []
        if failed := [check.why_not for check in checks if not check.is_as_assigned]:
            wrong.append(WrongArm(session.name, moment_of(session.started_ms), failed[0]))
        else:
            complied += any(check.tells_arms_apart for check in checks)
    told = complied + len(wrong)
    return Compliance(rate(complied, told), len(sessions) - told, wrong)


def _checks(
    manifests: Manifests, manifest: Manifest, experiment: Experiment, arm: str
) -> Iterator[_Check]:
    given, withheld = experiment.overlays(arm)
    own, others = overlays.removals(given), overlays.removals(withheld)
    for removal in sorted(own | others):
        removed = manifests.was_removed(manifest, removal)
        # The other arm may take out by one rule what this arm takes out by another.
        is_explained = removed and removal not in own and manifests.overlap(removal, own)
        if removed is not None and not is_explained:
            what = f"the {removal.what} {removal.name}".rstrip()
            why_not = f"lacked {what}" if removed else f"got {what}"
            yield _Check(removed == (removal in own), removal not in own & others, why_not)
    index = manifests.index(manifest)
    wording, other_wording = overlays.index_of(given), overlays.index_of(withheld)
    known_lines = experiment.setup.known_lines
    if index is not None and wording:
        is_worded = _is_worded(index, wording, known_lines)
        yield _Check(is_worded, wording != other_wording, "did not get its wording of the index")
    elif index and other_wording:
        is_worded = _is_worded(index, other_wording, known_lines)
        yield _Check(not is_worded, True, "got the other arm's wording of the index")


def _is_worded(index: str, wording: str, known_lines: list[int]) -> bool:
    """Is it this wording, followed by nothing but memories written since the start?"""
    rest = index.removeprefix(wording)
    is_whole = index.startswith(wording) and rest[:1] in ("", "\n")
    return is_whole and set(known_lines).isdisjoint(map(line_key, rest.split("\n")))
