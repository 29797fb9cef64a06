"""A context's boots and loads, as rows."""

import msgspec

from gauged.core.boots import Boot, HeldBundle
from gauged.core.steps import UNKNOWN, Kind
from gauged.index import tables
from gauged.index.build.boots import OpenBoot
from gauged.index.build.load_costs import rough_tokens
from gauged.index.build.sizing import LEAST_TOKENS


def boot_row(key: int, context: int, sums: OpenBoot, boot: Boot) -> tables.Boot:
    """`boot` is the completed one. The session gives the row its number."""
    assert boot.start
    first, last, requests = sums.first, sums.last, len(boot.times)
    loaded = [held for held in boot.held if held.since == 0 and held.bundle.items]
    loaded_at = {held.place for held in loaded}
    is_sized = sums.tokens > 1 or boot.cause != "fork"
    return tables.Boot(
        number=0,
        place=boot.start.place,
        context=context,
        at_ms=boot.start.at_ms,
        key=key,
        cause=boot.cause,
        version=boot.version,
        model=first.model if first else None,
        first_tokens=_first_tokens(loaded, first.size if first and is_sized else 0),
        tokens=sums.tokens,
        said_tokens=sum(tokens for place, tokens in sums.said if place not in loaded_at),
        requests=requests,
        bundles=msgspec.msgpack.encode([held.bundle.key for held in loaded]),
        evidence=_evidence(boot),
        unknown=" ".join(boot.unknown),
        last_tokens=(last.size + last.output or None) if last else None,
        carried_tokens=sums.carried_tokens,
        repeated_chars=sums.repeated.after(requests),
        superseded_chars=sums.superseded.after(requests),
    )


def load_row(boot: int, context: int, held: HeldBundle) -> tables.Load:
    where, at_boot = (held.number, held.place, context, held.at_ms), held.since == 0
    return tables.Load(*where, boot, held.bundle.key, held.evidence, at_boot, held.pushed)


def _first_tokens(loaded: list[HeldBundle], size: int) -> int | None:
    """The first request's size. None where a gateway reported far less than it must have held."""
    listed = [held for held in loaded if held.evidence == "observed"]
    return size if size >= max(LEAST_TOKENS, rough_tokens(listed) / 10) else None


def _evidence(boot: Boot) -> str:
    """Were the boot's instruction files observed, reconstructed or unknown?"""
    if any(held.evidence == "reconstructed" and held.since == 0 for held in boot.held):
        return "reconstructed"
    return UNKNOWN if Kind.INSTRUCTION in boot.unknown else "observed"
