"""What readers learnt from the disk, such as which files a joined text was made of."""

from collections.abc import Mapping
from typing import Any

from gauged.core import clock
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger

_FACTS = Journal("disk_facts", dict[int, Any])


def known(ledger: Ledger) -> dict[int, Any]:
    """By a hash of the question. The first answer stands."""
    return {key: fact for one in reversed(_FACTS.entries(ledger)) for key, fact in one.body.items()}


def remember(ledger: Ledger, facts: Mapping[int, Any]) -> None:
    if new := facts and facts.keys() - known(ledger).keys():
        _FACTS.add(ledger, clock.now_ms(), {key: facts[key] for key in sorted(new)})
