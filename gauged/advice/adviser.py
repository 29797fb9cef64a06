"""What costs most and returns least, and which setting would take it out of the boot?"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gauged.advice.applied import Saving
from gauged.advice.keep import Keep
from gauged.advice.needs import Needs, Obstacle
from gauged.advice.obstacles import NOT_FOUND, Obstacles
from gauged.advice.offers import Offer, Offers
from gauged.core.privacy import Own
from gauged.core.rates import Rate, rate
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.core.text import key_of
from gauged.core.window import Window
from gauged.harnesses.claude_code import versions
from gauged.harnesses.claude_code.settings import switches
from gauged.harnesses.claude_code.settings.current_config import BUILT_IN_AGENTS
from gauged.harnesses.claude_code.settings.switches import Switch
from gauged.index.queries.contents import Contents, Entry
from gauged.index.queries.ever_used import AMBIGUOUS, EverUsed, Key
from gauged.index.queries.starts import Start, starts

RECENT_DAYS = 90
_RECENT_SESSIONS = 1000
_WORTH_TOKENS = 25

HIDE_SKILLS, HIDE_TYPED, HIDE_AGENTS = "hide_skills", "hide_typed_skills", "hide_agents"
STOP_SERVER, HIDE_TOOLS, STOP_PLUGIN = "stop_server", "hide_server_tools", "stop_plugin"
HIDE_BUILT_IN = "hide_built_in_skills"
NO_SAVING, TOO_OLD = "listing_over_budget", "version_too_old"


class Advised(Struct):
    kind: Own
    name: str
    uses: Rate
    """By the model, in the sessions that were offered it."""
    typed: int


class Advice(Struct):
    number: int
    action: Own
    items: list[Advised]
    mode: Own
    uses: Rate
    """Of its item with the fewest chances. `high` bounds the rate of each."""
    saving: Saving
    is_rough: bool
    """The skill listing is over its budget, so cut descriptions will take up some of the room."""
    carried_tokens: int
    """The saving, times the requests of the recent sessions that were offered it."""
    project: str | None
    """Set if the change is for this project only."""
    file: str
    change: dict[str, object]
    """What is merged into that file."""
    denies: bool
    """The change is a deny rule or list, which open sessions obey at once."""


class Waiting(Struct):
    """Things of one kind that are unused so far, and what the best known of them still needs."""

    kind: Own
    count: int
    mode: Own
    sessions: int
    more_sessions: int
    more_days: int


class Withheld(Struct, omit_defaults=True):
    """Unused, with evidence enough, and yet not advised against."""

    kind: Own
    names: list[str]
    reason: Own
    causes: list[str] = []
    """For each name, the file, part or plugin that stands in the way, if the reason has one."""


class Ranking(Struct):
    rows: list[Advice]
    waiting: list[Waiting]
    withheld: list[Withheld]
    sessions: int
    """Recent ones whose start is on record."""

    def about(self, project: str | None) -> "Ranking":
        """Without what concerns only other projects."""
        rows = [row for row in self.rows if project is None or row.project in (None, project)]
        return replace(self, rows=rows)


class Line(NamedTuple):
    """What the items of one piece of advice have in common."""

    action: str
    file: Path
    project: str | None
    subject: str = ""


@dataclass
class Plan:
    """A piece of advice, with what it takes to carry it out."""

    line: Line
    offers: Offers
    chosen: list[Offer] = field(default_factory=list)
    switches: list[Switch] = field(default_factory=list)
    entries: set[Entry] = field(default_factory=set)

    @property
    def key(self) -> int:
        """The same from one run to the next, whatever its rank."""
        return key_of(*self.line)


def recent_starts(contents: Contents) -> list[Start]:
    (last_ms,) = contents.db.execute("SELECT max(started_ms) FROM sessions").fetchone()
    return starts(contents.db, Window(last_ms).widened(RECENT_DAYS), _RECENT_SESSIONS)


class Adviser:
    """`keep` names what is to be left alone, beside what the user's config names."""

    def __init__(
        self, contents: Contents, begun: Sequence[Start], keep: Iterable[str] = ()
    ) -> None:
        self._limits = contents.stores.settings.advice
        self.keep, self._spared = Keep(self._limits.keep), set(keep)
        self.needs_in = functools.cache(lambda tree: Needs(contents, tree, begun))
        self.used = EverUsed(contents.db)
        self._plans: dict[Line, Plan] = {}
        self._early: dict[str, list[Offer]] = defaultdict(list)
        self._withheld: dict[Key, Obstacle] = {}
        for tree in sorted({start.tree for start in begun if start.tree}):
            offers = Offers(contents, tree, [s for s in begun if s.tree == tree], self.used.names)
            self._consider(offers, Obstacles(contents, offers, self.used, self.needs_in(tree)))
        ranked = sorted(self._worthwhile(), key=lambda pair: (-pair[0].carried_tokens, pair[1].key))
        for number, (advice, _) in enumerate(ranked, 1):
            advice.number = number
        self.plans = [plan for _, plan in ranked]
        self.ranking = Ranking(
            [advice for advice, _ in ranked],
            [self._waiting(kind, early) for kind, early in sorted(self._early.items())],
            _grouped(self._withheld),
            len(begun),
        )

    def withheld(self, key: Key) -> Withheld | None:
        """Why this is left alone. A plugin's skill goes only with the plugin."""
        for one in self.used.names.with_wholes(key):
            if one in self._withheld:
                return _grouped({one: self._withheld[one]})[0]
        return None

    def _consider(self, offers: Offers, obstacles: Obstacles) -> None:
        """Plugins first: the parts of one that can go whole need no advice of their own."""
        whole: set[str | None] = set()
        for offer in sorted(offers.current(), key=lambda one: (one.key[0] != PLUGIN, one.key)):
            kind, name = offer.key
            if (
                offer.plugin in whole
                or self._is_kept(offer.key)
                or not self._is_idle(offers, offer)
            ):
                continue
            if offer.plugin and (kind == Kind.SKILL or self._is_kept((PLUGIN, offer.plugin))):
                continue
            if offer.sessions < self._limits.min_sessions or offer.days < self._limits.min_days:
                self._early[kind].append(offer)
            elif not self._plan(offers, obstacles, offer):
                continue
            whole.update([name] if kind == PLUGIN else [])

    def _is_kept(self, key: Key) -> bool:
        return key[1] in self._spared or self.keep.holds(key)

    def _is_idle(self, offers: Offers, offer: Offer) -> bool:
        kind, name = offer.key
        if kind == Kind.AGENT and ("built-in" in offer.origins or name in BUILT_IN_AGENTS):
            return False
        parts = [one for one in offers.by_key.values() if kind == PLUGIN and one.plugin == name]
        if any(self._is_kept(part.key) for part in parts):
            return False
        if all(self.used.evidence.get(one.key) in (None, AMBIGUOUS) for one in (offer, *parts)):
            return True
        return kind == Kind.SKILL and self.used.times_only_typed(offer.key) > 0

    def _plan(self, offers: Offers, obstacles: Obstacles, offer: Offer) -> bool:
        """Return whether the whole of it is dealt with."""
        (kind, name), latest = offer.key, offers.latest(offer)
        today, is_local, entries = offers.today(latest), offers.is_local(offer), offer.entries
        switch: Switch | None
        if kind == PLUGIN:
            plugin = today.plugin(name)
            if plugin and not plugin.is_on:
                return True
            action, is_local = STOP_PLUGIN, bool(plugin and plugin.is_local)
            switch = switches.disabling_plugin(plugin.key) if plugin else None
        elif kind == Kind.SKILL and today.has_override(name):
            return False
        else:
            action, switch = self._switch(obstacles, offer)
            if not switch or today.is_set(switch):
                return False
            if action == HIDE_TOOLS:
                entries = {entry for entry in entries if entry.kind == Kind.MCP_TOOL}
        local = today.local_file if is_local else None
        is_elsewhere = latest.cwd != latest.boot.project
        is_too_old = (
            local and is_elsewhere and not versions.reads_repository_settings(latest.boot.version)
        ) or (kind == Kind.SKILL and not versions.has_skill_overrides(latest.boot.version))
        obstacle = Obstacle(TOO_OLD) if is_too_old else obstacles.first(offer)
        if obstacle or not switch:
            self._withheld[offer.key] = obstacle or Obstacle(NOT_FOUND)
            return False
        line = Line(
            action,
            local or today.user_file,
            latest.boot.project if local else None,
            name if kind in (PLUGIN, SERVER) else "",
        )
        plan = self._plans.setdefault(line, Plan(line, offers))
        plan.chosen.append(offer)
        plan.switches.append(switch)
        plan.entries |= entries
        return True

    def _switch(self, obstacles: Obstacles, offer: Offer) -> tuple[str, Switch | None]:
        kind, name = offer.key
        if kind == Kind.SKILL:
            action = HIDE_TYPED if self.used.times_only_typed(offer.key) else HIDE_SKILLS
            return HIDE_BUILT_IN if obstacles.is_built_in(offer) else action, switches.hiding_skill(
                name
            )
        if kind == Kind.AGENT:
            return HIDE_AGENTS, switches.denying_agent(name)
        # Hiding only its tools leaves a server's resources working, and its instructions loaded.
        named = [entry.name for entry in offer.entries if entry.kind == Kind.MCP_INSTRUCTIONS]
        stop = switches.denying_server(named[0]) if named and not obstacles.has_resources else None
        return (STOP_SERVER, stop) if stop else (HIDE_TOOLS, switches.denying_tools(name))

    def _worthwhile(self) -> Iterator[tuple[Advice, Plan]]:
        for plan in self._plans.values():
            offers, chosen = plan.offers, plan.chosen
            latest = max(map(offers.latest, chosen), key=lambda start: start.at_ms)
            saving, is_rough = offers.saving(latest, plan.entries)
            if saving.tokens < _WORTH_TOKENS:
                if is_rough:
                    self._withheld |= {offer.key: Obstacle(NO_SAVING) for offer in chosen}
                continue
            least = min(chosen, key=lambda offer: offer.sessions)
            items = [
                Advised(*one.key, rate(0, one.sessions), self.used.times_only_typed(one.key))
                for one in chosen
            ]
            advice = Advice(
                number=0,
                action=plan.line.action,
                items=items,
                mode=least.mode,
                uses=rate(0, least.sessions),
                saving=saving,
                is_rough=is_rough,
                carried_tokens=saving.tokens * offers.requests(least.starts),
                project=plan.line.project,
                file=str(plan.line.file),
                change=switches.with_switches({}, plan.switches)[0],
                denies=any(switch.denies for switch in plan.switches),
            )
            yield advice, plan

    def _waiting(self, kind: str, early: list[Offer]) -> Waiting:
        best = max(early, key=lambda offer: (offer.sessions, offer.days))
        return Waiting(
            kind,
            len(early),
            best.mode,
            best.sessions,
            max(0, self._limits.min_sessions - best.sessions),
            max(0, self._limits.min_days - best.days),
        )


def _grouped(withheld: dict[Key, Obstacle]) -> list[Withheld]:
    groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for (kind, name), obstacle in sorted(withheld.items()):
        groups[kind, obstacle.reason][name] = obstacle.cause
    return [
        Withheld(kind, list(causes), reason, list(causes.values()) if any(causes.values()) else [])
        for (kind, reason), causes in groups.items()
    ]
