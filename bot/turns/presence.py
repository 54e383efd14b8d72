"""The typing sign and the look-up of profiles. A turn carries on if either fails."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from adapters.errors import PlatformError, Rejected
from adapters.messages import Address, Profile
from adapters.protocol import Platform
from bot.turns.run import Run
from context.people import owners
from context.people.owners import Owner
from context.search import index
from context.storage.database import Database, Tx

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
    async with db.write(run.conversation.owner_id, *(person.id for person in unknown)) as tx:
        renamings = [
            await save_profile(tx, person, profile)
            for person, profile in zip(unknown, profiles, strict=True)
            if profile
        ]
        run = await Run.open(run.services, tx, run.turn)
    await finish_renaming(db, renamings)
    return run


class Renaming(NamedTuple):
    """A speaker's change of name. Their lines after the id `after` are still to do, unless 0."""

    speaker_id: int
    old: str
    new: str
    after: int


async def save_profile(tx: Tx, person: Owner, profile: Profile) -> Renaming:
    """Store a profile, and begin to put its name on the person's lines."""
    named = await owners.save_card(tx, person, **vars(profile))
    names = person.id, person.speaker_name, named.speaker_name
    return Renaming(*names, await index.rename_speaker(tx, *names))


async def finish_renaming(db: Database, renamings: Sequence[Renaming]) -> None:
    """Rename the remaining lines, a few in each transaction."""
    for speaker_id, old, new, after in renamings:
        while after:
            async with db.write() as tx:
                after = await index.rename_speaker(tx, speaker_id, old, new, after)


async def _profile(adapter: Platform, person: Owner) -> Profile | None:
    """Fetch a person's profile, or return None if the failure may pass."""
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            return await adapter.profile(person.handle)
    except (PlatformError, TimeoutError) as error:
        log.warning("No profile for %s: %r", person.handle, error)
        return Profile() if isinstance(error, Rejected) else None
