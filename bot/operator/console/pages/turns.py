"""The pages that list turns, and show what the model saw and did in one."""

from aiohttp import web

from bot.operator import inspection
from bot.operator.console.pages.entities import Entity
from bot.operator.console.privacy import Locked, turn_of
from bot.operator.console.visit import Routes, Visit, found, whole_number
from context.chat import conversations, transcript, turns
from context.chat.conversations import Conversation
from context.chat.turns import Turn
from context.operator import operations, people
from context.people import agents
from context.storage.database import Tx

routes = Routes()


@routes.page("/turns")
async def listing(visit: Visit) -> web.Response:
    owner_id, only_failed = whole_number(visit.asked("with")), bool(visit.asked("failed"))
    async with visit.db.read() as tx:
        page = await operations.turns_listed(
            tx, visit.page_number, owner_id, only_failed=only_failed
        )
        named = [each for turn in page.rows for each in (turn.owner_id, turn.speaker_id)]
        names = await people.names(tx, [owner_id, *named])
    return visit.show("turns.html", turns=page, names=names, audience=names.get(owner_id or 0))


async def _find(tx: Tx, visit: Visit) -> tuple[Turn, Conversation, Locked | None]:
    """The turn that the address names, its conversation, and its lock if it is private."""
    turn = found(await turns.find(tx, visit.id()))
    conversation = found(await conversations.find(tx, turn.conversation_id))
    person = (await Entity.find(tx, conversation.owner_id)).private_to
    agent = await agents.by_id(tx, conversation.agent_id)
    if not person and turn.speaker_id and agent.options.profiles_in_rooms:
        # The prompt has the speaker's USER.md, so this room's turn is private too.
        person = (await Entity.find(tx, turn.speaker_id)).private_to
    return turn, conversation, turn_of(person, turn.id) if person else None


@routes.page("/turns/{id}")
async def turn_page(visit: Visit) -> web.Response:
    async with visit.db.read() as tx:
        turn, conversation, lock = await _find(tx, visit)
        if lock:
            await lock.require_open(tx, visit)
        steps = await transcript.of_turn(tx, turn)
        calls = await operations.model_calls(tx, turn.id)
        authors = (step.author_id for step in steps)
        names = await people.names(tx, [conversation.agent_id, conversation.owner_id, *authors])
    return visit.show(
        "turn.html",
        turn=turn,
        conversation=conversation,
        steps=steps,
        calls=calls,
        names=names,
        shown=await inspection.of_turn(visit.services, turn),
    )


@routes.action("/turns/{id}/open")
async def open_turn(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        turn, _, lock = await _find(tx, visit)
        if lock:
            await lock.open(tx, visit)
    return visit.done(f"/turns/{turn.id}")
