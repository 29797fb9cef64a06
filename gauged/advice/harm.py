"""Does a change that is still in force take away something that is now known to be needed?"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from gauged.advice.adviser import Adviser
from gauged.advice.applied import Applied, standing
from gauged.core.findings import Finding
from gauged.core.items import Key
from gauged.core.steps import Kind
from gauged.harnesses.dependencies import DEPENDENCY, MODEL_ONLY, RELIED_ON, WORKS_UNSEEN
from gauged.harnesses.switches import is_set
from gauged.index.queries.advice import refused, trees_of_project
from gauged.index.queries.contents import Contents
from gauged.index.queries.ever_used import COUNTED, RECORDED, EverUsed
from gauged.parsing.config_files import UnreadableError

_KEPT, _USED = "kept", "used"
_THAT = {
    _KEPT: "your config says to keep",
    _USED: "was in use",
    RELIED_ON: "a setting, a hook or a text names",
    DEPENDENCY: "a plugin depends on",
    MODEL_ONLY: "only the model can run",
    WORKS_UNSEEN: "may work without leaving a trace",
}


def findings(adviser: Adviser) -> Iterator[Finding]:
    """The changes that cost the model a call, then those that took away a needed item."""
    changes = standing(adviser.contents.stores.ledger)
    for number, change in changes.items():
        asked = refused(adviser.contents.db, adviser.used.names, change.at_ms, change.body.project)
        if names := sorted({name for _, name in asked}.intersection(change.body.names)):
            message = f"The model was refused something that change {number} took away."
            yield Finding("refused_after_apply", message, f"gauged undo {number}", names)
    for number, change in changes.items():
        needed = {}
        for key, roots, project in _taken(adviser.contents, change.body):
            if reason := next(_reasons(adviser, change.at_ms, key, roots, project), None):
                needed[key] = reason
        if needed:
            that = ", or that ".join(_THAT[r] for r in _THAT if r in needed.values())
            message = f"Change {number} took away something that {that}."
            names = sorted({name for _, name in needed})
            yield Finding("needed_after_apply", message, f"gauged undo {number}", names)


def _taken(contents: Contents, change: Applied) -> Iterator[tuple[Key, list[Path], str | None]]:
    """What the settings still take away, in which config folders, and in which project if one."""
    trees = contents.stores.trees
    for file in change.files:
        path, switches = Path(file.path), file.owner()
        roots = [path.parent]
        if project := switches.project_of(path):
            worked_in = [trees.root_of(tree) for tree in trees_of_project(contents.db, project)]
            roots = worked_in or contents.stores.ledger.roots()
            roots = [root for root in roots if trees.harness_of(root).name == switches.harness]
        settings = switches.peek(path)
        for switch in file.switches:
            if is_set(settings, switch) and (key := switches.item_of(switch)):
                yield key, roots, project


def _reasons(
    adviser: Adviser, applied_ms: int, key: Key, roots: list[Path], project: str | None
) -> Iterator[str]:
    parts = adviser.used.names.parts_of(key)
    keys = [key, *parts]
    if any(map(adviser.keep.holds, keys)):
        yield _KEPT
    if any(_was_in_use(adviser.used, one, applied_ms, is_hidden=one == key) for one in keys):
        yield _USED
    for root in roots:
        with contextlib.suppress(UnreadableError):
            needs = adviser.dependencies(root).after_hiding(key, parts)
            yield from (need.reason for need in needs if need.concerns(project))


def _was_in_use(used: EverUsed, key: Key, until_ms: int, *, is_hidden: bool) -> bool:
    """What has been used since is still within reach, and a hidden skill can still be typed."""
    if used.evidence.get(key) not in (RECORDED, COUNTED) or used.last_ms[key] > until_ms:
        return False
    return used.was_run_by_model(key) if is_hidden and key[0] == Kind.SKILL else True
