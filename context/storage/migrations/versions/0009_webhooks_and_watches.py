"""Stores webhooks with their deliveries, and watches."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create(name: str, belongs_to: dict[str, str], *items: sa.schema.SchemaItem) -> None:
    keys = [
        sa.ForeignKeyConstraint(
            [column], [f"{target}.id"], name=f"fk_{name}_{column}", ondelete="CASCADE"
        )
        for column, target in belongs_to.items()
    ]
    op.create_table(
        name,
        *(sa.Column(column, ID, nullable=False) for column in ("id", *belongs_to)),
        *items,
        *keys,
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    _create(
        "webhooks",
        {"agent_id": "agents", "owner_id": "owners"},
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.UniqueConstraint("name", name="uq_webhooks_name"),
    )
    _create(
        "webhook_deliveries",
        {"webhook_id": "webhooks"},
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.UniqueConstraint("webhook_id", "digest", name="uq_webhook_deliveries_webhook_id_digest"),
    )
    op.create_index(
        "ix_webhook_deliveries_webhook_id_created_at",
        "webhook_deliveries",
        ["webhook_id", "created_at"],
    )
    _create(
        "watches",
        {"agent_id": "agents", "owner_id": "owners", "author_id": "owners"},
        sa.Column("app", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("cooldown_seconds", sa.Integer(), nullable=False),
        sa.Column("replies", sa.Integer(), nullable=False),
        sa.Column("replied_at", sa.DateTime()),
    )
    op.create_index("ix_watches_owner_id", "watches", ["owner_id"])
