"""Which sessions count, and why the others do not. It reads no outcome."""

import functools
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from gauged.core.steps import UNKNOWN, Kind
from gauged.core.text import key_of
from gauged.core.window import NEVER_MS
from gauged.index.queries import rows
from gauged.research.studies.spec import Population
from gauged.system.home import TRIAL_PREFIX

EXCLUSIONS = {
    "started_by_gauged": "started by gauged",
    "undated": "with no time on record",
    "before_registration": "begun before the registration",
    "before_window": "begun before the window",
    "other_project": "of other projects",
    "no_transcript": "with no transcript",
    "unreadable": "with a damaged transcript",
    "empty": "empty",
    "no_boot_text": "with no record of their boot text",
    "no_skill_listing": "with no record of their skills",
    "other_mode": "of another mode, shown apart",
}
_SCOPES = "SELECT session, scope FROM scopes WHERE is_own AND started_ms >= ? ORDER BY 1, 2"
_SESSIONS = """
SELECT s.session, started_ms, ended_ms, mode, project, cwd, s.version, s.evidence,
       CASE WHEN b.requests AND ended_ms < :until THEN 1 ELSE EXISTS
           (SELECT 1 FROM requests WHERE session = s.session AND ifnull(at_ms, 0) < :until) END,
       EXISTS (SELECT 1 FROM notes WHERE session = s.session AND kind IN ('damaged', 'failed')
           AND place >= 0) AS is_damaged,
       b.evidence, b.unknown
FROM sessions s LEFT JOIN boots b ON b.session = s.session AND b.number = 0
WHERE (s.evidence NOT NULL OR is_damaged) AND ifnull(started_ms, 0) BETWEEN :since AND :until - 1
ORDER BY started_ms, name"""


class _Row(NamedTuple):
    session: int
    started_ms: int | None
    ended_ms: int | None
    mode: str
    project: str | None
    cwd: str | None
    version: str | None
    evidence: str | None
    has_reply: bool
    is_damaged: bool
    boot_evidence: str | None
    unknown_kinds: str | None


class Member(Struct, array_like=True):
    """A session that counts. Names are hashed, so a stored run keeps none that is forgotten."""

    session: int
    started_ms: int
    mode: str
    project: int | None
    scopes: list[int]
    """Its project, and the memory folders that it was given."""

    @property
    def month(self) -> str:
        return _month(self.started_ms // 3_600_000)


class Candidate(Struct):
    member: Member
    ended_ms: int
    project: str | None
    version: str | None
    is_trial: bool
    flaw: str | None
    """Why no study can use it."""
    missing: list[str]
    """What is not on record for it, as a spec's `needs` names it."""


class Selection(NamedTuple):
    included: list[Candidate]
    """Of every mode, oldest first."""
    judged: list[Candidate]
    excluded: dict[str, int]


def candidates(db: Connection, since_ms: int = 0, until_ms: int | None = None) -> list[Candidate]:
    """Every session since `since_ms`, oldest first, as it stood at `until_ms`."""
    hashed = functools.cache(key_of)
    scopes = defaultdict(list)
    for session, scope in db.execute(_SCOPES, (since_ms,)):
        scopes[session].append(hashed(scope))
    found = []
    for row in rows.select(db, _Row, _SESSIONS, {"since": since_ms, "until": until_ms or NEVER_MS}):
        project = hashed(row.project) if row.project else None
        member = Member(row.session, row.started_ms or 0, row.mode, project, scopes[row.session])
        missing = ["boot_text"] if row.boot_evidence in (None, UNKNOWN) else []
        if Kind.SKILL in (row.unknown_kinds or ""):
            missing.append("skill_listing")
        is_trial = f"/{TRIAL_PREFIX}" in (row.cwd or "")
        ended_ms, flaw = row.ended_ms or 0, _flaw(row)
        found.append(Candidate(member, ended_ms, row.project, row.version, is_trial, flaw, missing))
    return found


def select(
    found: list[Candidate], wanted: Population, after_ms: int, since_ms: int = 0, project: str = ""
) -> Selection:
    """`after_ms` is when the study was registered. The last two narrow an exploratory run."""

    def exclusion(candidate: Candidate) -> str | None:
        started_ms = candidate.member.started_ms
        if candidate.is_trial:
            return "started_by_gauged"
        if not started_ms:
            return candidate.flaw or "undated"
        if started_ms <= after_ms:
            return "before_registration"
        if started_ms < since_ms:
            return "before_window"
        if project and candidate.project != project:
            return "other_project"
        if candidate.flaw:
            return candidate.flaw
        for instrument in candidate.missing:
            if instrument in wanted.needs:
                return f"no_{instrument}"
        return None if candidate.member.mode in wanted.modes else "other_mode"

    reasons = [(candidate, exclusion(candidate)) for candidate in found]
    counts = Counter(reason for _, reason in reasons)
    return Selection(
        included=[one for one, reason in reasons if reason in (None, "other_mode")],
        judged=[one for one, reason in reasons if reason is None],
        excluded={reason: counts[reason] for reason in EXCLUSIONS if reason in counts},
    )


def measure(members: list[Member]) -> dict[str, int]:
    return {
        "sessions": len(members),
        "months": len({member.month for member in members}),
        "projects": len({member.project for member in members} - {None}),
    }


class Timeline:
    """When the sessions of each project and memory folder began. `members` are oldest first."""

    def __init__(self, members: list[Member]) -> None:
        self.last_ms = members[-1].started_ms if members else 0
        self._members = {member.session: member for member in members}
        self._starts: dict[int, list[int]] = defaultdict(list)
        for member in members:
            for scope in member.scopes:
                self._starts[scope].append(member.started_ms)

    def later(self, scope: int, after_ms: int, without: Iterable[int] = ()) -> int:
        """How many sessions of the scope began after this, leaving out those named."""
        starts = self._starts.get(scope, ())
        left_out = sum(self.is_later(session, scope, after_ms) for session in without)
        return len(starts) - bisect_right(starts, after_ms) - left_out

    def is_later(self, session: int, scope: int, after_ms: int) -> bool:
        member = self._members.get(session)
        return member is not None and member.started_ms > after_ms and scope in member.scopes


@functools.cache
def _month(hour: int) -> str:
    return time.strftime("%Y-%m", time.gmtime(hour * 3600))


def _flaw(row: _Row) -> str | None:
    if row.is_damaged:
        return "unreadable"
    if row.evidence != "transcript":
        return "no_transcript"
    return None if row.has_reply else "empty"
