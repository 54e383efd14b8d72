"""Records whom each turn quotes, and indexes model calls by their time."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_LABEL = re.compile(r" \(([^\s():]+:[^\s()]+)\)")
_BATCH_ROWS = 1_000


def upgrade() -> None:
    op.create_index("ix_usage_created_at", "usage", ["created_at"])
    quotations = op.create_table(
        "quotations",
        sa.Column("turn_id", ID, nullable=False),
        sa.Column("handle", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["turn_id"], ["turns.id"], name="fk_quotations_turn_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("turn_id", "handle", name="pk_quotations"),
    )
    op.create_index("ix_quotations_handle", "quotations", ["handle"])
    if found := _quoted(op.get_bind()):
        op.bulk_insert(quotations, [{"turn_id": t, "handle": handle} for t, handle in found])


def _quoted(connection: sa.Connection) -> set[tuple[int, str]]:
    """Find each turn id and handle for which the added context has the label ` (HANDLE)`."""
    # A quoted person may never have met the bot, but whoever quoted them has, on the same platform.
    handles = connection.scalars(sa.text("SELECT handle FROM identities"))
    platforms = {handle.partition(":")[0] for handle in handles}
    messages = sa.table("messages", *map(sa.column, ("id", "turn_id", "rider")))
    batch = sa.select(messages).where(messages.c.rider.like("% (%:%)%"))
    batch = batch.order_by(messages.c.id).limit(_BATCH_ROWS)
    found, last_id = set(), 0
    while rows := connection.execute(batch.where(messages.c.id > last_id)).all():
        last_id = rows[-1].id
        found |= {
            (row.turn_id, handle)
            for row in rows
            for handle in _LABEL.findall(row.rider)
            if handle.partition(":")[0] in platforms
        }
    return found
