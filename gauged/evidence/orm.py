"""The ledger through SQLModel and Alembic, for the commands that can afford to import them."""

import os
from importlib import resources
from pathlib import Path

from sqlalchemy import Engine, NullPool
from sqlmodel import Session, create_engine

from gauged.evidence.models import Root
from gauged.system import database


def engine(path: Path) -> Engine:
    return create_engine("sqlite://", creator=lambda: database.connect(path), poolclass=NullPool)


def mark_installed(path: Path, root: Path, at_ms: int | None, *, anew: bool = True) -> None:
    """Record since when a root has the hooks, if at all. Unless `anew`, an earlier time stays."""
    with Session(engine(path)) as session, session.begin():
        if (row := session.get(Root, os.fsencode(root))) and (anew or not row.installed_at_ms):
            row.installed_at_ms = at_ms


def migrate(path: Path) -> None:
    """Bring a ledger to the current revision, wholly or not at all."""
    from alembic import command
    from alembic.config import Config

    config = Config()
    scripts = str(resources.files("gauged.migrations.ledger"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    with engine(path).begin() as connection:
        # Python's sqlite3 would otherwise commit each CREATE and ALTER by itself.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
