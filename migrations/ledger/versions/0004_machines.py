"""Other machines: whose each event is, their projects, and which projects are one repository."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("events", sa.Column("machine", sa.String))
    op.create_table(
        "imported_projects",
        sa.Column("machine", sa.String, primary_key=True),
        sa.Column("cwd", sa.String, primary_key=True),
        sa.Column("project", sa.String, nullable=False),
    )
    op.create_table(
        "repositories",
        sa.Column("machine", sa.String, primary_key=True),
        sa.Column("project", sa.String, primary_key=True),
        sa.Column("marks", sa.String, nullable=False),
    )
