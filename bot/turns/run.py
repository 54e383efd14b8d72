"""One attempt at a turn: who is asking, for whom, and what it may touch."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace

from bot.turns.reports import add_report
from bot.turns.services import Services
from bot.turns.tools import Tool
from context.chat import conversations, transcript, turns
from context.chat.conversations import Conversation
from context.chat.outbox import OutboxMessage
from context.chat.transcript import Message, Role
from context.chat.turns import State, Superseded, Turn, TurnKind
from context.files.revisions import Origin
from context.people import agents, owners
from context.people.owners import Owner
from context.search import index
from context.spending.usage import Payer
from context.storage.database import Tx
from context.workspace.workspace import Workspace


@dataclass(frozen=True)
class Run:
    """One attempt at a turn, with the speaker and the workspace that it may use.

    `seen` holds the version of each file that the model has been shown whole. Where there is no
    message to reply to, replies go under the outbox message `under_id`. A tool's run
    `has_third_party_words` if its prompt does, and passes the mark on to the turns that it stores.
    """

    services: Services
    turn: Turn
    conversation: Conversation
    speaker: Owner
    workspace: Workspace
    under_id: int | None = None
    may_use: Callable[[Tool], bool] = lambda _: True
    seen: dict[str, int] = field(default_factory=dict)
    has_third_party_words: bool = False

    @classmethod
    async def open(cls, services: Services, tx: Tx, turn: Turn) -> "Run":
        """Load all that a turn needs. Raises `Superseded` if it was erased meanwhile."""
        conversation = await conversations.find(tx, turn.conversation_id)
        if conversation is None or turn.speaker_id is None:
            raise Superseded
        known = await owners.by_id(tx, {turn.speaker_id, conversation.owner_id})
        speaker = await owners.as_known_at(
            tx, known[turn.speaker_id], conversation.account, conversation.chat
        )
        known[speaker.id] = speaker
        admin = services.settings.is_admin(speaker.handle)
        workspace = await Workspace.open(
            tx,
            await agents.by_id(tx, conversation.agent_id),
            known[conversation.owner_id],
            admin=admin,
        )
        # A room's own heartbeat speaks as the room.
        staff = admin or speaker.options.staff or speaker.id == conversation.owner_id
        workspace = replace(workspace, staff_speaking=staff, conversation_id=conversation.id)
        if workspace.is_read_only:
            # A task is logged in its project's memory, which every customer would then be shown.
            workspace = replace(workspace, projects=())
        return cls(services, turn, conversation, speaker, workspace)

    def write(self) -> AbstractAsyncContextManager[Tx]:
        """Open a transaction that locks only this run's audience and speaker."""
        return self.services.db.write(self.conversation.owner_id, self.speaker.id)

    async def lock_projects(self, tx: Tx) -> None:
        """Lock the projects that this run can reach, which others may be changing."""
        await tx.lock(*(project.id for project in self.workspace.visible_projects))

    @property
    def payer(self) -> Payer:
        """Who pays for this run's model calls."""
        workspace = self.workspace
        scope = workspace.projects[0].scope if workspace.subagent else workspace.scope
        return Payer(scope, self.turn.kind, self.speaker.id, self.turn.id)

    @property
    def is_chat(self) -> bool:
        """Whether it answers a person directly. A sub-agent and background work do not."""
        return not (self.workspace.subagent or self.workspace.unprompted)

    @property
    def model_choices(self) -> tuple[str, ...]:
        """The models that the audience may pick in place of the agent's."""
        return self.services.settings.models if self.workspace.agent.allows("models") else ()

    @property
    def model(self) -> str:
        """The model to ask, or empty for the default. A choice holds only while it is listed."""
        workspace = self.workspace
        if self.is_chat and workspace.owner.options.chosen_model in self.model_choices:
            return workspace.owner.options.chosen_model
        return (
            workspace.subagent and workspace.projects[0].options.model
        ) or workspace.agent.options.model

    @property
    def sees_conversation(self) -> bool:
        """Whether the prompt has the history. Background work and direct chats' tasks do not."""
        return (
            not self.workspace.unprompted and self.workspace.owner.id == self.conversation.owner_id
        )

    def origin(self, source: str) -> Origin:
        """The origin to record for a file change that this run makes."""
        return Origin(source, self.speaker.id, self.turn.id, self.turn.sent_at)

    async def index_reply(self, tx: Tx, turn_id: int, text: str) -> None:
        now = self.workspace.local_time(tx)
        await index.add_message(tx, self.conversation, turn_id, index.ASSISTANT, text, now)

    async def join_history(
        self,
        tx: Tx,
        text: str,
        *,
        outside: bool = False,
        third_party: bool = False,
        subject_id: int | None = None,
    ) -> None:
        """Add something that the bot said unasked to this conversation."""
        await add_report(
            tx,
            self.conversation,
            self.speaker.id,
            text,
            outside=outside,
            third_party=third_party or self.has_third_party_words,
            subject_id=subject_id,
        )

    async def record(
        self, tx: Tx, kind: TurnKind, state: State, text: str, subject_id: int | None = None
    ) -> Turn:
        """Store another turn in this conversation, as if the speaker had sent its text."""
        turn = await turns.create(
            tx,
            self.conversation,
            kind,
            state,
            speaker_id=self.speaker.id,
            subject_id=subject_id,
            reply_to=self.turn.reply_to,
        )
        message = Message(Role.USER, text, tx.now, self.speaker.id)
        await transcript.add(
            tx, turn, 0, replace(message, is_third_party=self.has_third_party_words)
        )
        return turn

    def message(self, markdown: str) -> OutboxMessage:
        """An outbox message that replies to this turn."""
        place, owner_id = self.conversation.place, self.conversation.owner_id
        return OutboxMessage(
            place, markdown, owner_id, self.turn.reply_to, self.under_id, turn_id=self.turn.id
        )

    async def say(self, tx: Tx, markdown: str) -> int:
        """Post a reply, and return its id in the outbox."""
        return await self.services.delivery.post(tx, self.message(markdown))
