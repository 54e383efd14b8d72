"""Marks messages that hold a third party's words, and lets a message refer to rooms' lines."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    marked = sa.Column("is_third_party", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("messages", marked)
    op.add_column("messages", sa.Column("excerpts", sa.JSON(none_as_null=True)))
