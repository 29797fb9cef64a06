"""Which machine a data folder is on, where it was before, and whose history it has imported."""

import os
import re
from pathlib import Path

from msgspec import Struct

from gauged.core import clock, machines
from gauged.core.errors import GaugedError
from gauged.core.text import clean
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.harnesses import registry
from gauged.system.home import Home


class Machine(Struct, frozen=True):
    id: str
    name: str
    home: str = ""
    """The user's home folder there, if it is known."""
    inode: int = 0
    """That of its data folder. A copy of the folder has another, and so is another machine."""


OWN, IMPORTED = Journal("machine", Machine), Journal("machine-imported", Machine)
WORDS_FOR_THIS = (machines.THIS, "local", "here")
KINDS = ("machine", "machine-imported")


def own(ledger: Ledger) -> list[Machine]:
    """Those that the data folder was used on. The last is the present one."""
    return [entry.body for entry in OWN.entries(ledger)]


def imported(ledger: Ledger) -> list[Machine]:
    """Several can have one name, and then count as one."""
    return [entry.body for entry in IMPORTED.entries(ledger)]


def are_one(ledger: Ledger, other: Ledger) -> bool:
    """Are they of one data folder, or copies of it? One from before machines may be of any."""
    firsts = [machine for one in (ledger, other) for machine in own(one)[:1]]
    return len(set(firsts)) < 2


def others_of(ledger: Ledger) -> list[str]:
    """The names of the other machines."""
    return sorted({one.name for one in imported(ledger)} - {machines.THIS})


def note_this(ledger: Ledger, home: Home) -> None:
    """Call it before the current config folder is remembered."""
    here = user_home(), home.path.stat().st_ino
    if (known := own(ledger)) and (known[-1].home, known[-1].inode) == here:
        return
    earlier = [] if known else [Machine(new_id(), "", one) for one in former_homes(ledger)]
    again = (one for one in known if (one.home, one.inode) == here)
    name = tidy_name(os.uname().nodename.partition(".")[0])
    with ledger.writing():
        if own(ledger) == known:
            for one in (*earlier, next(again, Machine(new_id(), name, *here))):
                OWN.add(ledger, clock.now_ms(), one)


def former_homes(ledger: Ledger) -> list[str]:
    """Before machines were recorded, only the config folders tell of another home."""
    homes, now = [one.home for one in own(ledger)], user_home()
    roots, harness = ledger.roots(), registry.default()
    if not homes and not any(root.is_relative_to(now) for root in roots):
        current = harness.current_root()
        alike = (root for root in roots if root.name == current.name and root != current)
        homes = [clean(str(root.parent)) for root in alike if not harness.is_task(root)]
    return sorted(set(homes) - {now})


def user_home() -> str:
    return clean(os.path.realpath(Path("~").expanduser()))


def new_id() -> str:
    return os.urandom(8).hex()


def tidy_name(text: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", clean(text)).strip(".-")[:40]
    return name if name and name.casefold() not in WORDS_FOR_THIS else "machine"


def this_name(ledger: Ledger) -> str:
    return next((one.name for one in reversed(own(ledger))), machines.THIS)


def find(ledger: Ledger, typed: str) -> str:
    """The name of an imported machine, or `machines.THIS`."""
    mine, others = this_name(ledger), others_of(ledger)
    names = dict.fromkeys((*WORDS_FOR_THIS, mine.casefold()), machines.THIS)
    names |= {name.casefold(): name for name in others}
    if found := names.get(typed.casefold()):
        return found
    known = ", ".join([f"{machines.THIS} ({mine})", *others])
    raise GaugedError(f"No machine is called {typed!r}. There are: {known}")
