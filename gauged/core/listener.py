"""How long work tells its caller what is going on."""

import contextlib
from collections.abc import Callable, Iterator


class Listener:
    """Hears nothing. The command line and the daemon each override what they show."""

    def notice(self, message: str) -> None:
        pass

    def warning(self, message: str) -> None:
        pass

    @contextlib.contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        yield lambda _: None
