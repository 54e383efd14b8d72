"""Records whether a tool call failed, which until now only the start of its result showed."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_STARTS = {
    "failed": "Error: ",
    "unknown": "Error: This call was interrupted, and may or may not have had its effect.",
}


def upgrade() -> None:
    op.add_column("messages", sa.Column("failure", sa.Text(), nullable=True))
    messages = sa.table("messages", *map(sa.column, ("role", "text", "failure")))
    for failure, start in _STARTS.items():
        # Not LIKE, which ignores case on SQLite.
        matches = sa.func.substr(messages.c.text, 1, len(start)) == start
        op.execute(
            messages.update().where(messages.c.role == "tool", matches).values(failure=failure)
        )
