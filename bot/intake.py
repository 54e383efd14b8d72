"""Stores what arrives and enqueues it, so that the adapter may acknowledge it."""

from dataclasses import replace
from datetime import timedelta

from adapters.markdown.styled import literal
from adapters.messages import Address, Addressee, Event, Incoming, RoomMoved
from adapters.protocol import native_id
from bot.access.gate import admit
from bot.delivery import follow_room
from bot.services import Services
from bot.turns import commands
from bot.turns.chat import ANSWER
from bot.turns.run import Run
from context import agents, conversations, credentials, owners, transcript, turns
from context.conversations import Conversation, Place
from context.outbox import Letter
from context.owners import Owner
from context.search import index
from context.storage.database import Tx
from context.transcript import Message, Role
from context.turns import State, TurnKind

MAX_MESSAGE_CHARS = 50_000


async def receive(services: Services, event: Event) -> None:
    async with services.db.write() as tx:
        if isinstance(event, RoomMoved):
            await follow_room(tx, event)
        else:
            await _take(services, tx, event)


async def _take(services: Services, tx: Tx, incoming: Incoming) -> None:
    key = transcript.event_key(_place(incoming), incoming.id)
    if await transcript.has_event(tx, key):
        return
    incoming = await _readdressed(tx, incoming)
    address, place = incoming.address, _place(incoming)
    screened = credentials.screen(incoming.text[:MAX_MESSAGE_CHARS])
    call = commands.called_by(replace(incoming, text=screened.text), services.features.commands)
    if not (admitted := await admit(services, tx, incoming, place, call)):
        return
    speaker, audience = admitted
    conversation = await _conversation(tx, audience, place)

    follows_up = incoming.addressee is Addressee.THREAD and conversation.joined
    addressed = bool(call) or incoming.addressee is Addressee.BOT or follows_up
    kind = TurnKind.COMMAND if call else TurnKind.CHAT if addressed else TurnKind.OVERHEARD
    at_once = bool(call and call.command.at_intake)
    state, excuse = State.OPEN if addressed else State.DONE, ""
    if addressed and not at_once:
        state, excuse = await _within_limits(services, tx, incoming, speaker)
    turn = await turns.create(
        tx,
        conversation,
        kind,
        state,
        speaker_id=speaker.id,
        reply_to=address.reply_to,
        sent_at=incoming.sent_at,
    )
    await transcript.add(
        tx, turn, 0, Message(Role.USER, screened.text, incoming.sent_at, speaker.id, key)
    )
    if not call and state in (State.OPEN, State.DONE):
        local_time = incoming.sent_at.astimezone(audience.zone(tx.clock))
        await index.add_message(
            tx, conversation, turn.id, speaker.speaker_name, screened.text, local_time
        )

    if screened.names and state is State.OPEN:
        notice = f"🔒 {literal(screened.notice)} The chat still shows it, so delete it there."
        await services.delivery.post(tx, Letter(place, notice, audience.id, address.reply_to))
    if kind is TurnKind.CHAT and not conversation.joined:
        await conversations.update(tx, conversation, joined=True)
    if excuse:
        await services.delivery.post(tx, Letter(place, excuse, audience.id, address.reply_to))
    elif call and at_once:
        await commands.execute(tx, await Run.open(services, tx, turn), call)
    elif state is State.OPEN:
        services.enqueue(tx, ANSWER, conversation.id)


def _place(incoming: Incoming) -> Place:
    return Place(incoming.address.account, incoming.address.chat, incoming.address.thread)


async def _readdressed(tx: Tx, incoming: Incoming) -> Incoming:
    if incoming.room and (handle := await owners.moved_to(tx, incoming.room.handle)):
        address = Address(incoming.address.account, native_id(handle))
        return replace(incoming, address=address, room=replace(incoming.room, handle=handle))
    return incoming


async def _conversation(tx: Tx, audience: Owner, place: Place) -> Conversation:
    """People and rooms stay with the agent that they first met."""
    agent_id = audience.agent_id
    if agent_id is None:
        agent_id = (await agents.named(tx, None)).id
        await owners.set_agent(tx, audience, agent_id)
    return await conversations.find_or_create(tx, agent_id, audience.id, place)


async def _within_limits(
    services: Services, tx: Tx, incoming: Incoming, speaker: Owner
) -> tuple[State, str]:
    """Whether to answer and, if not, what to say about it."""
    limit = services.settings.rate_limit
    if limit and not speaker.is_local:
        # By when they were sent, so that a backlog after an outage is not taken for a flood.
        start = incoming.sent_at - timedelta(minutes=1)
        recent = await turns.states_between(tx, speaker.id, start, incoming.sent_at)
        if len(recent) - recent.count(State.LIMITED) >= limit:
            warning = f"That is more than {limit} messages a minute. Please wait, then resend it."
            return State.LIMITED, "" if State.LIMITED in recent else warning
    if len(incoming.text) > MAX_MESSAGE_CHARS:
        return State.REFUSED, (
            f"That message has {len(incoming.text):,} characters, and I can take "
            f"{MAX_MESSAGE_CHARS:,}. Please send it in parts."
        )
    return State.OPEN, ""
