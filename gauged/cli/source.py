"""Which history a question is put to: the user's, or a generated one."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from gauged.cli.console import Terminal
from gauged.harness import layout
from gauged.home import Home
from gauged.ingest.listener import Listener
from gauged.ingest.sync import Answer, Synced, sync


def ask(question: Callable[[Synced], Answer], *, demo: bool = False) -> Answer:
    if not demo:
        return sync(Home.locate(), [layout.current_root()], Terminal(), question)
    from gauged.demo.history import write_history

    with tempfile.TemporaryDirectory(prefix="gauged-demo-") as folder:
        root = Path(folder).resolve() / "claude"
        write_history(root, datetime.now(UTC))
        return sync(Home(root.with_name("gauged")), [root], Listener(), question)
