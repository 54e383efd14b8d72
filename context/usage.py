"""What each model call used."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from context.shelf import Shelf
from context.storage.database import Tx
from context.storage.schema import usage


@dataclass(frozen=True)
class Usage:
    """`cost_usd` is None where the model's price is not known."""

    model: str
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    cost_usd: float | None


@dataclass(frozen=True)
class Payer:
    """Whose work a call was, and what kind."""

    shelf: Shelf
    purpose: str
    speaker_id: int | None = None
    turn_id: int | None = None


async def record(tx: Tx, payer: Payer, used: Usage) -> None:
    who = {
        **vars(payer.shelf),
        "purpose": payer.purpose,
        "speaker_id": payer.speaker_id,
        "turn_id": payer.turn_id,
    }
    await tx.change(usage.insert(), {**who, **vars(used), "created_at": tx.now})


async def of_turn(tx: Tx, turn_id: int, since: datetime) -> tuple[int, float]:
    """Tokens and dollars."""
    sums = (
        sa.func.sum(usage.c.prompt_tokens + usage.c.completion_tokens),
        sa.func.sum(usage.c.cost_usd),
    )
    query = sa.select(*sums).where(usage.c.turn_id == turn_id, usage.c.created_at >= since)
    tokens, usd = (await tx.all(query))[0]
    return int(tokens or 0), usd or 0
