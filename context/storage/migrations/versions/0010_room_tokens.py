"""Schedules the job that lets rooms' existing lines be found from other chats."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute(
        "INSERT INTO chores (name, row_id, account, due_at, failures) "
        "SELECT 'revise keywords', 0, '', '2000-01-01 00:00:00.000000', 0 "
        "WHERE EXISTS (SELECT 1 FROM owners WHERE kind = 'room')"
    )
