"""What an item's use put into contexts, apart from its listing: inputs, results and bodies."""

import functools
import os
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from gauged.core.steps import PLUGIN, Kind
from gauged.core.timeline import TYPED_SKILL, Label, Source
from gauged.gauges.measures.session_profile import BlockRow, costliest
from gauged.gauges.measures.stacks import COMMAND
from gauged.gauges.why.subjects import Subject
from gauged.index.queries import profile
from gauged.index.queries.trail import Trail
from gauged.index.queries.use import Use
from gauged.index.queries.view import View
from gauged.index.tracking import tracking_of
from gauged.system.paths import identity

_LOADS = {kind.replace("_", " ") for kind in Kind} | {"skill", TYPED_SKILL}


class Traffic(Struct):
    blocks: int
    entered: int
    carried: int
    dollars: float | None
    unpriced: int
    costliest: list[BlockRow] = []


class Flows(NamedTuple):
    results: Traffic | None
    """What came back from it: a tool's results, a skill's body, a subagent's answer, a read."""
    inputs: Traffic | None
    """What the model wrote to call it."""
    subagents: Traffic | None
    """All that subagents of this type spent in their own contexts."""


def flows_of(view: View, subject: Subject, most: int, trail: Trail) -> Flows:
    is_ours = _test_for(view, subject)
    parts = (
        profile.parts_of_files(view, os.path.basename(subject.path))
        if subject.path
        else profile.parts_by_session(view)
    )

    def is_result(label: Label) -> bool:
        is_body = subject.kind in (Kind.SKILL, PLUGIN) and label.skill
        # A file that was loaded whole is an item, and has its own figure.
        is_excerpt = subject.path and label.note not in _LOADS
        is_delivered = label.source is Source.PUSH and (label.tool or is_body or is_excerpt)
        return bool(label.source is Source.TOOL_RESULT or is_delivered) and is_ours(label)

    returned = [part for part in parts if is_result(part.label)]
    if results := _traffic(returned):
        sessions = sorted({part.session or 0 for part in returned} if most else ())
        blocks = profile.blocks_of_sessions(view, sessions, lambda block: is_result(block.label))
        results.costliest = costliest(view, blocks, most, trail)
    inputs = [p for p in parts if p.label.source is Source.TOOL_INPUT and is_ours(p.label)]
    inside = [p for p in parts if p.runs_as and is_ours(Label(Source.BOOT, agent=p.runs_as))]
    return Flows(results, _traffic(inputs), _traffic(inside))


def _traffic(parts: list[profile.Part]) -> Traffic | None:
    whole = profile.total(parts)
    figures = whole.blocks, whole.entered, whole.tokens, whole.dollars, whole.unpriced
    return Traffic(*figures) if parts else None


def _test_for(view: View, subject: Subject) -> Callable[[Label], bool]:
    if subject.path:
        subjects = tracking_of(view.stores).subjects(None)
        sought = identity(subject.path)
        is_same = functools.cache(lambda file: identity(subjects.name_of(file)) == sought)
        return lambda label: bool(label.file and is_same(label.file))
    if subject.kind == COMMAND:
        return lambda label: bool(label.tool) and label.command == subject.name
    names = view.once(Use).ever.names

    @functools.cache
    def is_ours(kind: str, name: str | None) -> bool:
        return name is not None and subject[:2] in names.meaning(kind, name).sure

    return lambda label: (
        is_ours(Kind.TOOL, label.tool)
        or is_ours(Kind.SKILL, label.skill)
        or is_ours(Kind.AGENT, label.agent)
    )
