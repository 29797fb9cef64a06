"""What to call here the machines whose history a folder holds."""

from collections import defaultdict

from msgspec.structs import replace

from gauged.capture.incoming import Incoming
from gauged.core import clock, machines
from gauged.core.errors import GaugedError
from gauged.core.text import key_of
from gauged.evidence import machine_records as records
from gauged.evidence.machine_records import Machine
from gauged.evidence.stores import Stores


def names_for(stores: Stores, incoming: Incoming, typed: str | None) -> dict[str | None, str]:
    """By the name that each has there. The folder's own machine has none."""
    theirs = incoming.stores.ledger
    lineage = records.own(theirs) or [
        _unnamed(stores, incoming, is_named=typed not in (None, machines.THIS))
    ]
    if typed:
        _check_name_is_its_own(stores, incoming, lineage, typed)
    names: dict[str | None, str] = {None: _name(stores, lineage, typed)}
    by_name = defaultdict(list)
    for machine in records.imported(theirs):
        by_name[machine.name].append(machine)
    for name, same in by_name.items():
        names[name] = _name(stores, same, None)
    # Paths say it too, if the ledger was lost.
    named = filter(None, (machines.machine_of(file.path) for file in incoming.files))
    for name in set(named) - names.keys():
        names[name] = _name(stores, [Machine(f"named {name}", name)], None)
    return names


def _name(stores: Stores, lineage: list[Machine], typed: str | None) -> str:
    """`lineage` is one machine's records, the latest last. This remembers a new one."""
    ledger, machine = stores.ledger, lineage[-1]
    known, own = records.imported(ledger), records.own(ledger)
    by_id = {one.id: one.name for one in known}
    if name := by_id.get(machine.id):
        if typed and typed.casefold() != name.casefold():
            raise GaugedError(f"That machine was imported as {name}, and keeps that name.")
        return name
    taken = {one.name.casefold(): one.name for one in known}
    mine = records.this_name(ledger).casefold()
    # Another machine knows this one by a name of its own choosing.
    here = {one.id for one in own if (one.name, one.home) == (own[-1].name, own[-1].home)}
    # A folder with no record can be an old copy of this machine's.
    is_claimed = typed == machines.THIS and not machine.home
    if is_claimed or machine.id in here:
        name = machines.THIS
    elif typed:
        if typed.casefold() in (mine, *records.WORDS_FOR_THIS):
            raise GaugedError(f"{typed!r} means this machine. Choose another name.")
        name = taken.get(typed.casefold(), typed)
    else:
        # A data folder that was moved or restored goes on under its name.
        earlier = (one for one in lineage if (one.name, one.home) == (machine.name, machine.home))
        wanted = records.tidy_name(machine.name)
        free = (f"{wanted}-{n}" if n > 1 else wanted for n in range(1, len(taken) + 3))
        name = next((by_id[one.id] for one in earlier if one.id in by_id), None) or next(
            one for one in free if one.casefold() not in (*taken, mine)
        )
    records.IMPORTED.add(ledger, clock.now_ms(), replace(machine, name=name))
    return name


def _check_name_is_its_own(
    stores: Stores, incoming: Incoming, lineage: list[Machine], typed: str
) -> None:
    """Two data folders with no session in common are two machines."""
    known = records.imported(stores.ledger)
    named = [one for one in known if one.name.casefold() == typed.casefold()]
    is_known = bool({one.id for one in lineage} & {one.id for one in known})
    if named and not is_known and all(one.home for one in (*named, lineage[-1])):
        its = _sessions_by_machine(stores)[named[0].name]
        if its and its.isdisjoint(incoming.sessions.values()):
            raise GaugedError(f"Another machine is called {typed}. Choose another name.")


def _sessions_by_machine(stores: Stores) -> dict[str | None, set[str]]:
    held = defaultdict(set)
    for file in stores.archive.catalog.files_under(machines.MARK):
        if session := stores.trees.classify(file.tree, file.path).session:
            held[machines.split(file.path)[0]].add(session)
    return held


def _unnamed(stores: Stores, incoming: Incoming, *, is_named: bool) -> Machine:
    """A folder with no record is the machine that has most of its sessions, or goes by its path."""
    held, offered = _sessions_by_machine(stores), set(incoming.sessions.values()) - {None}
    for machine in [] if is_named else records.imported(stores.ledger):
        its = held[machine.name]
        if 2 * len(its & offered) > min(len(its), len(offered)):
            return machine
    folder = incoming.folder
    name = folder.parent.name if folder.name.startswith(".") else folder.name
    return Machine(records.new_id() if is_named else f"{key_of(folder):x}", name)
