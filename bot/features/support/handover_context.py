"""Posts to the two sides of a hand-over, the customer and the staff, and tracks its wait."""

from dataclasses import dataclass, replace
from datetime import timedelta

from adapters.markdown.styled import literal
from adapters.protocol import native_id
from bot.turns.commands import prefix_on
from bot.turns.services import Services
from context.chat import conversations, outbox
from context.chat.conversations import Conversation, Place
from context.chat.outbox import OutboxMessage
from context.features.support import handovers, operator_notes
from context.features.support.handovers import Handover
from context.people import agents, owners
from context.people.agents import Agent
from context.people.owners import Owner
from context.storage import scheduler
from context.storage.database import Tx
from context.text import bare_lines

SUMMARY = "hand-over summary"
RAISE = "hand-over raise"


def as_typed(text: str, margin: str = "") -> str:
    """Escape someone's words so that Markdown shows them as typed. `margin` starts each line."""
    return "\n".join(f"{margin}{literal(line)}" for line in bare_lines(text.strip()))


@dataclass(frozen=True)
class HandoverContext:
    """A hand-over and its related rows, loaded in one transaction. `room` is the staff room."""

    services: Services
    tx: Tx
    handover: Handover
    agent: Agent
    customer: Owner
    conversation: Conversation
    room: Owner

    @classmethod
    async def of(cls, services: Services, tx: Tx, handover: Handover) -> "HandoverContext":
        """Load the rows that belong to a hand-over."""
        conversation = await conversations.find(tx, handover.conversation_id)
        assert conversation, "a hand-over is deleted with its conversation"
        known = await owners.by_id(tx, [handover.customer_id, handover.room_id])
        customer = await owners.as_known_at(
            tx, known[handover.customer_id], conversation.account, conversation.chat
        )
        # Keep the thread's platform id, since the outbox message is pruned after some days.
        if not handover.root and (root := await outbox.platform_id(tx, handover.outbox_id)):
            await handovers.update(tx, handover, root=root)
            handover = replace(handover, root=root)
        agent = await agents.by_id(tx, handover.agent_id)
        return cls(services, tx, handover, agent, customer, conversation, known[handover.room_id])

    @property
    def prefix(self) -> str:
        return prefix_on(self.handover.account)

    @property
    def title(self) -> str:
        return f"Hand-over #{self.handover.id}"

    @property
    def raise_after(self) -> timedelta:
        """How long a customer waits before staff are first reminded."""
        return timedelta(minutes=self.agent.options.raise_after)

    @property
    def raise_account(self) -> str:
        """The account that must be connected before staff are reminded.

        It is on the staff's platform, since admins can be alerted only once that is connected.
        """
        return scheduler.ANYONE if self.room.is_local else self.handover.account

    async def open_thread(self, *, urgent: bool = False) -> None:
        """Post the message that staff reply under, and have the summary follow it."""
        p, number = self.prefix, self.handover.id
        audience_id = self.handover.audience_id
        audience = (await owners.by_id(self.tx, [audience_id]))[audience_id]
        where = "a direct chat" if audience.id == self.customer.id else literal(audience.label)
        note = operator_notes.of(self.agent, self.customer)
        text = (
            f"{'🚨' if urgent else '🙋'} **{self.title}**: {literal(self.customer.name)} "
            f"`{self.customer.handle}` needs a person, in {where} with `{self.agent.key}`.",
            note and f"**Note:** {literal(note)}",
            f"Under this message, `{p}reply TEXT` goes to them and `{p}close` gives them back to "
            "the bot. Anything else stays here.",
        )
        outgoing = replace(
            self._to_room("\n\n".join(filter(None, text))), buttons=[("Close", f"/close #{number}")]
        )
        outbox_id = await self.services.delivery.post(self.tx, outgoing)
        await handovers.update(self.tx, self.handover, outbox_id=outbox_id, root="")
        await scheduler.replan(self.tx, SUMMARY, number, scheduler.ANYONE, self.tx.now)

    async def tell_room(self, markdown: str) -> None:
        """Post at the top level of the staff room."""
        await self.services.delivery.post(self.tx, self._to_room(markdown))

    async def tell_staff(self, markdown: str) -> None:
        """Post in the hand-over's thread in the staff room."""
        outgoing = replace(
            self._to_room(markdown), reply_to=self.handover.root, under_id=self.handover.outbox_id
        )
        await self.services.delivery.post(self.tx, outgoing)

    async def tell_customer(self, markdown: str) -> None:
        place, owner_id = self.conversation.place, self.conversation.owner_id
        outgoing = OutboxMessage(place, markdown, owner_id, self.handover.reply_to)
        await self.services.delivery.post(self.tx, outgoing)

    async def await_staff(self) -> None:
        """Mark the customer as waiting, counting from the first message that has no answer."""
        if not self.handover.waiting_since:
            await handovers.update(self.tx, self.handover, waiting_since=self.tx.now, raised=0)
        await scheduler.plan(
            self.tx, RAISE, self.handover.id, self.raise_account, self.tx.now + self.raise_after
        )

    async def stop_waiting(self) -> None:
        await handovers.update(self.tx, self.handover, waiting_since=None)
        await scheduler.finish(self.tx, RAISE, self.handover.id)

    async def close(self) -> None:
        await self.stop_waiting()
        await handovers.update(self.tx, self.handover, closed_at=self.tx.now)

    def _to_room(self, markdown: str) -> OutboxMessage:
        # The customer owns the message, so that erasing them also stops it if it is unsent.
        place = Place(self.handover.account, native_id(self.room.handle))
        return OutboxMessage(place, markdown, self.customer.id)
