"""Each config folder names its harness. Until now there was only one."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    harness = sa.Column("harness", sa.String, nullable=False, server_default="claude_code")
    op.add_column("roots", harness)
