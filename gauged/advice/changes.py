"""What changed in the set-up, through gauged or by hand, and what did that do to the boot?"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from gauged.advice.applied import APPLIED, UNDONE, Applied
from gauged.core.privacy import Own
from gauged.core.steps import Kind
from gauged.core.text import key_of
from gauged.core.window import DAY_MS, Window
from gauged.evidence.stores import Stores
from gauged.index.queries.contents import Contents, ItemKey
from gauged.index.queries.differences import change_of, differences
from gauged.index.queries.starts import Start, starts

# How long before a window, in days and in sessions of a mode, a start is still compared with.
_LOOK_BACK_DAYS, _LOOK_BACK_SESSIONS = 30, 500
# What was said is already out of a boot's size, and framing goes with what it frames.
_NEVER_SET_ASIDE = (Kind.FILE, Kind.SKILL_BODY, Kind.FRAMING)
# Two starts can be compared if these are the same.
_stratum = attrgetter("tree", "boot.project", "boot.mode", "boot.model", "boot.version")
# Left out: the memory index and hooks' output, which change by themselves, and the harness's own.
_NOUNS: dict[str, str] = {
    Kind.INSTRUCTION: "instruction file",
    Kind.IMPORT: "instruction file",
    Kind.RULE: "rule",
    Kind.SKILL: "skill",
    Kind.AGENT: "agent",
    Kind.MCP_TOOL: "MCP tool",
    Kind.MCP_INSTRUCTIONS: "MCP instruction",
}


class Marker(Struct):
    at: datetime
    source: Own
    """`applied`, `undone`, or `noticed` in the manifests."""
    what: Own
    """The change in words, with none of the user's names."""
    names: list[str]
    project: str | None
    """Where it was noticed or applied, if in one project only."""
    predicted_tokens: int = 0
    """The change in each boot. A saving is negative."""
    predicted_chars: int = 0
    measured_tokens: int | None = None
    measured_chars: int | None = None
    pairs: int = 0
    """Starts before and after it with the same project, mode, model and version."""
    sessions: list[str] = []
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


class _Edit(NamedTuple):
    key: ItemKey
    before: int | None
    after: int | None
    """Like `before`, the hash of the item's text, or None where it was not loaded."""


class _Pair(NamedTuple):
    before: Start
    after: Start

    @property
    def is_like(self) -> bool:
        old, new = self.before.boot, self.after.boot
        return (old.model, old.version) == (new.model, new.version)


class _Seen(NamedTuple):
    """A change that was made by hand, and the pairs of starts that show it."""

    edits: list[_Edit]
    pairs: list[_Pair]


def markers(contents: Contents, window: Window) -> list[Marker]:
    """Oldest first."""
    steps = _steps(contents.stores)
    begun = starts(contents.db, Window(window.since_ms))
    if window.since_ms:
        before = Window(window.since_ms - _LOOK_BACK_DAYS * DAY_MS, window.since_ms)
        begun[:0] = starts(contents.db, before, _LOOK_BACK_SESSIONS)
    groups = (group for group in _made_together(steps, begun) if window.holds(group[0].at_ms))
    found = [_applied(contents, group, begun, steps) for group in groups]
    for edits, pairs in _made_by_hand(contents, begun, steps):
        if window.holds(pairs[0].after.at_ms):
            found.append(_noticed(contents, edits, pairs))
    return sorted(found, key=lambda marker: marker.at)


def _steps(stores: Stores) -> list[_Step]:
    applied = {entry.id: entry for entry in APPLIED.entries(stores.ledger)}
    steps = [_Step(entry.at_ms, -1, entry.body) for entry in applied.values()]
    for entry in UNDONE.entries(stores.ledger):
        steps.append(_Step(entry.at_ms, 1, applied[entry.body.change].body))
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
        chars = tokens = 0
        for _, sign, change in group:
            saving = change.predicted_by_place.get(start.place_key) if start else change.predicted
            if saving:
                chars, tokens = chars + sign * saving.chars, tokens + sign * saving.tokens
        return _Size(chars, tokens)

    # No pair reaches over another change.
    first_ms, last_ms = group[0].at_ms, group[-1].at_ms
    since_ms = max((step.at_ms for step in steps if step.at_ms < first_ms), default=0)
    until_ms = min((step.at_ms for step in steps if step.at_ms > last_ms), default=None)
    before = {_stratum(s): s for s in begun if since_ms < s.at_ms < first_ms}
    after = {_stratum(s): s for s in reversed(begun) if Window(last_ms, until_ms).holds(s.at_ms)}
    pairs = [_Pair(before[key], after[key]) for key in before if key in after]
    pairs = [pair for pair in pairs if predicted(pair.before).chars]
    projects = {step.change.project for step in group}
    marker = Marker(
        at=datetime.fromtimestamp(first_ms / 1000, UTC),
        source="applied" if any(step.sign < 0 for step in group) else "undone",
        what=", ".join(f"undid: {s.change.what}" if s.sign > 0 else s.change.what for s in group),
        names=[name for step in group for name in step.change.names],
        project=projects.pop() if len(projects) == 1 else None,
    )
    measured = {pair: _measured(contents, pair, _due_to(contents, pair, group)) for pair in pairs}
    return _sized(marker, [predicted(pair.before) for pair in pairs] or [predicted(None)], measured)


