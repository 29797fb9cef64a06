"""Each model's token fit, made from its latest sessions when it is first needed."""

import sqlite3

import msgspec
import xxhash

from gauged.core import tokens
from gauged.core.tokens import Fit, Sample
from gauged.index.cache import Cache

_SAMPLES_PER_FIT = 300
_SESSIONS_PER_FIT = 100
_SESSIONS_PER_STEP = 32


def fit_of(db: sqlite3.Connection, cache: Cache, model: str) -> Fit:
    """The cache keeps the fit while its samples stay the same."""
    (count,) = db.execute("SELECT count(*) FROM models WHERE model = ?", (model,)).fetchone()
    # With sessions to spare the newest wait for a few more, so that not each one costs a new fit.
    waiting = count % _SESSIONS_PER_STEP if count > _SESSIONS_PER_FIT else 0
    latest = db.execute(
        "SELECT samples FROM models WHERE model = ?"
        " ORDER BY at_ms DESC, session DESC LIMIT ? OFFSET ?",
        (model, _SESSIONS_PER_FIT, waiting),
    ).fetchall()
    samples: list[Sample] = []
    digest = xxhash.xxh3_64()
    for (packed,) in latest:
        if len(samples) >= _SAMPLES_PER_FIT:
            break
        samples += msgspec.msgpack.decode(packed, type=list[Sample])
        digest.update(packed)

    def fit() -> bytes:
        return msgspec.msgpack.encode(tokens.fit(samples[:_SAMPLES_PER_FIT], model))

    return Fit(*msgspec.msgpack.decode(cache.get(f"fit {model}", digest.digest(), fit)))
