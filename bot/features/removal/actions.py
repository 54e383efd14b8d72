"""The operator action that erases a person. `erasing` has how people erase themselves."""

from context.features.removal import erasure
from context.operator import audit
from context.people import owners
from context.people.owners import Kind
from context.storage.database import Database
from context.storage.scrub import scrub


async def erase(db: Database, handle: str, actor: str) -> str:
    """Erase a person under every agent, and return once their words have left the disk."""
    async with db.write() as tx:
        if not (person := await owners.find(tx, Kind.PERSON, handle)):
            return f"Nothing is stored about {handle}."
        await erasure.erase(tx, person)
        await audit.record(tx, actor, "erased", handle)
    await scrub(db)
    return f"Erased {handle}. {erasure.WHAT_REMAINS}"
