"""Lets a reminder be for a colleague, and records whom messages mention."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("messages", sa.Column("mentions", sa.JSON(none_as_null=True)))
    op.add_column("outbox", sa.Column("mention", sa.Text(), nullable=False, server_default=""))
    op.add_column("reminders", sa.Column("recipient", sa.Text(), nullable=False, server_default=""))
    marked = sa.Column("is_third_party", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("reminders", marked)
    op.add_column("reminders", sa.Column("created_at", sa.DateTime()))
    op.create_table(
        "colleague_messages",
        sa.Column("id", ID, nullable=False),
        sa.Column("author_id", ID, nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("reminder_id", ID, nullable=False),
        sa.Column("outbox_id", ID),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["author_id"], ["owners.id"], name="fk_colleague_messages_author_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_colleague_messages"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_colleague_messages_author_id", "colleague_messages", ["author_id"])
    op.create_index("ix_colleague_messages_recipient", "colleague_messages", ["recipient"])
