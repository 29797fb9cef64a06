"""The ledger of data format 1."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("key", sa.String, nullable=False, unique=True),
        sa.Column("at_ms", sa.Integer, nullable=False),
        sa.Column("session", sa.String, nullable=False, index=True),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("detail", sa.String, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "roots",
        sa.Column("path", sa.LargeBinary, primary_key=True),
        sa.Column("installed_at_ms", sa.Integer),
    )
    op.create_table(
        "projects",
        sa.Column("cwd", sa.String, primary_key=True),
        sa.Column("project", sa.String, nullable=False),
    )
    op.create_table(
        "snapshots",
        sa.Column("event", sa.String, primary_key=True),
        sa.Column("manifest", sa.String, nullable=False),
    )
    op.create_table(
        "blobs",
        sa.Column("hash", sa.String, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "memory_folders",
        sa.Column("path", sa.String, primary_key=True),
        sa.Column("owner", sa.String, primary_key=True),
    )
    op.create_table("tombstones", sa.Column("stone", sa.Integer, primary_key=True))
