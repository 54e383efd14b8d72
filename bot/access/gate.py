"""Decides whether a message gets in, and deals with strangers without a model."""

import logging
import secrets
from datetime import timedelta

from adapters.markdown.styled import literal
from adapters.messages import Addressee, Incoming
from bot.access.commands import approve
from bot.services import Services
from bot.turns.commands import Call
from context import owners
from context.conversations import Place
from context.outbox import Letter
from context.owners import Access, Kind, Owner
from context.storage.database import Tx

log = logging.getLogger(__name__)

# Nothing that is easily misread, such as 0 and O.
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
_REPEAT_NOTICE_AFTER = timedelta(minutes=1)
_ADMIN_ALERTS_AN_HOUR = 20


async def admit(
    services: Services, tx: Tx, incoming: Incoming, place: Place, call: Call | None
) -> tuple[Owner, Owner] | None:
    """The speaker and the audience, or None if nothing of the message may be stored."""
    settings = services.settings
    speaker = await owners.find(tx, Kind.PERSON, incoming.sender)
    if speaker and speaker.access is Access.BLOCKED:
        return None
    admin = settings.is_admin(incoming.sender)
    if incoming.room is None:
        audience = speaker = await _person(tx, incoming, speaker)
        vouched_for = admin
    else:
        audience = await owners.find_or_create(tx, Kind.ROOM, incoming.room.handle)
        audience = await owners.save_card(tx, audience, incoming.room.title)
        vouched_for = audience.is_local or (admin and call is not None and call.command is approve)

    if audience.access is Access.BLOCKED:
        return None
    if vouched_for or settings.access == "open" or audience.access is Access.APPROVED:
        return await _person(tx, incoming, speaker), audience
    if call or incoming.addressee is Addressee.BOT:
        await _turn_away(services, tx, incoming, place, audience)
    return None


async def _person(tx: Tx, incoming: Incoming, known: Owner | None) -> Owner:
    person = known or await owners.find_or_create(tx, Kind.PERSON, incoming.sender)
    if incoming.profile:
        return await owners.save_card(tx, person, **vars(incoming.profile))
    return person


async def _turn_away(
    services: Services, tx: Tx, incoming: Incoming, place: Place, stranger: Owner
) -> None:
    if stranger.knocked_at and stranger.knocked_on:
        redelivered = stranger.knocked_on["message"] == incoming.id
        if redelivered or tx.now - stranger.knocked_at < _REPEAT_NOTICE_AFTER:
            return
    pairing = services.settings.access == "pairing"
    code = stranger.code or (await _unused_code(tx) if pairing else None)
    await owners.record_knock(tx, stranger, code, {**vars(place), "message": incoming.id})

    who = "you" if stranger.kind is Kind.PERSON else "this room"
    text = f"I can't talk here until an admin has approved {who}. "
    if pairing:
        text += f"Give them this code: `{code}`\n\nThey can run `kithbot user approve {code}`."
    else:
        text += f"The ID to give them is `{stranger.handle}`."
    await services.delivery.post(tx, Letter(place, text, stranger.id, incoming.address.reply_to))

    if stranger.access is Access.UNKNOWN:
        log.info("To let in %s, run: kithbot user approve %s", stranger.kind, stranger.handle)
        knocks = await owners.knocks_since(tx, tx.now - timedelta(hours=1))
        if pairing and knocks <= _ADMIN_ALERTS_AN_HOUR:
            await _alert_admins(services, tx, stranger, code)


async def _unused_code(tx: Tx) -> str:
    code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(6))
    return await _unused_code(tx) if await owners.find_by_code(tx, code) else code


async def _alert_admins(services: Services, tx: Tx, stranger: Owner, code: str | None) -> None:
    text = (
        f"The {stranger.kind} {literal(stranger.name)} `{stranger.handle}` asks to talk to me, "
        f"with the code `{code}`."
    )
    buttons = [("Approve", f"/approve {code}"), ("Block", f"/block {code}")]
    await services.alerts.send(tx, text, stranger.id, buttons)
