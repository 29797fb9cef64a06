"""What the commands outside research need from it: `install`, `apply` and `forget`."""

import contextlib

from gauged.core import clock, words
from gauged.core.listener import Listener
from gauged.evidence.ledger import Ledger
from gauged.research.crossover import record
from gauged.research.crossover.lifecycle import experiments_naming, forget_experiments
from gauged.system import locks
from gauged.system.home import Home

__all__ = ["experiments_naming", "forget_experiments", "is_experiment_running", "register_studies"]


def register_studies(home: Home, listener: Listener) -> None:
    """Register the shipped studies. Call it after the hooks are in: sessions count from now."""
    from gauged.research.studies import registry, spec_file

    with contextlib.closing(Ledger.open(home)) as ledger, locks.locked(home.lock("studies")):
        if added := registry.register_missing(ledger, spec_file.shipped().values(), clock.now_ms()):
            studies = words.count(len(added), "study", "studies")
            listener.notice(f"{studies} will collect as you work. See: gauged study list")


def is_experiment_running(ledger: Ledger) -> bool:
    return record.current(ledger, clock.now_ms()) is not None
