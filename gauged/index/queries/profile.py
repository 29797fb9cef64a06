"""What each kind of block cost in a selection. The parts add up to the requests' totals exactly."""

import functools
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from datetime import date
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct, field

from gauged.core.costs import Cost, known_sum
from gauged.core.prices import SEARCH_DOLLARS, Tariff
from gauged.core.timeline import INHERITED, LESS, MORE, Block, Context, Label, Request
from gauged.core.window import day_of
from gauged.index.billing import Charge, Figures, charges
from gauged.index.queries.costs import TARIFF
from gauged.index.queries.view import View
from gauged.index.timelines import ROLLED, Rolled, runs_as, timeline_of

Key = TypeVar("Key", bound=Hashable)
_Fields = tuple[Any, ...]
"""The first of a label's fields, or all of them."""

_OVERLAPS = "last_billed_ms >= :since AND first_billed_ms <= :until"
_IS_INSIDE = "first_billed_ms >= :since AND last_billed_ms <= :until"


class Amount(Struct):
    carried: Cost = field(default_factory=Cost)
    entered: int = 0
    blocks: int = 0
    output: int = 0
    output_dollars: float | None = None
    """For writing it, and for web searches."""
    output_unpriced: int = 0

    @property
    def tokens(self) -> int:
        return round(self.carried.total)

    @property
    def dollars(self) -> float | None:
        """For writing and for carrying it. None if no part of that has a price."""
        return known_sum((self.carried.dollars, self.output_dollars))

    @property
    def unpriced(self) -> int:
        return round(self.carried.unpriced) + self.output_unpriced

    def add(self, other: "Amount") -> None:
        self.carried.add(other.carried)
        self.entered += other.entered
        self.blocks += other.blocks
        self.output += other.output
        self.output_unpriced += other.output_unpriced
        if other.output_dollars is not None:
            self.output_dollars = (self.output_dollars or 0) + other.output_dollars


class Part(NamedTuple):
    """Blocks that are alike in all of these fields."""

    label: Label
    runs_as: str | None
    """The type of the subagent that carried them. None in a main context."""
    model: str | None
    session: int | None
    day: date | None
    amount: Amount


class PricedBlock(NamedTuple):
    session: int
    context: Context
    block: Block
    amount: Amount


def parts(view: View) -> list[Part]:
    """Not told apart by session, file or day."""
    return _rolled_up(view)


def parts_by_source(view: View) -> list[Part]:
    """The quickest: of their labels, only the source and the note are sure to be told."""
    return _rolled_up(view, lambda label: (label[0], None, label[2]))


def parts_that_made(view: View, notes: Container[str]) -> list[Part]:
    """Those with such a note, and at least all others of the same tools and commands."""
    labels: set[_Fields] = {label for *_, rolled in view.once(_rollups) for label, _ in rolled}
    labels.update(part.label for part in view.once(_at_the_edges))
    makers = {(label[1], label[3]) for label in labels if label[2] in notes}
    commands = {command for _, command in makers if command}

    def told(label: _Fields) -> _Fields | None:
        return label if label[3] in commands or (label[1], label[3]) in makers else None

    return _rolled_up(view, told)


def parts_by_session(view: View) -> list[Part]:
    """Not told apart by file or day."""
    return _rolled_up(view, by_session=True)


def parts_in_detail(view: View) -> list[Part]:
    """The slowest, as it unpacks every timeline."""
    return [part for session in sessions_of(view) for part in _unpacked(view, session)]


def parts_of_files(view: View, name: str) -> list[Part]:
    """Of the files whose paths hold this name, in any case."""
    return [part for session in sessions_of(view) for part in _unpacked(view, session, name)]


def sessions_of(view: View) -> list[int]:
    """Those that may have made a request in the window."""
    return view.scope.column(f"SELECT session FROM scope WHERE {_OVERLAPS}")


def whole(view: View) -> Amount:
    return total(view.once(parts_by_source))


def unexplained(view: View) -> tuple[int, int]:
    """The carried tokens beyond what is on record, and those that fall short of it."""
    some = view.once(parts_by_source)
    ways = (MORE, INHERITED.note), (LESS,)
    more, less = (total(p for p in some if p.label.note in notes) for notes in ways)
    return more.tokens, -less.tokens


def is_mostly_explained(view: View) -> bool:
    """If not, the requests' sizes do not fit their transcripts, as behind some gateways."""
    return sum(view.once(unexplained)) <= view.once(whole).tokens / 2


def commands_ever(view: View) -> list[str]:
    rollups = (ROLLED.decode(packed) for (packed,) in view.db.execute("SELECT packed FROM rollups"))
    labels = (Label(*label) for label in {label for rolled in rollups for label, _ in rolled})
    return sorted({label.command for label in labels if label.tool and label.command})


