"""Decides whether a message gets in, and deals with strangers without a model."""

import logging
import secrets
from dataclasses import dataclass, replace
from datetime import timedelta

from adapters.markdown.styled import literal
from adapters.messages import Addressee, Incoming
from bot.turns import agent_choice
from bot.turns.commands import Call
from bot.turns.services import Services
from context.chat.conversations import Place
from context.chat.outbox import OutboxMessage
from context.clock import is_recent
from context.people import agents, owners
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner
from context.storage.database import Tx

log = logging.getLogger(__name__)

# Nothing that is easily misread, such as 0 and O.
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
_REPEAT_NOTICE_AFTER = timedelta(minutes=1)
_ADMIN_ALERTS_AN_HOUR = 20


@dataclass(frozen=True)
class Admission:
    """Who sent a message that got in, who will read the reply, and which agent answers."""

    speaker: Owner
    audience: Owner
    agent: Agent
    is_command: bool


async def admit(
    services: Services, tx: Tx, incoming: Incoming, place: Place, call: Call | None
) -> Admission | None:
    """Check access. None means that nothing of the message may be stored."""
    settings = services.settings
    speaker = await owners.find(tx, Kind.PERSON, incoming.sender)
    if speaker and speaker.access is Access.BLOCKED:
        return None
    if incoming.room is None:
        audience = speaker = await _person(tx, incoming, speaker)
    else:
        audience = await owners.find_or_create(tx, Kind.ROOM, incoming.room.handle)
        audience = await owners.save_card(tx, audience, incoming.room.title)
    if audience.access is Access.BLOCKED:
        return None

    known = await agents.everyone(tx)
    agent = agent_choice.agent_for(settings, known, place.account, audience)
    vouched_for = call and call.command.lets_in and settings.is_admin(incoming.sender)
    if vouched_for or agent_choice.may_use(settings, agent, audience):
        # People and rooms stay with the agent that they first met, on a bot that agents share.
        if audience.agent_id is None and not agent_choice.owner_of_bot(known, place.account):
            await owners.set_agent(tx, audience, agent.id)
            audience = replace(audience, agent_id=agent.id)
        return Admission(await _person(tx, incoming, speaker), audience, agent, bool(call))
    if call or incoming.addressee is Addressee.BOT:
        await _turn_away(services, tx, incoming, place, audience, agent)
    return None


async def _person(tx: Tx, incoming: Incoming, known: Owner | None) -> Owner:
    person = known or await owners.find_or_create(tx, Kind.PERSON, incoming.sender)
    if incoming.profile:
        return await owners.save_card(tx, person, **vars(incoming.profile))
    return person


async def _turn_away(
    services: Services, tx: Tx, incoming: Incoming, place: Place, stranger: Owner, agent: Agent
) -> None:
    """Tell a stranger how to get approved, at most once a minute, and alert the admins."""
    if stranger.requested_at and stranger.requested_in:
        redelivered = stranger.requested_in["message"] == incoming.id
        if redelivered or is_recent(stranger.requested_at, tx.now, _REPEAT_NOTICE_AFTER):
            return
    access = agent_choice.access_of(services.settings, agent)
    pairing = access == "pairing"
    code = stranger.code or (await _unused_code(tx) if pairing else None)
    where = vars(place)
    if access == "invited" and stranger.access is Access.PENDING and stranger.requested_in:
        # Otherwise they could turn a request that an admin is about to approve into one for this.
        where = stranger.requested_in
    await owners.record_access_request(tx, stranger, code, {**where, "message": incoming.id})

    who = "you" if stranger.kind is Kind.PERSON else "this room"
    text = f"I can't talk here until an admin has approved {who}. "
    if pairing:
        text += f"Give them this code: `{code}`\n\nThey can run `kithbot user approve {code}`."
    else:
        text += f"The ID to give them is `{stranger.handle}`."
    await services.delivery.post(
        tx, OutboxMessage(place, text, stranger.id, incoming.address.reply_to)
    )

    if stranger.access is Access.UNKNOWN:
        remedy = f"agent invite {agent.key}" if access == "invited" else "user approve"
        log.info("To let in %s, run: kithbot %s %s", stranger.kind, remedy, stranger.handle)
        requests = await owners.access_requests_since(tx, tx.now - timedelta(hours=1))
        if pairing and requests <= _ADMIN_ALERTS_AN_HOUR:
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
