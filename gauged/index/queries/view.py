"""One selection of the history, as gauges see it."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

from gauged.core.costs import Cost
from gauged.core.errors import GaugedError
from gauged.core.steps import SAID
from gauged.core.window import ms_of
from gauged.evidence import machine_records
from gauged.harnesses import registry
from gauged.harnesses.protocol import Harness
from gauged.index.queries.boots import Boot, select_boots
from gauged.index.queries.contents import Contents, Entry
from gauged.index.queries.costs import CARRIED, TARIFF
from gauged.index.scope import Filter, Scope, within
from gauged.index.store import Synced
from gauged.index.tables import Load

Found = TypeVar("Found")


class View(Contents):
    """The sessions that a filter picks, what their contexts held, and what that cost."""

    def __init__(
        self,
        synced: Synced,
        wanted: Filter,
        now: datetime | None = None,
        *,
        demo: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """`options` are those of `gauged show` that belong to one gauge."""
        machine = wanted.machine and machine_records.find(synced.stores.ledger, wanted.machine)
        parts = synced.parts
        # A project is one project, though some harness has no session in it.
        scope = Scope.of(parts.whole if parts else synced.db, wanted._replace(machine=machine))
        if parts and wanted.harness:
            synced = synced._replace(db=parts.to(wanted.harness))
        super().__init__(synced.db, synced.stores)
        self.synced, self.scope = synced, dataclasses.replace(scope, db=synced.db)
        self.now = now or datetime.now(UTC)
        self.now_ms, self.demo, self.options = ms_of(self.now), demo, options or {}
        self._found: dict[object, Any] = {}
        self._by_load: tuple[int | None, dict[int, list[Any]]] = None, {}

    def of(self, wanted: Filter) -> "View":
        """Another selection of the same history."""
        return View(self.synced, wanted, self.now, demo=self.demo)

    @functools.cached_property
    def by_harness(self) -> list["View"]:
        """The selection for each harness that has a part in it, or else for the first in use."""
        wanted, trees = self.scope.filter, self.stores.trees
        if wanted.harness or trees.harnesses() <= {registry.default()}:
            return [self]
        names = set(self.scope.column("SELECT DISTINCT harness FROM scope"))
        if wanted == Filter():
            names.update(trees.harness_in(file.tree).name for file in trees.memory_files())
        chosen = [name for name in registry.by_name() if name in names] or [trees.in_use()[0].name]
        each = (wanted._replace(harness=name) for name in chosen)
        return [
            View(self.synced, one, self.now, demo=self.demo, options=self.options) for one in each
        ]

    @property
    def harness(self) -> Harness:
        """The one that it is about, or the first of several."""
        name = self.scope.filter.harness or self.by_harness[0].scope.filter.harness
        return registry.by_name()[name] if name else registry.default()

    @functools.cached_property
    def of_default_harness(self) -> Contents | None:
        """What advice and research go by. None if that is not selected, or not in use."""
        default, parts = registry.default(), self.synced.parts
        if self.scope.filter.harness not in (None, default.name):
            return None
        if default not in self.stores.trees.in_use() and self.harness is not default:
            return None
        db = parts.to(default.name) if parts else self.db
        return self if db is self.db else Contents(db, self.stores)

    def once(self, measure: Callable[["View"], Found]) -> Found:
        """The result of `measure(view)`, worked out once for all the gauges that need it."""
        if measure not in self._found:
            self._found[measure] = measure(self)
        found: Found = self._found[measure]
        return found

    @functools.cached_property
    def before(self) -> "View | None":
        """The period before. None if the selection has none, or no session was active then."""
        wanted = self.scope.filter
        if wanted.session or not (window := wanted.window.previous(self.now_ms)):
            return None
        before = self.of(wanted._replace(window=window))
        return before if before.scope.value("SELECT 1 FROM scope WHERE evidence NOT NULL") else None

    @property
    def is_current(self) -> bool:
        """It reaches to the present, and is not about one session."""
        return not self.scope.filter.session and self.scope.filter.window.holds(self.now_ms)

    @functools.cached_property
    def boots(self) -> list[Boot]:
        """The boots that began in the window, oldest first."""
        return select_boots(self.scope, f"{within('boots')} ORDER BY at_ms, s.name, t.number")

    @functools.cached_property
    def boots_in_use(self) -> list[Boot]:
        """Also those that began earlier, and that a request of the window carried."""
        earlier = select_boots(
            self.scope,
            "scope s CROSS JOIN boots t USING (session) WHERE ifnull(at_ms, -1) < :since"
            f" AND (session, key) IN (SELECT session, boot FROM {within('requests')})"
            " ORDER BY at_ms, s.name, number",
        )
        return [*earlier, *self.boots]

    def loads(self, boot: Boot) -> list[Load]:
        return self._loads.get((boot.session, boot.key)) or self._read_loads(boot)

    def per_token(self, session: int, load: int) -> list[tuple[str | None, Cost]]:
        """For each model, what carrying one token of the load cost."""
        if session != self._by_load[0]:
            self._by_load = session, defaultdict(list)
            query = f"SELECT load, {CARRIED} FROM carried t WHERE session = ? GROUP BY 1, {TARIFF}"
            rows = self.scope.db.execute(query, (session,)).fetchall()
            for (number, model), per_token in self.meter.priced(rows).items():
                self._by_load[1][number].append((model, per_token))
        return self._by_load[1][load]

    def cost_of(self, session: int, load: int, entry: Entry) -> Cost:
        cost = Cost()
        for model, per_token in self.per_token(session, load):
            cost.add(per_token, self.tokens(entry.text, model))
        return cost

    @functools.cached_property
    def carried(self) -> dict[Entry, Cost]:
        """What each version of each item cost in the window."""
        return self._by_entry(at_boot_only=False)

    @functools.cached_property
    def carried_from_boot(self) -> dict[Entry, Cost]:
        """Like `carried`, without what was loaded after a boot's first request."""
        return self._by_entry(at_boot_only=True)

    def _by_entry(self, *, at_boot_only: bool) -> dict[Entry, Cost]:
        costs: dict[Entry, Cost] = defaultdict(Cost)
        for (bundle, at_boot, model), per_token in self._by_bundle.items():
            for entry in self.entries(bundle) if at_boot or not at_boot_only else ():
                if entry.is_held and not (at_boot_only and entry.kind in SAID):
                    costs[entry].add(per_token, self.tokens(entry.text, model))
        return dict(costs)

    @functools.cached_property
    def _by_bundle(self) -> dict[tuple[Any, ...], Cost]:
        return self.paid("bundle, at_boot")

    def paid(self, key: str) -> dict[tuple[Any, ...], Cost]:
        """What one token of a load cost in the window, by these columns and the model."""
        query = f"SELECT {key}, {CARRIED} FROM {within('carried')} GROUP BY {key}, {TARIFF}"
        return self.meter.priced(self.scope.rows(query))

    @functools.cached_property
    def _loads(self) -> dict[tuple[int, int], list[Load]]:
        by_boot = defaultdict(list)
        query = "SELECT t.* FROM scope CROSS JOIN loads t USING (session)"
        for session, *fields in self.scope.rows(query):
            load = Load(*fields)
            by_boot[session, load.boot].append(load)
        return by_boot

    def _read_loads(self, boot: Boot) -> list[Load]:
        query = "SELECT * FROM loads WHERE session = ? AND boot = ?"
        return [Load(*row) for _, *row in self.db.execute(query, (boot.session, boot.key))]


def each_that_can(question: Callable[[View], Found], views: list[View]) -> list[tuple[View, Found]]:
    """An item may be known to one harness alone. If all refuse, this does as the first did."""
    answers, refusals = [], []
    for view in views:
        try:
            answers.append((view, question(view)))
        except GaugedError as refusal:
            refusals.append(refusal)
    if not answers:
        raise refusals[0]
    return answers
