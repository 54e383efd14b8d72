"""What each model call used."""

from dataclasses import dataclass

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


async def record(tx: Tx, payer: Payer, used: Usage) -> None:
    who = {**vars(payer.shelf), "purpose": payer.purpose, "speaker_id": payer.speaker_id}
    await tx.change(usage.insert(), {**who, **vars(used), "created_at": tx.now})
