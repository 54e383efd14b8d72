"""Relays a customer's messages to staff while a hand-over is open. The bot answers none."""

from functools import partial

from adapters.markdown.styled import literal
from adapters.messages import Addressee, Incoming
from bot.features.support.handover_context import HandoverContext, as_typed
from bot.features.support.rooms import is_staff
from bot.turns.hooks import Diversion
from bot.turns.interception import Arrival, Interception
from bot.turns.run import Run
from bot.turns.services import Services
from context.chat import conversations, threads, transcript
from context.chat.conversations import Conversation
from context.chat.turns import Turn, TurnKind
from context.features.support import handovers
from context.features.support.handovers import Handover
from context.people.owners import Owner
from context.storage.database import Tx


async def handover_of(tx: Tx, conversation: Conversation, speaker: Owner) -> Handover | None:
    """Find the open hand-over that covers a speaker in a conversation.

    In a room's thread, a hand-over covers that thread. Anywhere else, it covers the person.
    """
    for each in await handovers.open_for(tx, conversation):
        began_in = await conversations.find(tx, each.conversation_id) or conversation
        if conversation.owner_id != speaker.id and threads.root_of(began_in.place):
            if began_in.id == conversation.id:
                return each
        elif each.customer_id == speaker.id:
            return each
    return None


async def intercept(tx: Tx, arrival: Arrival) -> Interception | None:
    """Take over a message that belongs to a hand-over, so that it gets no chat reply."""
    audience, conversation = arrival.audience, arrival.conversation
    if not audience.state.has_handovers:
        return None
    root = threads.root_of(conversation.place)
    if audience.options.staff and (
        discussed := await handovers.under(tx, audience, conversation.account, root)
    ):
        return Interception(
            TurnKind.OVERHEARD, discussed.id, partial(_among_staff, arrival.incoming)
        )
    handover = await handover_of(tx, conversation, arrival.speaker)
    if not handover:
        return None
    if handover.customer_id != arrival.speaker.id:
        return Interception(
            TurnKind.OVERHEARD, handover.id, partial(_from_bystander, arrival.speaker)
        )
    if arrival.addressed or (root and handover.conversation_id == conversation.id):
        return Interception(TurnKind.RELAY, handover.id, partial(from_customer, handover.id))
    return None


async def diversion(tx: Tx, run: Run) -> Diversion | None:
    """Send a customer's waiting messages to staff, since after `human` the bot answers nothing."""
    if not (handover := await handover_of(tx, run.conversation, run.speaker)):
        return None

    async def divert(turn: Turn) -> None:
        if handover.customer_id == turn.speaker_id:
            await from_customer(handover.id, run.services, tx, turn)

    return divert


async def from_customer(number: int, services: Services, tx: Tx, turn: Turn) -> None:
    """Relay a customer's stored message to the staff of hand-over `number`."""
    if handover := await handovers.find(tx, number):
        ctx = await HandoverContext.of(services, tx, handover)
        await pass_on(ctx, (await transcript.of_turn(tx, turn))[0].text)
        await ctx.await_staff()
        if handover.audience_id == handover.customer_id:
            # Staff's answer goes to the direct chat in which they last wrote.
            await handovers.update(tx, handover, conversation_id=turn.conversation_id)


async def pass_on(ctx: HandoverContext, text: str) -> None:
    """Quote the customer's words in the staff's thread."""
    await ctx.tell_staff(f"**{literal(ctx.customer.label)}:**\n{as_typed(text, '> ')}")


async def _from_bystander(speaker: Owner, services: Services, tx: Tx, turn: Turn) -> None:
    """Stop the wait if a member of staff has answered in the customer's thread directly."""
    if is_staff(services, speaker) and (handover := await handovers.find(tx, turn.subject_id or 0)):
        await (await HandoverContext.of(services, tx, handover)).stop_waiting()


async def _among_staff(incoming: Incoming, services: Services, tx: Tx, turn: Turn) -> None:
    """Tell staff who write to the bot in a hand-over's thread that the customer cannot see it.

    This stops once someone has used `reply`.
    """
    if handover := await handovers.find(tx, turn.subject_id or 0):
        ctx = await HandoverContext.of(services, tx, handover)
        to_us = incoming.addressee is Addressee.BOT and not handover.closed_at
        if to_us and not await handovers.last_answer(tx, handover):
            await ctx.tell_staff(
                f"That stays here. To write to the customer, use `{ctx.prefix}reply TEXT`."
            )
