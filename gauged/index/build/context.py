"""One context of a session while it is being read: the main one, or a subagent's.

Its rows are settled a page of requests at a time. A checkpoint holds what is not settled yet.
"""

import posixpath
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gauged.core.boots import Boot, HeldBundle
from gauged.core.errors import OutOfOrderError
from gauged.core.requests import BilledRequest, Requests
from gauged.core.steps import (
    MAIN,
    SIDE_CALLS,
    Act,
    Citation,
    Compaction,
    Kind,
    Load,
    Reply,
    Result,
    SideCall,
    Step,
)
from gauged.core.tokens import Sample
from gauged.harnesses.boots import BootRules, Taken
from gauged.index import tables
from gauged.index.build import manifests
from gauged.index.build.activity import Activity
from gauged.index.build.asked import Asked
from gauged.index.build.boots import Boots, OpenBoot
from gauged.index.build.entries import Entries
from gauged.index.build.evidence import Evidence
from gauged.index.build.pages import Pages
from gauged.index.build.reads import Reads
from gauged.index.build.samples import Samples
from gauged.index.build.shared_rows import SharedRows
from gauged.index.build.sheet import ROWS_PER_CONTEXT, Sheet
from gauged.index.build.text_versions import TextVersions, Versions
from gauged.system.paths import absolute

PAGE_REQUESTS = 64
MARGIN_REQUESTS = 8
"""So many of the latest stay unsettled, since a reply's lines can come between later ones."""
# A snapshot can count for a boot that began this much before it.
SNAPSHOT_SLACK_MS = 60_000


class Surroundings(NamedTuple):
    """What a context's rows depend on, besides its steps."""

    session: int
    rules: BootRules
    snapshots: Sequence[Taken]
    agent_type: str | None
    size_of: Callable[[int], int]
    shared: SharedRows


class Summary(Struct):
    """What the session's own rows need to know of a context."""

    slot: int
    first: Step | None = None
    """Its first own act: where a fork's own life begins."""
    last_copy: Step | None = None
    ended_ms: int | None = None
    folders: set[str | None] = set()
    boots: list[tables.Boot] = []
    last_uses: dict[tuple[str, str], int] = {}
    memory_folder: str | None = None
    agents: set[str] = set()
    asked: list[str] = []
    met: Versions = {}
    loaded: Versions = {}
    models: dict[str, int] = {}
    samples: list[tuple[str, Sample]] = []
    span: tuple[int, int] | None = None
    unexplained: list[tuple[str, int]] = []
    latest: tables.Latest | None = None


