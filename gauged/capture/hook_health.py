"""Do the hooks run? Settings can say that they cannot, but only events can say that they do."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gauged.capture import events
from gauged.capture.exclude_patterns import Exclusions
from gauged.capture.exclusions import SourceFilter
from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.core.text import clean
from gauged.core.window import DAY_MS
from gauged.evidence import spool
from gauged.evidence.copying import Source
from gauged.evidence.ledger import Event
from gauged.evidence.stores import Stores
from gauged.harnesses import registry
from gauged.harnesses.hooks import NO_EVENTS, SILENT, TAIL_BYTES, Hooks, Work, hooks_of
from gauged.harnesses.payloads import HookEvent, PayloadError
from gauged.harnesses.protocol import Harness
from gauged.system.home import TRIAL_PREFIX, Home

_RECENT_MS = 7 * DAY_MS
_RECENT_EVENTS = 5000


class Changed(NamedTuple):
    """A file in a tree, archived or not."""

    at_ms: int
    source: Source


class _SilentWork(NamedTuple):
    """Work in a transcript of which no hook event arrived."""

    root: Path
    cwd: str | None
    folder: str
    """The transcript's folder, which stands for its project."""
    at_ms: int


class _Events:
    """The events so far. The spool is read first, since the daemon moves them to the ledger."""

    def __init__(self, stores: Stores) -> None:
        self._ledger, payloads = stores.ledger, registry.default().payloads
        self._start_event = payloads.start_event
        self._spooled: dict[str, int] = {}
        self._spooled_calls: set[str] = set()
        self._spooled_starts: list[Event] = []
        for at_ms, head in spool.heads(stores.home):
            for session in payloads.sessions_named_in(head):
                self._spooled[session] = max(at_ms, self._spooled.get(session, 0))
            self._spooled_calls.update(payloads.calls_named_in(head))
            if payloads.start_event.encode() in head:
                with contextlib.suppress(PayloadError):
                    self._spooled_starts.append(events.parse(spool.unwrap(head), at_ms))

    def last_ms(self, session: str) -> int:
        """0 if it has no event."""
        return max(self._spooled.get(session, 0), self._ledger.last_event_ms(session))

    def has_call(self, session: str, call_id: str) -> bool:
        return call_id in self._spooled_calls or any(
            event.interpreted().call_id == call_id for event in self._ledger.events(session)
        )

    def has_resume(self, cwd: str | None, after_ms: int, before_ms: int) -> bool:
        """Older versions announce a fork as a resume of its parent."""
        return any(
            (one.start, one.cwd) == ("resume", cwd) and after_ms <= one.at_ms <= before_ms
            for one in self._starts
        )

    @functools.cached_property
    def _starts(self) -> list[HookEvent]:
        recorded = self._ledger.latest_events(self._start_event, among=_RECENT_EVENTS)
        return [event.interpreted() for event in (*self._spooled_starts, *recorded)]


def findings(stores: Stores, changed: Iterable[Changed]) -> list[Finding]:
    """One for each cause. `changed` are the files written since the install, newest first."""
    harnesses = stores.ledger.harnesses()
    roots = hooks_of({root: one for root, one in harnesses.items() if not one.is_task(root)})
    certain = {
        root: list(of_settings(stores.home, root, harnesses[root], hooks))
        for root, hooks in roots.items()
        if hooks.are_installed(root)
    }
    if not certain:
        unreadable = [one for root in roots if (one := _unreadable(stores, root, roots[root]))]
        return unreadable or [Finding("no_hooks", "The hooks are not installed.", "gauged install")]
    found = [finding for some in certain.values() for finding in some]
    unexplained = {root: hooks for root, hooks in roots.items() if not certain.get(root)}
    silent = _silent_work(stores, unexplained, changed)
    causes = {work: _cause(stores, work, roots[work.root]) for work in silent}
    found += filter(None, causes.values())
    if unknown := [work for work, cause in causes.items() if not cause]:
        found.append(_of_unknown_cause(unknown, roots[unknown[0].root]))
    merged: dict[str, Finding] = {}
    for finding in found:
        first = merged.setdefault(finding.message, finding)
        first.names = list(dict.fromkeys(map(clean, (*first.names, *finding.names))))
    return list(merged.values())


def of_settings(home: Home, root: Path, harness: Harness, hooks: Hooks) -> Iterator[Finding]:
    """What in a config folder's settings is sure to stop the record, in every project."""
    yield from hooks.blockers(root)
    scripts = hooks.scripts(root)
    if scripts and not any(_is_runnable(script, home) for script in scripts):
        message = (
            "No hook event arrives: the hooks' script is missing or in another data folder, as "
            "when that was moved."
        )
        yield Finding("hooks_elsewhere", message, _install(root, harness), [str(root)])


