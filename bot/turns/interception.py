"""How a feature takes a message that the main agent would otherwise answer or overhear."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from adapters.messages import Incoming
from bot.turns.services import Services
from context.chat.conversations import Conversation
from context.chat.turns import Turn, TurnKind
from context.people.owners import Owner
from context.storage.database import Tx


@dataclass(frozen=True)
class Arrival:
    """`addressed` if the main agent would answer it."""

    incoming: Incoming
    speaker: Owner
    audience: Owner
    conversation: Conversation
    addressed: bool


@dataclass(frozen=True)
class Interception:
    """The kind of turn to store and what it is about. `then` deals with it, in that transaction.

    With `command`, the message becomes that command's argument. One that was a command already
    takes only the subject.
    """

    kind: TurnKind
    subject_id: int
    then: Callable[[Services, Tx, Turn], Awaitable[None]] | None = None
    command: str = ""


Interceptor = Callable[[Tx, Arrival], Awaitable[Interception | None]]