class OpenContext:
    """The file of side calls has a slot of its own, and counts as the main context."""

    def __init__(self, agent: str, slot: int, evidence: Evidence, purpose: str | None) -> None:
        self.summary, self.subjects = Summary(slot), Asked(evidence.subjects)
        self._is_subagent = agent not in (MAIN, SIDE_CALLS)
        self._sheet = sheet = Sheet(slot if self._is_subagent else 0, slot)
        self._boots = Boots("subagent" if self._is_subagent else "session", sheet.base)
        self._activity = Activity(sheet)
        self._reads = Reads(sheet, self._activity, self._boots, self.subjects)
        self._versions = TextVersions(sheet, self.subjects, evidence.tracking)
        self._requests, self._entries, self._samples = Requests(), Entries(), Samples()
        self._pages = Pages(sheet, agent if self._is_subagent else MAIN, purpose)
        self._unsettled = 0
        """How many requests are among the entries' events."""
        self._setting: object = None
        self._settled_ms = 0
        self._settled_with: tuple[str | None, list[Taken]] | None = None
        self._reconstructed = sheet.base + ROWS_PER_CONTEXT // 2
        """The number of the next load that no transcript records."""
        self.first_boot: Boot | None = None

    def feed(self, step: Step, own: bool) -> None:
        summary, request = self.summary, None
        if step.setting is not self._setting:
            self._setting = step.setting
            summary.folders.add(step.setting.cwd)
        if isinstance(step, Act):
            if not own:
                summary.last_copy = step.head()
            elif summary.first is None or summary.first.at_ms is None:
                summary.first = step.head()
            if step.at_ms and step.at_ms > (summary.ended_ms or 0):
                summary.ended_ms = step.at_ms
        if isinstance(step, Reply):
            request = self._reply(step, own)
        elif isinstance(step, Result):
            self._result(step, own)
        elif isinstance(step, SideCall):
            self._request(step, own)
            return
        else:
            self._other(step, own)
        self._requests.latest_ms = step.at_ms
        if self._samples.has_room:
            self._samples.feed(step, request)

    def settle(self, around: Surroundings) -> list[tables.Row]:
        """The rows that no later line can change, or that it would give again."""
        self._settle(around, PAGE_REQUESTS + MARGIN_REQUESTS, is_last=False)
        if self._pages.count:
            self._pages.roll_up(around.agent_type, keep_latest_day=True)
            self._settled_with = around.agent_type, self._snapshots_so_far(around)
        return self._take(around)

    def finish(self, around: Surroundings) -> list[tables.Row]:
        """All the other rows, and the summary. It cannot go on after this."""
        self._activity.finish()
        self._settle(around, PAGE_REQUESTS + 1, is_last=True)
        pages, summary = self._pages, self.summary
        pages.roll_up(around.agent_type, keep_latest_day=False)
        summary.agents, summary.asked = self._activity.agents, list(self.subjects.answers)
        summary.met, summary.loaded = self._versions.met, self._versions.loaded
        summary.models, summary.span = pages.models, pages.span
        summary.samples = list(self._samples.found(around.session))
        summary.unexplained = pages.unexplained
        summary.latest = None if self._is_subagent else pages.latest_row()
        return self._take(around)

    def _request(self, step: Reply | SideCall, own: bool) -> BilledRequest:
        request, is_new = self._requests.feed(step, own)
        if is_new:
            self._unsettled += 1
            self._entries.request(request)
            if request.side_call is None:
                self._boots.request(request)
        return request

    def _reply(self, reply: Reply, own: bool) -> BilledRequest | None:
        """A reply that is known only from a hook has no request."""
        request = None
        if reply.place > 0:
            if not self._boots.current.boot.times:
                self._boots.step(reply, own)
            self._entries.reply(reply, request := self._request(reply, own))
        for call in reply.calls:
            if not call.is_repeat:
                if own:
                    self._activity.call(call)
                self._reads.call(call, call.effects(), own)
        return request

    def _result(self, result: Result, own: bool) -> None:
        if result.place > 0:
            self._entries.result(result)
            if not (own or self._boots.current.boot.times):
                self._boots.step(result, own)
        if own and (call := result.call):
            self._activity.result(result, call)
            if not result.failed:
                self._versions.result(result, call)
        self._reads.result(result, own)

    def _other(self, step: Step, own: bool) -> None:
        if own:
            self._activity.other(step)
            if isinstance(step, Citation):
                self._cite(step)
        if step.place > 0:
            self._entries.other(step)
            if isinstance(step, Compaction):
                self._boots.compact()
            if isinstance(step, Load):
                self._boots.load(step)
            elif not self._boots.current.boot.times:
                self._boots.step(step, own)
        self._reads.other(step, own)

    def _cite(self, citation: Citation) -> None:
        folder = self.subjects.shared_folder()
        for path in dict.fromkeys(citation.paths) if folder else ():
            name = self.subjects.name_of(absolute(path, folder))
            self._sheet.rows.append(tables.Citation(*self._sheet.next_row(citation), name))

    def started_boot(self) -> Boot | None:
        """Its first."""
        return self.first_boot or next((o.boot for o in self._boots.open if o.boot.start), None)

    def _snapshots_so_far(self, around: Surroundings) -> list[Taken]:
        return [
            one for one in around.snapshots if one.at_ms <= self._settled_ms + SNAPSHOT_SLACK_MS
        ]

    def _settle(self, around: Surroundings, enough: int, *, is_last: bool) -> None:
        """Take a page while there are `enough` requests, and if it `is_last` all the rest too."""
        if self._settled_with and self._settled_with != (
            around.agent_type,
            self._snapshots_so_far(around),
        ):
            raise OutOfOrderError
        if self._unsettled < enough and not is_last:
            return
        sums = {one.ordinal: one for one in self._boots.open if one.boot.start}
        completed = self._completed(sums, around)
        events, start = self._entries.events, 0
        ends = [at + 1 for at, event in enumerate(events) if isinstance(event, BilledRequest)]
        for first in range(0, len(ends) + 1, PAGE_REQUESTS):
            is_rest = self._unsettled < enough
            if is_rest and not is_last:
                break
            page = ends[first : first + PAGE_REQUESTS]
            end = len(events) if is_rest else page[-1]
            requests: list[BilledRequest] = [events[at - 1] for at in page]  # type: ignore[misc]
            self._load_rows(sums, completed, requests, around, is_last=is_rest)
            for request in requests:
                if not (request.own or request.bill):
                    request.size = around.size_of(request.key)
                if not is_last:
                    self._requests.settle(request)
                    self._settled_ms = max(self._settled_ms, request.at_ms or 0)
            boots = sums, completed
            self._pages.add(events[start:end], requests, boots, around.agent_type, is_last=is_rest)
            start, self._unsettled = end, self._unsettled - len(requests)
            if is_rest:
                break
        del events[:start]
        self._close_boots(sums, completed, is_last=is_last)

    def _completed(self, sums: dict[int, OpenBoot], around: Surroundings) -> dict[int, Boot]:
        completed, number = {}, self._reconstructed
        for ordinal, one in sums.items():
            boot = completed[ordinal] = one.boot.draft()
            kind = {"subagent": self._is_subagent, "agent_type": around.agent_type}
            around.rules.complete(boot, around.snapshots, **kind)  # type: ignore[arg-type]
            added = [held for held in boot.held if held.evidence != "observed"]
            for held in sorted(added, key=lambda held: held.since):
                held.number, number = number, number + 1
        return completed

    def _load_rows(
        self,
        sums: dict[int, OpenBoot],
        completed: dict[int, Boot],
        requests: Sequence[BilledRequest],
        around: Surroundings,
        *,
        is_last: bool,
    ) -> None:
        """The loads that these requests were the first to carry, and all of the boots before."""
        reached = {one.boot: one.position + 1 for one in requests if one.boot is not None}
        latest = max(reached, default=-1)
        for ordinal, boot in completed.items():
            given = sums[ordinal].loads_given
            upto = ROWS_PER_CONTEXT if is_last or ordinal < latest else reached.get(ordinal, given)
            for held in boot.held if upto > given else ():
                if given <= held.since < upto and held.bundle.items:
                    self._add_load(ordinal, held, around)
            sums[ordinal].loads_given = upto

    def _add_load(self, ordinal: int, held: HeldBundle, around: Surroundings) -> None:
        sheet = self._sheet
        sheet.rows.append(manifests.load_row(sheet.base + ordinal, sheet.context, held))
        around.shared.bundle(held.bundle)
        self._pages.load_costs.add(held)
        self._versions.load(held)
        if not (self._is_subagent or self.summary.memory_folder):
            indexes = (item.path for item in held.bundle.items if item.kind is Kind.MEMORY_INDEX)
            if index := next(indexes, None):
                self.summary.memory_folder = posixpath.dirname(self.subjects.name_of(index))

    def _close_boots(
        self, sums: dict[int, OpenBoot], completed: dict[int, Boot], *, is_last: bool
    ) -> None:
        sheet = self._sheet
        self._reads.give({n: completed[n] for n in sums if sums[n].loads_given}, is_last=is_last)
        for ordinal, one in sums.items():
            if one.loads_given == ROWS_PER_CONTEXT:
                boot = completed[ordinal]
                row = manifests.boot_row(sheet.base + ordinal, sheet.context, one, boot)
                self.summary.boots.append(row)
                self._reconstructed += sum(held.evidence != "observed" for held in boot.held)
                self._boots.open.remove(one)
                self.first_boot = self.first_boot or replace(one.boot, held=[], times=[])

    def _take(self, around: Surroundings) -> list[tables.Row]:
        rows, last_uses = self._sheet.take(), self.summary.last_uses
        for row in rows:
            if isinstance(row, tables.ToolCall):
                key: tuple[str, str] = Kind.TOOL, row.tool
            elif isinstance(row, tables.Use):
                key = row.kind, row.name
            else:
                continue
            if (at_ms := row.at_ms or 0) >= last_uses.get(key, 0):
                last_uses[key] = at_ms
        for text in self._versions.new_texts:
            around.shared.text(text)
        self._versions.new_texts = []
        return rows
