"""How long-running work reports notices, warnings and progress to its caller."""

import contextlib
from collections.abc import Callable, Iterator


class Listener:
    """Ignores everything. The command line and the daemon each override what they show."""

    def notice(self, message: str) -> None:
        pass

    def warning(self, message: str) -> None:
        pass

    @contextlib.contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        yield lambda _: None
