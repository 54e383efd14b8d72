"""Keeps our records in step with edits, deletions, blocks and moves."""

from adapters.markdown.styled import literal
from adapters.messages import Advice, Dismissed, Revised, RoomMoved
from bot.runtime.delivery import follow_room
from bot.turns import app_posts
from bot.turns.limits import MAX_MESSAGE_CHARS
from bot.turns.services import Services
from context.chat import transcript
from context.chat.conversations import Place
from context.features.removal import retracting
from context.people import owners
from context.secrets import credentials


async def revised(services: Services, event: Revised) -> None:
    """Apply an edit or a deletion to the stored message."""
    key = transcript.event_key(Place(event.address.account, event.address.chat), event.id)
    async with services.db.write(chat=event.address.chat) as tx:
        if event.text is None:
            await retracting.delete(tx, key)
        elif event.is_app:
            await app_posts.edit(services, tx, key, app_posts.kept_text(event.text))
        else:
            await retracting.edit(tx, key, credentials.screen(event.text[:MAX_MESSAGE_CHARS]).text)


async def dismissed(services: Services, event: Dismissed) -> None:
    """Mark a chat as unreachable, because it has blocked or removed the bot."""
    async with services.db.write() as tx:
        await owners.mark_unreachable(tx, event.address.account, event.address.chat)


async def room_moved(services: Services, event: RoomMoved) -> None:
    """Move a room's records to its new id."""
    async with services.db.write() as tx:
        await follow_room(tx, event)


async def advice(services: Services, event: Advice) -> None:
    """Pass an adapter's advice to the admins, once."""
    async with services.db.write() as tx:
        await services.alerts.once(tx, event.key, literal(event.text))
