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
from gauged.capture.exclusions import Admission
from gauged.core.errors import GaugedError
from gauged.core.findings import Finding
from gauged.core.text import clean
from gauged.core.window import DAY_MS
from gauged.evidence import spool
from gauged.evidence.copying import Source
from gauged.evidence.ledger import Event
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import hosts, layout, payloads, records
from gauged.harnesses.claude_code.settings import last_work, layers, settings_file
from gauged.harnesses.payloads import HookEvent, PayloadError
from gauged.parsing import config_files
from gauged.system.home import TRIAL_PREFIX, Home

BLOCKED, SILENT = "hooks_blocked", "hooks_silent"
_RECENT_MS = 7 * DAY_MS
_RECENT_EVENTS = 5000
_EDIT = "${EDITOR:-vi} FILE"
_NO_EVENTS = "Sessions ran without hook events"


class Changed(NamedTuple):
    """A file in a tree, archived or not."""

    at_ms: int
    source: Source


class _Unheard(NamedTuple):
    root: Path
    cwd: str | None
    folder: str
    """Its project's, in the tree."""
    at_ms: int


class _Heard:
    """The events so far. The spool is read first, since the daemon moves them to the ledger."""

    def __init__(self, stores: Stores) -> None:
        self._ledger = stores.ledger
        self._spooled: dict[str, int] = {}
        self._spooled_calls: set[str] = set()
        self._spooled_starts: list[Event] = []
        for at_ms, head in spool.heads(stores.home):
            for session in payloads.sessions_named_in(head):
                self._spooled[session] = max(at_ms, self._spooled.get(session, 0))
            self._spooled_calls.update(payloads.calls_named_in(head))
            if payloads.SESSION_START.encode() in head:
                with contextlib.suppress(PayloadError):
                    self._spooled_starts.append(events.parse(spool.unwrap(head), at_ms))

    def last_ms(self, session: str) -> int:
        """0 if it has no event."""
        return max(self._spooled.get(session, 0), self._ledger.last_event_ms(session))

    def of_call(self, session: str, call_id: str) -> bool:
        return call_id in self._spooled_calls or any(
            event.interpreted().call_id == call_id for event in self._ledger.events(session)
        )

    def of_a_resume(self, cwd: str | None, after_ms: int, before_ms: int) -> bool:
        """Older versions announce a fork as a resume of its parent."""
        return any(
            (one.start, one.cwd) == ("resume", cwd) and after_ms <= one.at_ms <= before_ms
            for one in self._starts
        )

    @functools.cached_property
    def _starts(self) -> list[HookEvent]:
        recorded = self._ledger.latest_events(payloads.SESSION_START, among=_RECENT_EVENTS)
        return [event.interpreted() for event in (*self._spooled_starts, *recorded)]


def findings(stores: Stores, changed: Iterable[Changed]) -> list[Finding]:
    """One for each cause. `changed` are the files written since the install, newest first."""
    roots = [root for root in stores.ledger.roots() if not hosts.is_task(root)]
    certain = {root: list(of_settings(stores.home, root)) for root in roots if _has_hooks(root)}
    found = [finding for some in certain.values() for finding in some]
    if not certain:
        return [_unreadable(root) for root in roots if _is_unreadable(root)] or [
            Finding("no_hooks", "The hooks are not installed.", "gauged install")
        ]
    unexplained = [root for root in roots if not certain.get(root)]
    causes = {one: _cause(one) for one in _unheard(stores, unexplained, changed)}
    found += filter(None, causes.values())
    if unknown := [one for one, cause in causes.items() if not cause]:
        found.append(_of_unknown_cause(unknown))
    merged: dict[str, Finding] = {}
    for finding in found:
        first = merged.setdefault(finding.message, finding)
        first.names = list(dict.fromkeys(map(clean, (*first.names, *finding.names))))
    return list(merged.values())


def of_settings(home: Home, root: Path) -> Iterator[Finding]:
    """What in a config folder's settings is sure to stop the record, in every project."""
    path = layout.settings_of(root)
    if blocker := layers.hook_blocker(layers.of_session(str(root), None)):
        yield _blocked("No hook runs", *blocker)
    settings = config_files.peek(path)
    if settings_file.keeps_no_transcripts(settings):
        message = (
            "cleanupPeriodDays is 0, so Claude Code keeps no transcripts or, in newer versions, "
            "skips that file and its hooks. Remove the key."
        )
        yield Finding(BLOCKED, message, _EDIT, [str(path)])
    scripts = settings_file.our_scripts(settings)
    if scripts and not any(_is_runnable(script, home) for script in scripts):
        message = (
            "No hook event arrives: the hooks' script is missing or in another data folder, as "
            "when that was moved."
        )
        yield Finding("hooks_elsewhere", message, _install(root), [str(root)])


def installed_since_ms(stores: Stores) -> dict[Path, int]:
    """For each config folder. A new ledger does not know, but the script is as old."""
    times = stores.ledger.install_times_ms()
    first_ms = min(times.values(), default=None)
    if first_ms is None and stores.home.hook.exists():
        first_ms = stores.home.hook.stat().st_mtime_ns // 10**6
    return {root: times.get(root, first_ms) for root in stores.ledger.roots()} if first_ms else {}


