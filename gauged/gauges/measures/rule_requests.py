"""Which calls against a rule had been asked for: by the latest prompt, or by a skill since."""

import bisect
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gauged.core.words import clipped
from gauged.index.queries import trail
from gauged.index.queries.calls import CallRow, Said, said_in
from gauged.index.queries.trail import Line, Trail
from gauged.index.queries.view import View
from gauged.parsing.rules.checks import Act, Check
from gauged.parsing.rules.requests import asks_for, is_assent

_SHOWN_CHARS, _PROPOSAL_CHARS = 240, 600


class Breach(NamedTuple):
    call: CallRow
    check: Check
    act: Act

    @property
    def key(self) -> tuple[CallRow, Check]:
        return self.call, self.check


def who_asked(
    view: View, breaches: Iterable[Breach]
) -> dict[tuple[CallRow, Check], tuple[str, Line]]:
    """Only the lines before a breach are fetched from the archive."""
    lines, found = Trail(view.db, view.stores), {}
    said = functools.cache(lambda session: said_in(view.scope, session))
    line = functools.cache(lambda spot: lines.line(spot, trail.whole))
    before = [
        (
            breach,
            [(one.by, line(one.spot)) for one in _before(said(breach.call.session), breach.call)],
        )
        for breach in breaches
    ]
    lines.fill()
    for breach, blocks in before:
        for by, text, source in _requests(blocks):
            if asks_for(text, breach.check, breach.act):
                shown = clipped(" ".join((source.says or "").split()), _SHOWN_CHARS)
                found[breach.key] = by, replace(source, says=shown)
                break
    return found


def _before(said: list[Said], call: CallRow) -> Iterator[Said]:
    """Newest first: the skills since the latest prompt, that prompt, and the exchange before it."""
    prompts, has_reply = 0, False
    end = bisect.bisect_right(said, call.at_ms, key=lambda one: one.spot.at_ms or 0)
    for one in (said[number] for number in reversed(range(end))):
        if one.by == "user":
            yield one
            if (prompts := prompts + 1) == 2:
                return
        elif one.by == "agent":
            if prompts and not has_reply:
                has_reply = True
                yield one
        elif not prompts and one.context in (0, call.context):
            yield one


def _requests(blocks: list[tuple[str, Line]]) -> Iterator[tuple[str, str, Line]]:
    """A bare "yes" asks for what the agent had just proposed, or the prompt before had."""
    for number, (by, line) in enumerate(blocks):
        yield by, line.says or "", line
        if by == "user":
            for earlier_by, earlier in blocks[number + 1 :] if is_assent(line.says or "") else ():
                text = earlier.says or ""
                yield by, text[-_PROPOSAL_CHARS:] if earlier_by == "agent" else text, line
            return
