"""Do the hooks run? Settings can say that they cannot, but only events can say that they do."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from gauged.errors import GaugedError
from gauged.evidence import spool
from gauged.evidence.capture import Source
from gauged.evidence.ledger import Event
from gauged.gauges.finding import Finding
from gauged.harness import hosts, layers, layout, payloads, records, settings_file
from gauged.harness.payloads import Hooked
from gauged.home import TRIAL_PREFIX, Home
from gauged.ingest import events
from gauged.ingest.admission import Admission
from gauged.ingest.stores import Stores
from gauged.text import clean
from gauged.window import DAY_MS, ms_of

BLOCKED, SILENT = "hooks_blocked", "hooks_silent"
_RECENT_MS = 7 * DAY_MS
_RECENT_EVENTS = 5000
_EDIT = "${EDITOR:-vi} FILE"
_NO_EVENTS = "New sessions came without hook events"


class Changed(NamedTuple):
    """A file in a tree, archived or not."""

    at_ms: int
    source: Source


class _Unheard(NamedTuple):
    root: Path
    cwd: str | None
    folder: str
    """Its project's, in the tree."""


class _Heard:
    """The events so far. The spool is read first, since the daemon moves them to the ledger."""

    def __init__(self, stores: Stores) -> None:
        self._ledger = stores.ledger
        self._spooled: set[str] = set()
        self._spooled_starts: list[Event] = []
        for at_ms, head in spool.heads(stores.home):
            self._spooled.update(payloads.sessions_named_in(head))
            if payloads.SESSION_START.encode() in head:
                with contextlib.suppress(payloads.PayloadError):
                    self._spooled_starts.append(events.parse(spool.unwrap(head), at_ms))

    def of(self, session: str) -> bool:
        return session in self._spooled or self._ledger.has_events(session)

    def of_a_resume(self, cwd: str | None, after_ms: int, before_ms: int) -> bool:
        """Older versions announce a fork as a resume of its parent."""
        return any(
            (one.start, one.cwd) == ("resume", cwd) and after_ms <= one.at_ms <= before_ms
            for one in self._starts
        )

    @functools.cached_property
    def _starts(self) -> list[Hooked]:
        recorded = self._ledger.latest_events(payloads.SESSION_START, among=_RECENT_EVENTS)
        return [Hooked.of(event) for event in (*self._spooled_starts, *recorded)]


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
    found += map(_likely_cause, _unheard(stores, unexplained, changed))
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
    settings = settings_file.peek(path)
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


def _unheard(stores: Stores, roots: list[Path], changed: Iterable[Changed]) -> Iterator[_Unheard]:
    """Of each project in recent use, the newest session if no hook told of it.

    So one session with events ends the warning, and none that began before the install counts.
    """
    since_ms, trees = installed_since_ms(stores), {layout.tree_of(root): root for root in roots}
    heard = _Heard(stores)
    admission, settled, newest_ms = Admission(stores), set(), None
    for at_ms, source in changed:
        root, folder = trees.get(source.tree), os.path.dirname(source.path)
        role = layout.session_file(source.tree, source.path) if folder not in settled else None
        if not (
            root and root in since_ms and role and source.path == f"{folder}/{role.session}.jsonl"
        ):
            continue
        newest_ms = newest_ms or at_ms
        if at_ms < newest_ms - _RECENT_MS:
            return
        if heard.of(clean(role.session or "")):
            settled.add(folder)
            continue
        began_ms, cwd = _beginning(source)
        if began_ms > since_ms[root] and admission.admits(source):
            settled.add(folder)
            if not (TRIAL_PREFIX in (cwd or "") or heard.of_a_resume(cwd, began_ms, at_ms)):
                yield _Unheard(root, cwd, folder)


def _beginning(transcript: Source) -> tuple[int, str | None]:
    """When and where its conversation began. At 0 if it holds none, or does not say."""
    if first := records.first_message_in(transcript.chunks()):
        with contextlib.suppress(ValueError, OverflowError):
            return ms_of(datetime.fromisoformat(str(first.timestamp))), first.cwd
    return 0, None


def _likely_cause(unheard: _Unheard) -> Finding:
    root, cwd, folder = unheard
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
    message = (
        f"{_NO_EVENTS}. Likely causes are an invalid value in settings.json, a policy, and a "
        "session that skips your settings, as with --bare or the SDK."
    )
    return Finding(SILENT, message, "claude doctor", [cwd or folder])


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
