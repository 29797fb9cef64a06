"""What changed in the set-up, and did the boot change by as much as was predicted?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from gauged.advice.applied import APPLIED, UNDONE, Applied
from gauged.advice.changes import detect
from gauged.advice.changes.detect import Edit, Pair
from gauged.core.privacy import Own
from gauged.core.steps import Kind
from gauged.core.text import key_of
from gauged.core.window import DAY_MS, Window
from gauged.evidence.stores import Stores
from gauged.index.queries.contents import Contents, ItemKey
from gauged.index.queries.differences import differences
from gauged.index.queries.starts import Start, boot_tokens, starts

# How long before a window, in days and in sessions of a mode, a start is still compared with.
_LOOK_BACK_DAYS, _LOOK_BACK_SESSIONS = 30, 500
# What was said is already out of a boot's size, and framing goes with what it frames.
_NEVER_SET_ASIDE = (Kind.FILE, Kind.SKILL_BODY, Kind.FRAMING)


class Marker(Struct):
    at: datetime
    source: Own
    """`applied`, `undone`, or `noticed` in the manifests."""
    what: Own
    """The change in words, with none of the user's names."""
    names: list[str]
    project: str | None
    """Where it was noticed or applied, if in one project only."""
    predicted_tokens: int
    """The change in each boot. A saving is negative."""
    predicted_chars: int
    measured_tokens: int | None
    measured_chars: int | None
    pairs: int
    """Starts before and after it with the same project, mode, model and version."""
    sessions: list[str]
    """The two sessions of each pair."""

    def concerns(self, project: str | None) -> bool:
        return project is None or self.project in (None, project)


class _Size(NamedTuple):
    chars: float
    tokens: float


class _Step(NamedTuple):
    at_ms: int
    sign: int
    """-1 for a change that was applied, 1 for its undoing."""
    change: Applied


@dataclass
class _Sighting:
    found: list[Edit]
    pairs: list[Pair] = field(default_factory=list)


def markers(contents: Contents, window: Window) -> list[Marker]:
    """Oldest first."""
    steps = _steps(contents.stores)
    begun = starts(contents.db, Window(window.since_ms))
    if window.since_ms:
        before = Window(window.since_ms - _LOOK_BACK_DAYS * DAY_MS, window.since_ms)
        begun[:0] = starts(contents.db, before, _LOOK_BACK_SESSIONS)
    found = [
        _applied(contents, group, begun, steps)
        for group in _made_together(steps, begun)
        if window.holds(group[0].at_ms)
    ]
    found += [
        _noticed(contents, sighting)
        for sighting in _sightings(contents, begun, steps)
        if window.holds(sighting.pairs[0].after.at_ms)
    ]
    return sorted(found, key=lambda marker: marker.at)


def _steps(stores: Stores) -> list[_Step]:
    applied = {entry.id: entry for entry in APPLIED.entries(stores.ledger)}
    steps = [_Step(entry.at_ms, -1, entry.body) for entry in applied.values()]
    steps += [
        _Step(entry.at_ms, 1, applied[entry.body.change].body)
        for entry in UNDONE.entries(stores.ledger)
    ]
    return sorted(steps, key=lambda step: step.at_ms)


def _made_together(steps: list[_Step], begun: Sequence[Start]) -> Iterator[list[_Step]]:
    """Changes with no start between them cannot be measured apart. One undone at once is none."""
    groups: list[list[_Step]] = []
    for step in steps:
        last_ms = groups[-1][-1].at_ms if groups else 0
        is_apart = step.at_ms - last_ms > DAY_MS
        if is_apart or any(last_ms < start.at_ms < step.at_ms for start in begun):
            groups.append([])
        groups[-1].append(step)
    for group in groups:
        if left := [one for one in group if sum(o.change is one.change for o in group) == 1]:
            yield left


def _applied(
    contents: Contents, group: list[_Step], begun: Sequence[Start], steps: list[_Step]
) -> Marker:
    def predicted(start: Start | None) -> _Size:
        savings = [
            (
                step.sign,
                step.change.predicted_by_place.get(start.place_key)
                if start
                else step.change.predicted,
            )
            for step in group
        ]
        return _Size(
            sum(sign * saving.chars for sign, saving in savings if saving),
            sum(sign * saving.tokens for sign, saving in savings if saving),
        )

    # No pair reaches over another change.
    first_ms, last_ms = group[0].at_ms, group[-1].at_ms
    since_ms = max((step.at_ms for step in steps if step.at_ms < first_ms), default=0)
    until_ms = min((step.at_ms for step in steps if step.at_ms > last_ms), default=None)
    before = {_stratum(s): s for s in begun if since_ms < s.at_ms < first_ms}
    after = {_stratum(s): s for s in reversed(begun) if Window(last_ms, until_ms).holds(s.at_ms)}
    pairs = [Pair(before[key], after[key]) for key in before if key in after]
    pairs = [pair for pair in pairs if predicted(pair.before).chars]
    projects = {step.change.project for step in group}
    return _marker(
        first_ms,
        "applied" if any(step.sign < 0 for step in group) else "undone",
        ", ".join(f"undid: {s.change.what}" if s.sign > 0 else s.change.what for s in group),
        [name for step in group for name in step.change.names],
        projects.pop() if len(projects) == 1 else None,
        [predicted(pair.before) for pair in pairs] or [predicted(None)],
        {pair: _measured(contents, pair, _due_to(contents, pair, group)) for pair in pairs},
    )


