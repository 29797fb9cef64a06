"""Which history a question is put to: the user's, or a generated one."""

import contextlib
import functools
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import click

from gauged.capture.survey import Watched
from gauged.capture.sync import Answer, sync
from gauged.cli.shared.console import Terminal
from gauged.core import words
from gauged.core.errors import GaugedError
from gauged.core.listener import Listener
from gauged.evidence.stores import open_stores
from gauged.harnesses import registry
from gauged.index import store
from gauged.index.narrowing import as_registered
from gauged.index.queries.contents import Contents
from gauged.index.store import Synced
from gauged.index.version import index_version
from gauged.system import locks
from gauged.system.home import Home


class Asker(Protocol):
    def __call__(self, question: Callable[[Synced], Answer], /) -> Answer: ...


@contextlib.contextmanager
def history(*, demo: bool, only_reads: bool = False) -> Iterator[Asker]:
    """Yield a function that syncs the history and then calls its argument with the result."""
    if not demo:
        roots = registry.current_roots()
        home = Home.locate()
        yield functools.partial(
            sync,
            home,
            roots,
            Terminal(),
            discovering=True,
            only_reads=only_reads,
            watched=lambda: _watched(home),
        )
        return
    from gauged.demo.history import write_history

    with tempfile.TemporaryDirectory(prefix="gauged-demo-") as folder:
        root = Path(folder).resolve() / ".claude"
        write_history(root, datetime.now(UTC))
        # An answer is worded after its history is gone, so this lasts until the command ends.
        before = words.OTHER_HOME.set(str(root.parent))
        click.get_current_context().call_on_close(lambda: words.OTHER_HOME.reset(before))
        yield functools.partial(
            sync, Home(root.with_name("gauged")), [root], Listener(), only_reads=only_reads
        )


def _watched(home: Home) -> Watched | None:
    if not locks.is_locked(home.lock("daemon")):
        return None
    from gauged.daemon import control

    answer = control.get(home, "/watched")
    return Watched(answer["trees"], answer["to_check"]) if answer and answer.get("trees") else None


def peek(question: Callable[[Contents], Answer]) -> Answer | None:
    """Answer from the index as it is, without a sync or a wait. None if there is no usable one."""
    home = Home.locate()

    def give_up() -> None:
        raise GaugedError("Another gauged is rebuilding it.")

    try:
        if not home.index.exists() or home.forgetting.exists():
            return None
        with open_stores(home) as stores, locks.locked(home.lock("reading"), give_up, shared=True):
            if not (db := store.open_index(home.index, version := index_version(stores))):
                raise GaugedError("Another version of gauged made it. Run: gauged sync")
            with contextlib.closing(db):
                db.execute("BEGIN")
                return question(Contents(db, stores)) if store.is_ready(db, version) else None
    except (GaugedError, OSError, sqlite3.DatabaseError) as error:
        Terminal().warning(f"Going on without the index. {error}")
        return None


def ask_as_registered(question: Callable[[Synced], Answer], *, demo: bool = False) -> Answer:
    """Like `ask`, of the default harness's history on this machine."""

    def narrowed(synced: Synced) -> Answer:
        with as_registered(synced.db, synced.stores) as db:
            return question(synced._replace(db=db, parts=None))

    return ask(narrowed, demo=demo)


def ask(
    question: Callable[[Synced], Answer],
    *,
    demo: bool = False,
    shows_findings: bool = False,
    only_reads: bool = False,
) -> Answer:
    """Sync, then answer. Warns of mistakes in the config, unless the answer `shows_findings`."""

    def warn_and_answer(synced: Synced) -> Answer:
        for cause in [] if shows_findings else synced.stores.config_mistakes:
            Terminal().warning(f"Part of {synced.stores.home.config} is ignored: {cause}.")
        return question(synced)

    with history(demo=demo, only_reads=only_reads) as asker:
        return asker(warn_and_answer)