def installed_since_ms(stores: Stores) -> dict[Path, int]:
    """When each config folder got the hooks. A new ledger goes by the script's age."""
    times = stores.ledger.install_times_ms()
    first_ms = min(times.values(), default=None)
    if first_ms is None and stores.home.hook.exists():
        first_ms = stores.home.hook.stat().st_mtime_ns // 10**6
    return {root: times.get(root, first_ms) for root in stores.ledger.roots()} if first_ms else {}


def _silent_work(
    stores: Stores, roots: dict[Path, Hooks], changed: Iterable[Changed]
) -> list[_SilentWork]:
    """Of each project in recent use, the latest work if no hook told of it.

    So one session with events ends the warning. Work is dated by its records, since a restore
    gives an old file today's time.
    """
    since_ms = installed_since_ms(stores)
    trees = {stores.trees.harness_of(root).tree_of(root): root for root in roots}
    arrived, sources, newest_ms = _Events(stores), SourceFilter(stores), None
    covered_ms: dict[str, int] = {}
    silent: dict[str, _SilentWork] = {}
    for at_ms, source in changed:
        root, folder = trees.get(source.tree), os.path.dirname(source.path)
        judged_ms = max(covered_ms.get(folder, 0), silent[folder].at_ms if folder in silent else 0)
        if not (root and root in since_ms and at_ms > judged_ms):
            continue
        harness, hooks = stores.trees.harness_in(source.tree), roots[root]
        if source.path != next(harness.transcripts_of(source.tree, source.path), None):
            continue
        newest_ms = newest_ms or at_ms
        if at_ms < newest_ms - _RECENT_MS:
            break
        session = clean(harness.classify(source.tree, source.path).session or "")
        first, turn, call = hooks.activity(source.chunks(), source.chunks(last_bytes=TAIL_BYTES))
        event_ms, worked_ms = arrived.last_ms(session), min(turn.at_ms or at_ms, at_ms)
        cwd = first.cwd
        is_new = not event_ms and first.at_ms > since_ms[root]
        is_silent = (
            (is_new and not arrived.has_resume(cwd, first.at_ms, at_ms))
            or (since_ms[root] < event_ms < call.at_ms and _missed(stores, session, call))
            # A turn without a tool raises no event anyway, so only a setting can show its silence.
            or (
                since_ms[root] < turn.at_ms
                and event_ms < hooks.blocked_since_ms(root, cwd) < turn.at_ms
            )
        )
        if is_silent and TRIAL_PREFIX not in (cwd or ""):
            if worked_ms > max(judged_ms, newest_ms - _RECENT_MS) and sources.admits(source):
                silent[folder] = _SilentWork(root, cwd, folder, worked_ms)
        elif event_ms or is_new:
            covered_ms[folder] = max(covered_ms.get(folder, 0), event_ms, worked_ms)
    return [one for folder, one in silent.items() if one.at_ms > covered_ms.get(folder, 0)]


def _missed(stores: Stores, session: str, call: Work) -> bool:
    """The events are read again, since the call may be newer than the last look at them."""
    if Exclusions(stores.settings.archive.exclude).cover(call.cwd):
        return False
    arrived = _Events(stores)
    return arrived.last_ms(session) < call.at_ms and not arrived.has_call(
        session, call.call_id or ""
    )


def _cause(stores: Stores, work: _SilentWork, hooks: Hooks) -> Finding | None:
    root = work.root
    if hooks.are_installed(root):
        return hooks.why_silent(root, work.cwd)
    message = f"{NO_EVENTS}: their config folder lacks the hooks."
    fix = _install(root, stores.trees.harness_of(root))
    return _unreadable(stores, root, hooks) or Finding(SILENT, message, fix, [str(root)])


def _of_unknown_cause(silent: list[_SilentWork], hooks: Hooks) -> Finding:
    last = datetime.fromtimestamp(max(one.at_ms for one in silent) / 1000, UTC).astimezone()
    message = (
        f"{NO_EVENTS}, last on {last:%Y-%m-%d at %H:%M}, and gauged sees nothing that stops them "
        "now. If the cause has been removed, this warning goes with the next session there. If it "
        "stays, look for an invalid setting, a policy, --bare or the SDK."
    )
    return Finding(SILENT, message, hooks.doctor_command, [one.cwd or one.folder for one in silent])


def _unreadable(stores: Stores, root: Path, hooks: Hooks) -> Finding | None:
    try:
        hooks.missing(root)
    except GaugedError:
        title = stores.trees.harness_of(root).title
        message = f"No hook runs, because {title}'s settings cannot be read."
        return Finding("no_hooks", message, "gauged doctor", [clean(str(hooks.file(root)))])
    return None


def _install(root: Path, harness: Harness) -> str:
    return "gauged install" + ("" if root == harness.current_root() else " --config-dir FOLDER")


def _is_runnable(script: str, home: Home) -> bool:
    return os.access(script, os.X_OK) and home.hook.exists() and home.hook.samefile(script)