def _due_to(contents: Contents, pair: Pair, steps: Sequence[_Step]) -> set[ItemKey]:
    """The items that these steps took out, and their neighbours that were cut differently."""
    items = {item for step in steps for item in step.change.items}
    kinds = {kind for step in steps for kind in step.change.kinds}
    return {
        key
        for key, old, new, _ in differences(contents, pair.before.boot, pair.after.boot)
        if key[0] in kinds and (key_of(*key) in items or (old and new and old.form != new.form))
    }


def _stratum(start: Start) -> tuple[str | None, ...]:
    return start.tree, start.boot.project, start.boot.mode, start.boot.model, start.boot.version


def _sightings(contents: Contents, begun: Sequence[Start], steps: list[_Step]) -> list[_Sighting]:
    """A change to the user's own folder shows in each project in turn, and is one marker."""
    sightings: list[_Sighting] = []
    first_seen: dict[Edit, _Sighting] = {}
    places: dict[Edit, set[tuple[str | None, str]]] = {}
    for pair, found in detect.edits(contents, begun):
        between = Window(pair.before.at_ms, pair.after.at_ms)
        made = [step for step in steps if between.holds(step.at_ms)]
        explained = _due_to(contents, pair, made) if made else set()
        found = [one for one in found if one.key not in explained]  # noqa: PLW2901
        place = pair.after.cwd, pair.after.boot.mode
        if new := [one for one in found if one not in places or place in places[one]]:
            sightings.append(_Sighting(new, [pair]))
            first_seen |= dict.fromkeys(new, sightings[-1])
            places |= {one: set() for one in new}
        elif found and first_seen[found[0]].found == found:
            first_seen[found[0]].pairs.append(pair)
        for one in found:
            places[one].add(place)
    return sightings


def _noticed(contents: Contents, sighting: _Sighting) -> Marker:
    first, found = sighting.pairs[0].after, sighting.found
    model = first.boot.model
    predicted = _Size(
        sum(contents.listed_chars(one.after) - contents.listed_chars(one.before) for one in found),
        sum(
            contents.tokens(one.after, model) - contents.tokens(one.before, model) for one in found
        ),
    )
    changed = {one.key for one in found}
    projects = {pair.after.boot.project for pair in sighting.pairs}
    return _marker(
        first.at_ms,
        "noticed",
        detect.described(contents, found),
        [one.key[2] or one.key[1] for one in found],
        projects.pop() if len(projects) == 1 else None,
        [predicted],
        {pair: _measured(contents, pair, changed) for pair in sighting.pairs if pair.is_like},
    )


def _measured(contents: Contents, pair: Pair, changed: set[ItemKey]) -> _Size:
    """The change in the real request, less that of every item that is not among `changed`.

    The memory index, for one, grows between almost any two starts.
    """
    chars = tokens = 0.0
    for sign, start, other in ((-1, pair.before, pair.after), (1, pair.after, pair.before)):
        tokens += sign * boot_tokens(contents, start.boot, start.bundles)
        for bundle in start.bundles - other.bundles:
            entries = [entry for entry in contents.entries(bundle) if entry.is_held]
            touched = any(e.key in changed for e in entries)
            for entry in entries:
                if entry.key in changed:
                    chars += sign * contents.listed_chars(entry.text)
                elif entry.kind not in _NEVER_SET_ASIDE:
                    tokens -= sign * contents.tokens(entry.text, start.boot.model)
                elif touched and not _is_replaced(contents, bundle, other):
                    chars += sign * contents.chars(entry.text)
    return _Size(chars, tokens)


def _is_replaced(contents: Contents, bundle: int, other: Start) -> bool:
    """A listing's heading goes only with its last entry."""
    heading = contents.entries(bundle)[-1].key
    return any(contents.entries(one)[-1].key == heading for one in other.bundles)


def _marker(
    at_ms: int,
    source: str,
    what: str,
    names: list[str],
    project: str | None,
    predicted: list[_Size],
    measured: dict[Pair, _Size],
) -> Marker:
    sizes = measured.values()
    return Marker(
        at=datetime.fromtimestamp(at_ms / 1000, UTC),
        source=source,
        what=what,
        names=names,
        project=project,
        predicted_tokens=round(fmean(size.tokens for size in predicted)),
        predicted_chars=round(fmean(size.chars for size in predicted)),
        measured_tokens=round(fmean(size.tokens for size in sizes)) if sizes else None,
        measured_chars=round(fmean(size.chars for size in sizes)) if sizes else None,
        pairs=len(measured),
        sessions=[start.boot.session_name for pair in measured for start in pair],
    )
