"""Each model's token fit, made from its latest sessions when it is first needed."""

import itertools
import sqlite3
from collections import defaultdict

import msgspec
import xxhash

from gauged.core import tokens
from gauged.core.tokens import Fit, Sample
from gauged.evidence.stores import Stores
from gauged.index.tracking import tracking_of

_SAMPLES_PER_FIT = 300
_SESSIONS_PER_FIT = 100
_SESSIONS_PER_STEP = 32


def fit_of(db: sqlite3.Connection, stores: Stores, model: str) -> Fit:
    """A session's samples are kept in the index, and so is the fit while they stay the same."""
    (count,) = db.execute("SELECT count(*) FROM models WHERE model = ?", (model,)).fetchone()
    # With sessions to spare the newest wait for a few more, so that not each one costs a new fit.
    waiting = count % _SESSIONS_PER_STEP if count > _SESSIONS_PER_FIT else 0
    latest = db.execute(
        "SELECT m.session, name, samples FROM models m CROSS JOIN sessions USING (session)"
        " WHERE model = ? ORDER BY at_ms DESC, m.session DESC LIMIT ? OFFSET ?",
        (model, _SESSIONS_PER_FIT, waiting),
    ).fetchall()
    samples: list[Sample] = []
    digest = xxhash.xxh3_64()
    with db:
        for session, name, packed in latest:
            if len(samples) >= _SAMPLES_PER_FIT:
                break
            found = packed or msgspec.msgpack.encode(_samples(db, stores, session, name, model))
            if not packed:
                update = "UPDATE models SET samples = ? WHERE session = ? AND model = ?"
                db.execute(update, (found, session, model))
            samples += msgspec.msgpack.decode(found, type=list[Sample])
            digest.update(found)
        key = (model, digest.digest())
        query = "SELECT fit FROM calibrations WHERE model = ? AND made_from = ?"
        if stored := db.execute(query, key).fetchone():
            return Fit(*msgspec.msgpack.decode(stored[0]))
        fit = tokens.fit(samples[:_SAMPLES_PER_FIT], model)
        db.execute(
            "REPLACE INTO calibrations VALUES (?, ?, ?)", (*key, msgspec.msgpack.encode(fit))
        )
    return fit


def _samples(
    db: sqlite3.Connection, stores: Stores, session: int, name: str, model: str
) -> list[Sample]:
    from gauged.index.build import growth, sources, stream

    contexts: dict[str, growth.Samples] = defaultdict(growth.Samples)
    for step, own in stream.Stream(sources.evidence_of(db, stores, tracking_of(stores), name)):
        contexts[step.agent].feed(step, own)
    found = (sample for c in contexts.values() for of, sample in c.found(session) if of == model)
    return list(itertools.islice(found, _SAMPLES_PER_FIT // 4))