def _due_to(contents: Contents, pair: _Pair, steps: Sequence[_Step]) -> set[ItemKey]:
    """The items that these steps took out, and their neighbours that were cut differently."""
    items = {item for step in steps for item in step.change.items}
    kinds = {kind for step in steps for kind in step.change.kinds}
    return {
        key
        for key, old, new, _ in differences(contents, pair.before.boot, pair.after.boot, kinds)
        if key_of(*key) in items or (old and new and old.form != new.form)
    }


def _made_by_hand(contents: Contents, begun: Sequence[Start], steps: list[_Step]) -> list[_Seen]:
    """A change to the user's own folder shows in each project in turn, and is one marker."""
    changes: list[_Seen] = []
    first_seen: dict[_Edit, _Seen] = {}
    places: dict[_Edit, set[tuple[str | None, str]]] = {}
    for pair in _neighbours(begun):
        made = [s for s in steps if Window(pair.before.at_ms, pair.after.at_ms).holds(s.at_ms)]
        explained = _due_to(contents, pair, made) if made else set()
        found = [one for one in _edits(contents, pair) if one.key not in explained]
        place = pair.after.cwd, pair.after.boot.mode
        if new := [one for one in found if one not in places or place in places[one]]:
            changes.append(_Seen(new, [pair]))
            first_seen |= dict.fromkeys(new, changes[-1])
            places |= {one: set() for one in new}
        elif found and first_seen[found[0]].edits == found:
            first_seen[found[0]].pairs.append(pair)
        for one in found:
            places[one].add(place)
    return changes


def _neighbours(begun: Sequence[Start]) -> Iterator[_Pair]:
    """Each start with the one before it in its folder and mode, if they loaded different things."""
    last: dict[tuple[str | None, str | None, str], Start] = {}
    for start in begun:
        place = start.tree, start.cwd, start.boot.mode
        before, last[place] = last.get(place), start
        if before and before.bundles != start.bundles:
            yield _Pair(before, start)


def _edits(contents: Contents, pair: _Pair) -> Iterator[_Edit]:
    found = differences(contents, pair.before.boot, pair.after.boot, _NOUNS)
    for key, old, new, is_sure in sorted(found, key=lambda one: str(one.key)):
        kind, only = key[0], None if old and new else old or new
        # Another version or model brings other built-in skills, and cuts a listing elsewhere.
        is_own = only and only.origin not in (None, "built-in")
        is_recut = old and new and old.form != new.form
        may_be_upgrade = is_recut or (kind in (Kind.SKILL, Kind.AGENT) and not is_own)
        is_by_hand = pair.is_like or not may_be_upgrade
        edit = _Edit(key, old and old.text, new and new.text)
        if is_sure and is_by_hand and edit.before != edit.after:
            yield edit


def _noticed(contents: Contents, edits: list[_Edit], pairs: list[_Pair]) -> Marker:
    first, changed = pairs[0].after, {edit.key for edit in edits}
    chars = tokens = 0.0
    counts: Counter[tuple[str, str]] = Counter()
    for key, old, new in edits:
        chars += contents.listed_chars(new) - contents.listed_chars(old)
        tokens += contents.tokens(new, first.boot.model) - contents.tokens(old, first.boot.model)
        how = change_of(old and contents.chars(old), new and contents.chars(new))
        counts[_NOUNS[key[0]], how] += 1
    said = (f"{n} {noun}{'s' if n > 1 else ''} {how}" for (noun, how), n in counts.most_common())
    projects = {pair.after.boot.project for pair in pairs}
    marker = Marker(
        at=datetime.fromtimestamp(first.at_ms / 1000, UTC),
        source="noticed",
        what=", ".join(said),
        names=[edit.key[2] or edit.key[1] for edit in edits],
        project=projects.pop() if len(projects) == 1 else None,
    )
    measured = {pair: _measured(contents, pair, changed) for pair in pairs if pair.is_like}
    return _sized(marker, [_Size(chars, tokens)], measured)


def _measured(contents: Contents, pair: _Pair, changed: set[ItemKey]) -> _Size:
    """The change in the real request, less that of every item that is not among `changed`.

    The memory index, for one, grows between almost any two starts.
    """
    chars = tokens = 0.0
    for sign, start, other in ((-1, pair.before, pair.after), (1, pair.after, pair.before)):
        tokens += sign * start.boot.tokens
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


def _sized(marker: Marker, predicted: list[_Size], measured: dict[_Pair, _Size]) -> Marker:
    marker.predicted_chars, marker.predicted_tokens = _means(predicted)
    if measured:
        marker.measured_chars, marker.measured_tokens = _means(measured.values())
    marker.pairs = len(measured)
    marker.sessions = [start.boot.session_name for pair in measured for start in pair]
    return marker


def _means(sizes: Collection[_Size]) -> tuple[int, int]:
    return round(fmean(size.chars for size in sizes)), round(fmean(size.tokens for size in sizes))
