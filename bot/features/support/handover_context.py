"""The two ends of a hand-over, and how to speak at each."""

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

SUMMARY = "hand-over summary"
RAISE = "hand-over raise"


def as_typed(text: str, margin: str = "") -> str:
    """Markdown that shows someone's words as they are."""
    return "\n".join(f"{margin}{literal(line)}" for line in text.strip().splitlines())


@dataclass(frozen=True)
class HandoverContext:
    """A hand-over, inside one transaction. `room` is the staff's."""

    services: Services
    tx: Tx
    handover: Handover
    agent: Agent
    customer: Owner
    conversation: Conversation
    room: Owner

    @classmethod
    async def of(cls, services: Services, tx: Tx, handover: Handover) -> "HandoverContext":
        conversation = await conversations.find(tx, handover.conversation_id)
        assert conversation, "a hand-over is deleted with its conversation"
        known = await owners.by_id(tx, [handover.customer_id, handover.room_id])
        customer = await owners.as_known_at(
            tx, known[handover.customer_id], conversation.account, conversation.chat
        )
        # The letter itself is pruned after some days.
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
    def patience(self) -> timedelta:
        return timedelta(minutes=self.agent.options.raise_after)

    @property
    def raiser(self) -> str:
        """Raising waits for the staff's platform, since admins are alerted only once connected."""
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
        await self.services.delivery.post(self.tx, self._to_room(markdown))

    async def tell_staff(self, markdown: str) -> None:
        """In the hand-over's thread."""
        outgoing = replace(
            self._to_room(markdown), reply_to=self.handover.root, under_id=self.handover.outbox_id
        )
        await self.services.delivery.post(self.tx, outgoing)

    async def tell_customer(self, markdown: str) -> None:
        place, owner_id = self.conversation.place, self.conversation.owner_id
        outgoing = OutboxMessage(place, markdown, owner_id, self.handover.reply_to)
        await self.services.delivery.post(self.tx, outgoing)

    async def await_staff(self) -> None:
        """The wait is counted from the first message that they have not answered."""
        if not self.handover.waiting_since:
            await handovers.update(self.tx, self.handover, waiting_since=self.tx.now, raised=0)
        await scheduler.plan(
            self.tx, RAISE, self.handover.id, self.raiser, self.tx.now + self.patience
        )

    async def stop_waiting(self) -> None:
        await handovers.update(self.tx, self.handover, waiting_since=None)
        await scheduler.finish(self.tx, RAISE, self.handover.id)

    async def close(self) -> None:
        await self.stop_waiting()
        await handovers.update(self.tx, self.handover, closed_at=self.tx.now)

    def _to_room(self, markdown: str) -> OutboxMessage:
        # It is the customer's, so that erasing them also stops what has not gone out yet.
        place = Place(self.handover.account, native_id(self.room.handle))
        return OutboxMessage(place, markdown, self.customer.id)