def total(some: Iterable[Part]) -> Amount:
    amount = Amount()
    for part in some:
        amount.add(part.amount)
    return amount


def grouped(some: Iterable[Part], key_of: Callable[[Part], Key]) -> dict[Key, Amount]:
    found: dict[Key, Amount] = defaultdict(Amount)
    for part in some:
        found[key_of(part)].add(part.amount)
    return dict(found)


def blocks_of_sessions(
    view: View, sessions: Iterable[int], is_wanted: Callable[[Block], bool]
) -> list[PricedBlock]:
    return [
        one
        for session in sessions
        for context in timeline_of(view.db, session)
        for one in blocks_of_context(view, session, context, is_wanted)
    ]


def blocks_of_context(
    view: View, session: int, context: Context, is_wanted: Callable[[Block], bool]
) -> list[PricedBlock]:
    """Each block that the window's requests wrote or carried."""
    keys = [number if is_wanted(block) else None for number, block in enumerate(context.blocks)]
    found: dict[int, Amount] = defaultdict(Amount)
    holds = view.scope.holds
    for number, tariff, charge in charges(
        context, keys, lambda request: request.tariff if holds(request.at_ms) else None
    ):
        found[number].add(priced(view, tariff, charge))
    return [PricedBlock(session, context, context.blocks[n], found[n]) for n in sorted(found)]


def priced(view: View, tariff: Tariff, charge: Charge) -> Amount:
    carried = view.meter.per_token(tariff, charge.paid[::-1])
    amount = Amount(carried, charge.entered, charge.blocks, charge.output)
    rates = view.meter.prices.rates(tariff)
    if rates and rates.output is not None:
        amount.output_dollars = charge.output * rates.output / 1e6
    else:
        amount.output_unpriced = charge.output
    if charge.searches:
        amount.output_dollars = (amount.output_dollars or 0) + charge.searches * SEARCH_DOLLARS
    return amount


def _rollups(view: View) -> list[tuple[int, str | None, Tariff, Rolled]]:
    """They serve a session that lies wholly in the window. Each has its session and agent type."""
    query = f"SELECT session, runs_as, packed, {TARIFF} FROM scope"
    query += f" CROSS JOIN rollups t USING (session) WHERE {_IS_INSIDE}"
    # Most days and context sizes have the same rates, so their rows are summed before pricing.
    alike: dict[object, Tariff] = {}

    @functools.cache
    def first_like(*terms: Any) -> Tariff:
        tariff = Tariff(*terms)
        return alike.setdefault((tariff.model, view.meter.prices.rates(tariff)), tariff)

    rows = view.scope.rows(query)
    return [
        (owner, agent, first_like(*terms), ROLLED.decode(packed))
        for owner, agent, packed, *terms in rows
    ]


def _rolled_up(
    view: View,
    told: Callable[[_Fields], _Fields | None] = lambda label: label,
    *,
    by_session: bool = False,
) -> list[Part]:
    """`told` gives what is kept of a label, or None to leave it out."""
    groups: dict[tuple[Any, ...], dict[_Fields | None, list[Figures]]] = {}
    for owner, agent, tariff, rolled in view.once(_rollups):
        if (group := groups.get(key := (owner if by_session else None, agent, tariff))) is None:
            group = groups[key] = defaultdict(list)
        for whole_label, figures in rolled:
            group[told(whole_label)].append(figures)
    found = []
    for (owner, agent, tariff), group in groups.items():
        for label, rows in group.items():
            if label:
                sums = list(map(sum, zip(*rows, strict=True))) if len(rows) > 1 else rows[0]
                amount = priced(view, tariff, Charge.of(sums))
                found.append(Part(Label(*label), agent, tariff.model, owner, None, amount))
    # The order in which a session's lines came must not show.
    found.sort(key=lambda part: ([field or "" for field in part.label], part.runs_as or ""))
    return found + view.once(_at_the_edges)


def _at_the_edges(view: View) -> list[Part]:
    cut = f"SELECT session FROM scope WHERE {_OVERLAPS} AND NOT ({_IS_INSIDE})"
    return [part for one in view.scope.column(cut) for part in _unpacked(view, one)]


def _unpacked(view: View, session: int, file_name: str = "") -> Iterator[Part]:
    def bucket_of(request: Request) -> tuple[Tariff, date | None] | None:
        if not view.scope.holds(request.at_ms):
            return None
        return request.tariff, None if request.at_ms is None else day_of(request.at_ms)

    for context in timeline_of(view.db, session, file_name):
        labels = [
            block.label
            if not file_name or file_name.lower() in (block.label.file or "").lower()
            else None
            for block in context.blocks
        ]
        agent = runs_as(context.number, context.agent_type)
        for label, (tariff, day), charge in charges(context, labels, bucket_of):
            yield Part(label, agent, tariff.model, session, day, priced(view, tariff, charge))
