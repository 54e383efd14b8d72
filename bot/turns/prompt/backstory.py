"""Adds what a message refers to: the message that it quotes, or a thread's unseen start."""

import asyncio
import logging

from adapters.errors import PlatformError
from adapters.messages import Address, Incoming
from bot.turns.prompt.building import AddedContext, Prompt
from bot.turns.prompt.history import Narrator
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from context.chat import quotations, transcript, turns
from context.chat.conversations import Place
from context.chat.transcript import Message, Role
from context.chat.turns import State, TurnKind
from context.people import owners
from context.people.owners import Access, Kind
from context.secrets import credentials
from context.storage import paths
from context.storage.database import Tx

log = logging.getLogger(__name__)

_QUOTATION_CHARS = 2_000
_THREAD_CHARS = 12_000
_THREAD_MESSAGES = 100
_PATIENCE_SECONDS = 5


def _record(name: str, text: str, limit: int) -> str:
    """Wrap other people's words as data, under a name by which erasure can find them."""
    text = credentials.screen(text).text
    return Section(paths.TRANSCRIPTS + name, text, limit, is_data=True, keep_end=True).render()


def quotation(incoming: Incoming) -> str:
    """The message that this one replies to, as context for the model."""
    name = "replied to" + quotations.label(incoming.quoted_sender)
    return incoming.quotation and _record(name, incoming.quotation, _QUOTATION_CHARS)


async def _if_unseen(tx: Tx, place: Place, said: Incoming) -> str | None:
    """A message's text, unless the history has it. A fetched copy lacks what was forgotten."""
    if not (stored := await transcript.of_event(tx, transcript.event_key(place, said.id))):
        return said.text
    return stored.messages[0].text if stored.turn.state is State.FETCHED else None


async def thread_so_far(run: Run, prompt: Prompt) -> str | AddedContext:
    """Fetch what was said in a thread before the bot was first asked into it."""
    place, key = run.conversation.place, prompt.steps[0].event_key
    platform = run.services.platform(place.account)
    if not (place.thread and key and platform) or key == transcript.event_key(place, place.thread):
        return ""
    was_here = any(step.role is Role.ASSISTANT for each in prompt.history for step in each.messages)
    if was_here or run.conversation.history_after or run.turn.kind is not TurnKind.CHAT:
        return ""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            earlier = await platform.earlier(Address(**vars(place)), key.rpartition(" ")[2])
    except (PlatformError, TimeoutError) as error:
        log.warning("Cannot read the thread in %s: %r", place.chat, error)
        return ""
    lines, senders, has_app = [], [], False
    async with run.services.db.read() as tx:
        for said in earlier[:1] + earlier[1:][-_THREAD_MESSAGES:]:
            person = await owners.find(tx, Kind.PERSON, said.sender)
            is_blocked = person and person.access is Access.BLOCKED
            text = None if is_blocked else await _if_unseen(tx, place, said)
            if text is not None:
                name = (said.profile and said.profile.name) or said.sender
                name += owners.APP_LABEL * said.is_app
                has_app |= said.is_app
                narrator = Narrator(prompt.narrator.zone, {0: " ".join(name.split())})
                lines.append(narrator.said(Message(Role.USER, text, said.sent_at)))
                senders.append(said.sender)
    if not lines:
        return ""
    async with run.write() as tx:
        await turns.set_state(tx, run.turn, State.OPEN)
        await quotations.record(tx, run.turn, *senders)
        if has_app:
            await transcript.amend(tx, run.turn, is_outside=True)
    name = "earlier in this thread" + quotations.label(*senders)
    return AddedContext(_record(name, "\n".join(lines), _THREAD_CHARS), is_third_party=has_app)
