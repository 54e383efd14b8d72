"""Tracks each person's onboarding with an agent, which BOOTSTRAP.md guides."""

from context.files import store
from context.files.revisions import Origin
from context.storage import paths
from context.storage.database import Row, Tx
from context.storage.prepared import Prepared
from context.storage.schema import onboardings
from context.storage.scope import Scope, given, in_given_scopes, in_scopes

MAX_TURNS = 8
_RUNNING = (
    onboardings.update()
    .where(in_given_scopes(onboardings, 1), ~onboardings.c.finished)
    .returning(onboardings)
)
_COUNT = Prepared(_RUNNING.values(turns=onboardings.c.turns + 1))


async def begin(tx: Tx, scope: Scope) -> None:
    """Start onboarding in a scope, unless it has been started before."""
    await tx.insert_absent(onboardings, [dict(vars(scope))])


async def restart(tx: Tx, scope: Scope) -> None:
    """Start onboarding again from the beginning."""
    await tx.change(onboardings.delete().where(in_scopes(onboardings, scope)))
    await begin(tx, scope)


async def finish(tx: Tx, scope: Scope, origin: Origin) -> bool:
    """End onboarding and delete BOOTSTRAP.md. Returns whether it was running."""
    was_running = await _advance(tx, scope, finished=True) is not None
    await store.delete(tx, scope, paths.BOOTSTRAP, origin)
    return was_running


async def count_turn(tx: Tx, scope: Scope, origin: Origin) -> None:
    """Count a turn of onboarding, and end it after `MAX_TURNS`."""
    progress = await tx.first(_COUNT, given([scope]))
    if progress and progress.turns >= MAX_TURNS:
        await finish(tx, scope, origin)


async def record_names(
    tx: Tx, scope: Scope, origin: Origin, *, person: bool = False, agent: bool = False
) -> None:
    """Record that the person or the agent now has a name. Onboarding ends when both do."""
    progress = await _advance(
        tx,
        scope,
        person_named=person or onboardings.c.person_named,
        agent_named=agent or onboardings.c.agent_named,
    )
    if progress and progress.person_named and progress.agent_named:
        await finish(tx, scope, origin)


async def _advance(tx: Tx, scope: Scope, **values: object) -> Row | None:
    """Update a running onboarding and return its row, or None if none is running."""
    return await tx.first(_RUNNING.values(values), given([scope]))
