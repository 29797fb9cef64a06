"""Which history a question is put to: the user's, or a generated one."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from gauged.cli.console import Terminal
from gauged.harness import layout
from gauged.home import Home
from gauged.ingest.listener import Listener
from gauged.ingest.sync import Answer, Synced, sync


@contextlib.contextmanager
def history(*, demo: bool) -> Iterator[tuple[Home, list[Path], Listener]]:
    """The data folder, the config folders to look in, and who hears of the work."""
    if not demo:
        yield Home.locate(), [layout.current_root()], Terminal()
        return
    from gauged.demo.history import write_history

    with tempfile.TemporaryDirectory(prefix="gauged-demo-") as folder:
        root = Path(folder).resolve() / "claude"
        write_history(root, datetime.now(UTC))
        yield Home(root.with_name("gauged")), [root], Listener()


def ask(question: Callable[[Synced], Answer], *, demo: bool = False) -> Answer:
    with history(demo=demo) as (home, roots, listener):
        return sync(home, roots, listener, question)
