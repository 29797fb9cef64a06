"""Does a change that is still in force take away something that is now known to be needed?"""

from collections.abc import Iterator
from pathlib import Path

from gauged.advice.adviser import Adviser
from gauged.advice.applied import Applied, standing
from gauged.advice.needs import DEPENDENCY, MODEL_ONLY, RELIED_ON, WORKS_UNSEEN, Needs, Obstacle
from gauged.core.findings import Finding
from gauged.core.steps import PLUGIN, SERVER, Kind
from gauged.evidence.journal import Entry
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.settings import plugins, switches
from gauged.index.queries.contents import Contents
from gauged.index.queries.ever_used import COUNTED, RECORDED, EverUsed, Key
from gauged.parsing.config_files import UnreadableError, peek

_KEPT, _USED = "kept", "used"
_THAT = {
    _KEPT: "your config says to keep",
    _USED: "was in use",
    RELIED_ON: "a setting, a hook or a text names",
    DEPENDENCY: "a plugin depends on",
    MODEL_ONLY: "only the model can run",
    WORKS_UNSEEN: "may work without leaving a trace",
}


def findings(contents: Contents, adviser: Adviser) -> list[Finding]:
    """One for each such change, whichever release made it."""
    found = []
    for number, change in standing(contents.stores.ledger).items():
        needed = {
            key: reason
            for key, trees, project in _taken(contents, change.body)
            if (reason := next(_reasons(adviser, change, key, trees, project), None))
        }
        if needed:
            that = ", or that ".join(_THAT[r] for r in _THAT if r in needed.values())
            message = f"Change {number} took away something that {that}."
            names = sorted({name for _, name in needed})
            found.append(Finding("needed_after_apply", message, f"gauged undo {number}", names))
    return found


def _taken(contents: Contents, change: Applied) -> Iterator[tuple[Key, list[str], str | None]]:
    """What the settings still take away, from which trees, and in which project if only in one."""
    for file in change.files:
        path, project = Path(file.path), None
        trees = [layout.tree_of(path.parent)]
        if path != layout.settings_of(path.parent):
            project = str(path.parent.parent)
            query = "SELECT DISTINCT tree FROM sessions WHERE project = ? AND tree NOT NULL"
            trees = [tree for (tree,) in contents.db.execute(query, (project,))]
            trees = trees or list(map(layout.tree_of, contents.stores.ledger.roots()))
        settings = peek(path)
        for switch in file.switches:
            if switches.is_set(settings, switch) and (key := switches.item_of(switch)):
                yield key, trees, project


def _reasons(
    adviser: Adviser, change: Entry[Applied], key: Key, trees: list[str], project: str | None
) -> Iterator[str]:
    keys = [key, *adviser.used.names.parts_of(key)]
    if any(map(adviser.keep.holds, keys)):
        yield _KEPT
    if any(_was_in_use(adviser.used, one, change.at_ms, is_hidden=one == key) for one in keys):
        yield _USED
    for tree in trees:
        try:
            needs = _needs(adviser.needs_in(tree), keys)
            yield from (need.reason for need in needs if need.concerns(project))
        except UnreadableError:
            continue


def _was_in_use(used: EverUsed, key: Key, until_ms: int, *, is_hidden: bool) -> bool:
    """What has been used since is still within reach, and a hidden skill can still be typed."""
    if used.evidence.get(key) not in (RECORDED, COUNTED) or used.last_ms[key] > until_ms:
        return False
    return used.was_run_by_model(key) if is_hidden and key[0] == Kind.SKILL else True


def _needs(needs: Needs, keys: list[Key]) -> Iterator[Obstacle]:
    (kind, name), definitions = keys[0], needs.definitions.get(keys[0], [])
    own = [definition.extent for _, definition in definitions]
    if kind == PLUGIN:
        installs = [one for one in plugins.installed(needs.root, set()) if one.name == name]
        own = [folder for install in installs for folder in install.folders]
        yield from needs.dependents(name)
        yield from needs.unknown_parts(installs)
    if kind == Kind.SKILL:
        if not definitions:
            yield from needs.of_built_in_skill(name)
        for place, definition in definitions:
            if not definition.can_be_typed:
                yield Obstacle(MODEL_ONLY, place=str(place) if place else None)
    for server in (one for one in keys if one[0] == SERVER):
        yield from needs.of_server(server[1])
    yield from needs.callers(keys, own)
