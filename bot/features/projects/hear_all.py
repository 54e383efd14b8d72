"""Has the bot answer every top-level message in a room whose project has `hear_all` set."""

from dataclasses import replace

from adapters.messages import Addressee, Incoming
from bot.turns.gate import Admission
from bot.turns.services import Services
from context.projects import projects
from context.storage.database import Tx


async def on_arrival(
    services: Services, tx: Tx, incoming: Incoming, admitted: Admission
) -> Incoming:
    """Treat a top-level message in such a room as if it had mentioned the bot."""
    room, agent = admitted.audience, admitted.agent
    is_top_level = incoming.addressee is Addressee.ROOM and not incoming.quoted
    if admitted.is_command or not is_top_level or room.agent_id != agent.id:
        return incoming
    if not any(project.options.hear_all for project in await projects.of_owner(tx, agent, room)):
        return incoming
    thread = incoming.id if incoming.opens_thread else incoming.address.thread
    address = replace(incoming.address, thread=thread)
    return replace(incoming, address=address, addressee=Addressee.BOT)
