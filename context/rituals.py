"""How far each person's first meeting with an agent has got."""

from context.files import paths, store
from context.files.revisions import Origin
from context.shelf import Shelf, given, on_given_shelves, on_shelves
from context.storage.database import Row, Tx
from context.storage.prepared import Prepared
from context.storage.schema import rituals

MAX_TURNS = 8
_RUNNING = (
    rituals.update().where(on_given_shelves(rituals, 1), ~rituals.c.finished).returning(rituals)
)
_COUNT = Prepared(_RUNNING.values(turns=rituals.c.turns + 1))


async def begin(tx: Tx, shelf: Shelf) -> None:
    await tx.insert_absent(rituals, [dict(vars(shelf))])


async def restart(tx: Tx, shelf: Shelf) -> None:
    await tx.change(rituals.delete().where(on_shelves(rituals, shelf)))
    await begin(tx, shelf)


async def finish(tx: Tx, shelf: Shelf, origin: Origin) -> bool:
    """End the ritual for good. False if it was not running."""
    was_running = await _advance(tx, shelf, finished=True) is not None
    await store.delete(tx, shelf, paths.BOOTSTRAP, origin)
    return was_running


async def count_turn(tx: Tx, shelf: Shelf, origin: Origin) -> None:
    ritual = await tx.first(_COUNT, given([shelf]))
    if ritual and ritual.turns >= MAX_TURNS:
        await finish(tx, shelf, origin)


async def record_names(
    tx: Tx, shelf: Shelf, origin: Origin, *, person: bool = False, agent: bool = False
) -> None:
    """Note who now has a name. The ritual ends when both do."""
    ritual = await _advance(
        tx,
        shelf,
        person_named=person or rituals.c.person_named,
        agent_named=agent or rituals.c.agent_named,
    )
    if ritual and ritual.person_named and ritual.agent_named:
        await finish(tx, shelf, origin)


async def _advance(tx: Tx, shelf: Shelf, **values: object) -> Row | None:
    return await tx.first(_RUNNING.values(values), given([shelf]))
