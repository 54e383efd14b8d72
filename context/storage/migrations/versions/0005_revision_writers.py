"""Records a second person behind a revision, and marks the revisions of people already erased."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("revisions", sa.Column("writer_id", ID))
    # An erasure cleared the author and left the lines. These last two sources also have no author
    # when a timed job or a check wrote them, but then no erasure has deleted their turn.
    op.execute(
        "UPDATE revisions SET author_id = 0 WHERE author_id IS NULL AND turn_id IS NOT NULL "
        "AND (source IN ('command', 'model', 'task') OR source IN ('remember', 'write_file') "
        "AND NOT EXISTS (SELECT 1 FROM turns WHERE turns.id = revisions.turn_id)) "
        "AND file_id IN (SELECT id FROM files WHERE owner_id IN "
        "(SELECT id FROM owners WHERE kind = 'room' UNION SELECT project_id FROM bindings))"
    )
    # A task's log names whoever last continued it, and quotes whoever gave it.
    op.execute(
        "UPDATE revisions SET writer_id = author_id, author_id = COALESCE((SELECT author_id "
        "FROM messages WHERE messages.turn_id = revisions.turn_id AND step = 0), author_id) "
        "WHERE source = 'task'"
    )
