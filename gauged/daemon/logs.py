"""Structured logs: JSON lines that rotate. They name causes and counts, never a session's text."""

import logging
import logging.handlers
import sys

import structlog

from gauged.core.listener import Listener
from gauged.system.home import Home

MAX_BYTES = 1 << 20
BACKUPS = 3


def configure(home: Home, *, also_stderr: bool) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper("iso", utc=True),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        [*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    home.logs.mkdir(mode=0o700, exist_ok=True)
    rotating = logging.handlers.RotatingFileHandler(
        home.logs / "daemon.log", maxBytes=MAX_BYTES, backupCount=BACKUPS, encoding="utf-8"
    )
    outputs: dict[logging.Handler, structlog.typing.Processor] = {
        rotating: structlog.processors.JSONRenderer()
    }
    if also_stderr:
        outputs[logging.StreamHandler(sys.stderr)] = structlog.processors.LogfmtRenderer(
            key_order=["timestamp", "level", "event"]
        )
    for handler, renderer in outputs.items():
        formatter = structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=shared)
        handler.setFormatter(formatter)
    logging.basicConfig(level=logging.INFO, handlers=list(outputs), force=True)


class LogListener(Listener):
    """Says each thing once, because scans repeat."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def notice(self, message: str) -> None:
        structlog.get_logger().info("notice", message=message)

    def warning(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            structlog.get_logger().warning("warning", message=message)
