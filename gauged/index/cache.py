"""Answers that are slow to work out and hold no text. Readers keep them apart from the index."""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path

from gauged.system import database


class Cache:
    """It never waits and never fails: at worst an answer is worked out again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows: dict[str, tuple[bytes, bytes]] | None = None

    def get(self, question: str, made_from: bytes, answer: Callable[[], bytes]) -> bytes:
        if self._rows is None:
            self._rows = {row[0]: row[1:] for row in self._execute("SELECT * FROM answers")}
        if question not in self._rows or self._rows[question][0] != made_from:
            self._rows[question] = made_from, answer()
            self._execute("REPLACE INTO answers VALUES (?, ?, ?)", question, *self._rows[question])
        return self._rows[question][1]

    def _execute(self, query: str, *values: object) -> list[tuple[str, bytes, bytes]]:
        try:
            with contextlib.closing(database.connect(self._path)) as db, db:
                db.executescript(
                    "PRAGMA busy_timeout = 20; PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS"
                    " answers (question PRIMARY KEY, made_from, answer) WITHOUT ROWID"
                )
                return db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            if database.is_corruption(error):
                database.remove(self._path)
            return []
