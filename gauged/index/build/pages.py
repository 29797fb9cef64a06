"""Sizing and billing a context, a page of requests at a time, and the rows that this gives."""

from collections.abc import Mapping, Sequence

import msgspec

from gauged.core.boots import Boot
from gauged.core.prices import longer_than
from gauged.core.requests import BilledRequest
from gauged.core.timeline import Block, Request
from gauged.core.window import DAY_MS
from gauged.index import tables, timelines
from gauged.index.billing import Biller
from gauged.index.build.boots import OpenBoot
from gauged.index.build.entries import Event
from gauged.index.build.load_costs import LoadCosts
from gauged.index.build.rewrites import Rewrites
from gauged.index.build.sheet import Sheet
from gauged.index.build.sizing import Page, Sizer, Turn

_Terms = tuple[int | None, str | None, bool, bool, int]
"""The start of a day, and the rest of a tariff."""


def _without_file(_: int, block: Block) -> tuple[str | None, ...]:
    return block.label[:-1]


def _terms_of(request: Request) -> _Terms:
    day = None if request.at_ms is None else request.at_ms - request.at_ms % DAY_MS
    return day, request.model, request.fast, request.us_only, request.longer_than


class Pages:
    def __init__(self, sheet: Sheet, agent: str, purpose: str | None) -> None:
        self.count = 0
        self.models: dict[str, int] = {}
        """When each was last used."""
        self.span: tuple[int, int] | None = None
        """The times of the earliest and latest billed request. -1 stands for no time."""
        self.unexplained: list[tuple[str, int]] = []
        self.latest: Turn | None = None
        self.sizer, self.rewrites = Sizer(purpose), Rewrites(sheet.context)
        self.load_costs = LoadCosts(self.sizer.blocks, sheet.base)
        self._sheet, self._agent = sheet, agent
        self._biller: Biller[tuple[str | None, ...], _Terms] = Biller(
            self.sizer.blocks, _without_file
        )
        self._next_request = self._next_rollup = sheet.base
        self._stored_blocks = 0

    def add(
        self,
        events: Sequence[Event],
        requests: Sequence[BilledRequest],
        boots: tuple[Mapping[int, OpenBoot], Mapping[int, Boot]],
        agent_type: str | None,
        *,
        is_last: bool,
    ) -> None:
        """`boots` are the sums to add to, and the completed boots."""
        page, rows = self.sizer.page(events, requests), self._sheet.rows
        self._request_rows(requests, page, boots[0])
        changes = page.entered, page.left, page.made
        paid = self._biller.bill(page.start, page.requests, changes, _terms_of)
        turns = list(zip((turn for turn in page.turns if turn.billed), paid, strict=True))
        rows += self.load_costs.rows(page.start, turns, page.left, boots[1], self.sizer.absorbed)
        for label, request, output in page.asides:
            self._biller.add(_terms_of(request), label[:-1], request, output)
        billed = (*page.requests, *(request for _, request, _ in page.asides))
        if times := [*(self.span or ()), *[-1 if r.at_ms is None else r.at_ms for r in billed]]:
            self.span = min(times), max(times)
        self.unexplained += [(step.unknown_type or "", step.place) for step in page.unexplained]
        self._store(page, agent_type, is_last=is_last)
        self.count += 1

    def roll_up(self, agent_type: str | None, *, keep_latest_day: bool) -> None:
        """Rollups add up, so a day that comes again merely gets another row."""
        found, runs_as = self._biller.found, timelines.runs_as(self._sheet.context, agent_type)
        latest = max((terms[0] or 0 for terms in found), default=0) if keep_latest_day else None
        for terms in [terms for terms in found if latest is None or (terms[0] or 0) < latest]:
            rolled = msgspec.msgpack.encode(list(found.pop(terms).items()))
            self._sheet.rows.append(tables.Rollup(self._next_rollup, *terms, runs_as, rolled))
            self._next_rollup += 1

    def latest_row(self) -> tables.Latest | None:
        """What the context holds after its last request."""
        if self.latest is None:
            return None
        request, largest, marks = self.latest.request, self.sizer.largest, self.sizer.marks
        terms = request.model, request.fast, request.us_only, longer_than(request.size)
        cached = (
            request.bill.usage.cache_read + request.bill.usage.cache_creation if request.bill else 0
        )
        # Commands that were typed between two requests can look like a rewind, and drop nothing.
        changes = ["compaction", *(["rewind"] if self.sizer.has_shrunk_below(request.size) else [])]
        return tables.Latest(
            request.sent_ms or request.at_ms,
            *terms,
            tokens=request.size + request.output,
            life_ms=self.rewrites.life_ms if cached else 0,
            changed_by=next((m.what for m in reversed(marks) if m.what in changes), None),
            largest=msgspec.msgpack.encode(largest.label) if largest else None,
            largest_tokens=largest.tokens if largest else 0,
        )

    def _request_rows(
        self, requests: Sequence[BilledRequest], page: Page, boots: Mapping[int, OpenBoot]
    ) -> None:
        sheet, turns = self._sheet, {turn.request: turn for turn in page.turns}
        self.latest = page.turns[-1] if page.turns else self.latest
        for number, request in enumerate(requests, self._next_request):
            turn, request.parts = turns.get(request), {}
            if rewrite := self.rewrites.row_for(number, request, turn):
                sheet.rows.append(rewrite)
            if not request.own:
                continue
            if request.is_cut_off:
                sheet.rows.append(
                    tables.CutOff(number, request.place, sheet.context, request.at_ms)
                )
                continue
            row = tables.Request(number, request.place, sheet.context, request.at_ms, request.model)
            row.finished, row.fast, row.us_only = request.finished, request.fast, request.us_only
            row.side_call = request.side_call
            if bill := request.bill:
                row.input, row.cache_creation, row.cache_read, row.output = bill.usage
                row.written_1h, row.searches = bill.written_1h, bill.searches
                row.longer_than = longer_than(bill.context_tokens)
            if request.model:
                self.models[request.model] = request.at_ms or 0
            if request.boot is not None:
                boot, row.boot = boots[request.boot], sheet.base + request.boot
                boot.last = request
                boot.carried_tokens += request.size
                if boot.first is None:
                    boot.first = request
                    boot.tokens, boot.said = (turn.boot_tokens, turn.said) if turn else (0, ())
            sheet.rows.append(row)
        self._next_request += len(requests)

    def _store(self, page: Page, agent_type: str | None, *, is_last: bool) -> None:
        sizer, start = self.sizer, self._stored_blocks
        end = self._stored_blocks = sizer.block_count if is_last else sizer.finished_blocks
        piece = timelines.Piece(
            self._sheet.context,
            self._agent,
            agent_type,
            page.requests,
            list(map(sizer.blocks.__getitem__, range(start, end))),
            page.marks + sizer.marks if is_last else page.marks,
            [(number, sizer.blocks[number].until) for number in page.left if number < start],
            page.asides,
        )
        if piece.blocks or piece.requests or piece.marks or piece.left or piece.asides:
            number = self._sheet.base + self.count
            self._sheet.rows.append(tables.Timeline(number, timelines.packed(piece)))