def _unheard(stores: Stores, roots: list[Path], changed: Iterable[Changed]) -> list[_Unheard]:
    """Of each project in recent use, the latest work if no hook told of it.

    So one session with events ends the warning. Work is dated by its records, since a restore
    gives an old file today's time.
    """
    since_ms, trees = installed_since_ms(stores), {layout.tree_of(root): root for root in roots}
    heard, admission, newest_ms = _Heard(stores), Admission(stores), None
    heard_ms: dict[str, int] = {}
    silent: dict[str, _Unheard] = {}
    for at_ms, source in changed:
        root, folder = trees.get(source.tree), os.path.dirname(source.path)
        judged_ms = max(heard_ms.get(folder, 0), silent[folder].at_ms if folder in silent else 0)
        role = layout.classify(source.tree, source.path) if at_ms > judged_ms else None
        if not (
            root and root in since_ms and role and source.path == f"{folder}/{role.session}.jsonl"
        ):
            continue
        newest_ms = newest_ms or at_ms
        if at_ms < newest_ms - _RECENT_MS:
            break
        session = clean(role.session or "")
        last = last_work.last_work_in(source.chunks(last_bytes=last_work.TAIL_BYTES))
        event_ms, worked_ms = heard.last_ms(session), min(last.turn.at_ms or at_ms, at_ms)
        began_ms, cwd = _beginning(source)
        is_new = not event_ms and began_ms > since_ms[root]
        is_silent = (
            (is_new and not heard.of_a_resume(cwd, began_ms, at_ms))
            or (since_ms[root] < event_ms < last.call.at_ms and _missed(stores, session, last.call))
            or (since_ms[root] < last.turn.at_ms and _was_blocked(root, cwd, event_ms, last.turn))
        )
        if is_silent and TRIAL_PREFIX not in (cwd or ""):
            if worked_ms > max(judged_ms, newest_ms - _RECENT_MS) and admission.admits(source):
                silent[folder] = _Unheard(root, cwd, folder, worked_ms)
        elif event_ms or is_new:
            heard_ms[folder] = max(heard_ms.get(folder, 0), event_ms, worked_ms)
    return [one for folder, one in silent.items() if one.at_ms > heard_ms.get(folder, 0)]


def _missed(stores: Stores, session: str, call: last_work.Done) -> bool:
    """The events are read again, since the call may be newer than the last look at them."""
    if Exclusions(stores.settings.archive.exclude).cover(call.cwd):
        return False
    heard = _Heard(stores)
    return heard.last_ms(session) < call.at_ms and not heard.of_call(session, call.call_id or "")


def _was_blocked(root: Path, cwd: str | None, event_ms: int, turn: last_work.Done) -> bool:
    """A turn without a tool raises no event anyway, so only a setting can show its silence."""
    if blocker := layers.hook_blocker(layers.of_session(str(root), cwd)):
        with contextlib.suppress(OSError):
            return event_ms < os.stat(blocker[1].path).st_mtime_ns // 10**6 < turn.at_ms
    return False


def _beginning(transcript: Source) -> tuple[int, str | None]:
    """When and where its conversation began. At 0 if it holds none, or does not say."""
    first = records.first_message_in(transcript.chunks())
    return (last_work.time_ms(first), first.cwd) if first else (0, None)


def _cause(unheard: _Unheard) -> Finding | None:
    root, cwd = unheard.root, unheard.cwd
    if _is_unreadable(root):
        return _unreadable(root)
    if not _has_hooks(root):
        message = f"{_NO_EVENTS}: their config folder lacks the hooks."
        return Finding(SILENT, message, _install(root), [str(root)])
    files = layers.of_session(str(root), cwd)
    if blocker := layers.hook_blocker(files):
        return _blocked(_NO_EVENTS, *blocker)
    if key := layers.invalid_key(files[0].settings):
        message = f"{_NO_EVENTS}, likely because an invalid {key} makes Claude Code skip the file."
        return Finding(BLOCKED, message, _EDIT, [files[0].path])
    return None


def _of_unknown_cause(unheard: list[_Unheard]) -> Finding:
    last = datetime.fromtimestamp(max(one.at_ms for one in unheard) / 1000, UTC).astimezone()
    message = (
        f"{_NO_EVENTS}, last on {last:%Y-%m-%d at %H:%M}, and gauged sees nothing that stops them "
        "now. If the cause has been removed, this warning goes with the next session there. If it "
        "stays, look for an invalid setting, a policy, --bare or the SDK."
    )
    return Finding(SILENT, message, "claude doctor", [one.cwd or one.folder for one in unheard])


def _blocked(effect: str, key: str, layer: layers.Layer) -> Finding:
    if layer.scope == "managed":
        message = (
            f"{effect}, because a managed policy sets {key}. Only your administrator can lift "
            "that, and until then you must start the daemon yourself."
        )
        return Finding(BLOCKED, message, "gauged daemon", [layer.path])
    return Finding(BLOCKED, f"{effect}, because {key} is set. Remove it.", _EDIT, [layer.path])


def _unreadable(root: Path) -> Finding:
    message = "No hook runs, because Claude Code's settings cannot be read."
    return Finding("no_hooks", message, "gauged doctor", [clean(str(layout.settings_of(root)))])


def _install(root: Path) -> str:
    return "gauged install" + ("" if root == layout.current_root() else " --config-dir FOLDER")


def _has_hooks(root: Path) -> bool:
    return settings_file.has_hooks(layout.settings_of(root))


def _is_unreadable(root: Path) -> bool:
    try:
        settings_file.load(layout.settings_of(root))
    except GaugedError:
        return True
    return False


def _is_runnable(script: str, home: Home) -> bool:
    return os.access(script, os.X_OK) and home.hook.exists() and home.hook.samefile(script)
