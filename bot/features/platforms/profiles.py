"""Fetches the profiles of people whom the bot only overhears, so that their lines bear a name."""

from adapters.errors import PlatformError, Rejected
from adapters.messages import Addressee, Incoming, Profile
from bot.features.platforms.pacing import Pace
from bot.turns import presence
from bot.turns.gate import Admission
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.chat import turns
from context.people import owners
from context.people.owners import Owner
from context.storage import scheduler
from context.storage.database import Tx

_PACE = Pace("profiles", 40)


async def on_arrival(
    services: Services, tx: Tx, incoming: Incoming, admitted: Admission
) -> Incoming:
    """Schedule the look-up of a speaker whom no turn will look up."""
    if incoming.room and incoming.addressee is not Addressee.BOT:
        await plan(services, tx, admitted.speaker, incoming.address.account)
    return incoming


async def plan(services: Services, tx: Tx, person: Owner, account: str) -> None:
    """Start the look-up of someone who has no profile yet."""
    if not person.profiled and await scheduler.plan(tx, PROFILE.name, person.id, account, tx.now):
        services.enqueue(tx, PROFILE, person.id)


async def _unknown(tx: Tx, person_id: int) -> Owner | None:
    """Return a person, unless they have a profile by now or have been erased."""
    person = (await owners.by_id(tx, [person_id])).get(person_id)
    is_wanted = person and not (person.profiled or person.state.erasure)
    return person if is_wanted and await turns.audiences_of(tx, person_id) else None


async def _look_up(services: Services, person_id: int) -> None:
    async with services.db.write() as tx:
        account = await scheduler.account_of(tx, PROFILE.name, person_id)
        person, platform = await _unknown(tx, person_id), services.platform(account)
        if not person:
            await scheduler.finish(tx, PROFILE.name, person_id)
            return
        if not platform:
            await scheduler.postpone(tx, PROFILE.name, person_id)
            return
        if later := await _PACE.take(tx, account):
            await scheduler.replan(tx, PROFILE.name, person_id, account, later)
            return
    try:
        profile = await platform.profile(person.handle)
    except Rejected:
        profile = Profile()
    except PlatformError as error:
        async with services.db.write() as tx:
            later = await _PACE.pause(tx, account, error)
            await scheduler.replan(tx, PROFILE.name, person_id, account, later)
        return
    async with services.db.write() as tx:
        person = await _unknown(tx, person_id)
        renamings = [await presence.save_profile(tx, person, profile)] if person else []
        await scheduler.finish(tx, PROFILE.name, person_id)
    await presence.finish_renaming(services.db, renamings)


PROFILE = scheduled_job("profile", _look_up)
