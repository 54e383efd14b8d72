"""One attempt at a turn: who is asking, for whom, and what it may touch."""

from dataclasses import dataclass, field, replace

from bot.services import Services
from context import agents, conversations, owners
from context.conversations import Conversation
from context.files.revisions import Origin
from context.files.workspace import Workspace
from context.outbox import Letter
from context.owners import Owner
from context.search import index
from context.storage.database import Tx
from context.turns import Superseded, Turn


@dataclass(frozen=True)
class Run:
    """`seen` holds the version of each file that the model has been shown whole."""

    services: Services
    turn: Turn
    conversation: Conversation
    speaker: Owner
    workspace: Workspace
    seen: dict[str, int] = field(default_factory=dict)

    @classmethod
    async def open(cls, services: Services, tx: Tx, turn: Turn) -> "Run":
        conversation = await conversations.find(tx, turn.conversation_id)
        if conversation is None or turn.speaker_id is None:
            raise Superseded
        known = await owners.by_id(tx, {turn.speaker_id, conversation.owner_id})
        speaker = known[turn.speaker_id]
        workspace = await Workspace.open(
            tx,
            await agents.by_id(tx, conversation.agent_id),
            known[conversation.owner_id],
            admin=services.settings.is_admin(speaker.handle),
        )
        return cls(services, turn, conversation, speaker, workspace)

    def origin(self, source: str) -> Origin:
        return Origin(source, self.speaker.id, self.turn.id, self.turn.sent_at)

    async def index_reply(self, tx: Tx, turn_id: int, text: str) -> None:
        now = self.workspace.local_time(tx)
        await index.add_message(tx, self.conversation, turn_id, index.ASSISTANT, text, now)

    def letter(self, markdown: str) -> Letter:
        """A reply, addressed to where the turn came from."""
        place, owner_id = self.conversation.place, self.conversation.owner_id
        return Letter(place, markdown, owner_id, self.turn.reply_to)

    async def say(self, tx: Tx, markdown: str, *, under_id: int | None = None) -> int:
        letter = replace(self.letter(markdown), under_id=under_id)
        return await self.services.delivery.post(tx, letter)
