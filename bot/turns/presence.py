"""The typing sign and the look-up of profiles. A turn carries on if either fails."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from adapters.errors import PlatformError, Rejected
from adapters.messages import Address, Profile
from adapters.protocol import Platform
from bot.turns.run import Run
from context.people import owners
from context.people.owners import Owner
from context.search import index

log = logging.getLogger(__name__)

_FAST_REPLY_SECONDS = 0.3
_TYPING_LASTS_SECONDS = 4
_LOOKUP_SECONDS = 3
_LOOKUPS_A_TURN = 10


@contextmanager
def typing(adapter: Platform | None, address: Address) -> Iterator[None]:
    """Show that a reply is coming, unless it comes at once."""

    async def signal() -> None:
        await asyncio.sleep(_FAST_REPLY_SECONDS)
        with suppress(PlatformError):
            while adapter:
                await adapter.typing(address)
                await asyncio.sleep(_TYPING_LASTS_SECONDS)

    task = asyncio.create_task(signal())
    try:
        yield
    finally:
        task.cancel()


async def learn_profiles(run: Run) -> Run:
    """Ask the platform for profiles that messages did not carry. Intake has no time to do it."""
    db, adapter = run.services.db, run.services.platform(run.conversation.account)
    unknown = [] if run.speaker.profiled else [run.speaker]
    if not run.workspace.is_private:
        async with db.read() as tx:
            unknown = await owners.unprofiled_in(tx, run.workspace.owner, _LOOKUPS_A_TURN)
    if not adapter or not unknown:
        return run
    profiles = await asyncio.gather(*(_profile(adapter, person) for person in unknown))
    unfinished = []
    async with db.write(run.conversation.owner_id, *(person.id for person in unknown)) as tx:
        for person, profile in zip(unknown, profiles, strict=True):
            if profile:
                named = await owners.save_card(tx, person, **vars(profile))
                renaming = person.id, person.speaker_name, named.speaker_name
                unfinished.append((renaming, await index.rename_speaker(tx, *renaming)))
        run = await Run.open(run.services, tx, run.turn)
    for renaming, after in unfinished:
        while after:
            async with db.write() as tx:
                after = await index.rename_speaker(tx, *renaming, after)
    return run


async def _profile(adapter: Platform, person: Owner) -> Profile | None:
    """Fetch a person's profile, or return None if the failure may pass."""
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            return await adapter.profile(person.handle)
    except (PlatformError, TimeoutError) as error:
        log.warning("No profile for %s: %r", person.handle, error)
        return Profile() if isinstance(error, Rejected) else None
