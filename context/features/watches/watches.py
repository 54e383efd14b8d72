"""Stores watches, and decides when one has to rest."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from context.chat.turns import TurnKind
from context.clock import is_recent
from context.errors import Refusal
from context.people import owners
from context.people.owners import Owner
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import conversations, messages, turns, watches
from context.storage.scope import Scope

MAX_PER_ROOM = 10
MAX_CHARS = 2_000
MAX_UNATTENDED_REPLIES = 20
"""How often a watch may reply while no person writes in its room. It ends even a slow loop."""
_SHORTEST_COOLDOWN, _LONGEST_COOLDOWN = timedelta(minutes=1), timedelta(days=7)
_APP_CHARS = 80
_RECENT_POSTS = 1_000


@dataclass(frozen=True)
class Watch:
    """A room's standing request about the posts of the app with this name.

    `replies` counts its replies since a person last wrote in the room, as of `replied_at`.
    """

    id: int
    agent_id: int
    owner_id: int
    author_id: int
    app: str
    text: str
    cooldown_seconds: int
    replies: int
    replied_at: datetime | None

    @property
    def cooldown(self) -> timedelta:
        return timedelta(seconds=self.cooldown_seconds)

    def is_for(self, app: Owner) -> bool:
        return plain_name(app.speaker_name).casefold() == self.app.casefold()

    def unattended_replies(self, room: Owner) -> int:
        has_spoken = room.seen_at and self.replied_at and room.seen_at > self.replied_at
        return 0 if has_spoken else self.replies

    def is_resting(self, room: Owner, now: datetime) -> bool:
        """Whether it is in its cooldown, or waits for a person to write in the room."""
        is_cooling = self.replied_at and is_recent(self.replied_at, now, self.cooldown)
        return bool(is_cooling) or self.unattended_replies(room) >= MAX_UNATTENDED_REPLIES


def plain_name(name: str) -> str:
    """Return an app's name without the label that transcripts give it."""
    return " ".join(name.replace(":", " ").split()).removesuffix(owners.APP_LABEL)


async def add(
    tx: Tx, scope: Scope, author_id: int, app: str, text: str, cooldown: timedelta | None
) -> Watch:
    """Validate and store a watch."""
    if not 0 < len(app) <= _APP_CHARS:
        raise Refusal(f"An app's name has 1 to {_APP_CHARS} characters.")
    if not 0 < len(text.strip()) <= MAX_CHARS:
        raise Refusal(f"A watch's text has 1 to {MAX_CHARS:,} characters.")
    if not cooldown or not _SHORTEST_COOLDOWN <= cooldown <= _LONGEST_COOLDOWN:
        raise Refusal("A cooldown is from 1m to 7d.")
    if len(await of_room(tx, scope)) >= MAX_PER_ROOM:
        raise Refusal(f"This room has {MAX_PER_ROOM} watches already. Remove one first.")
    values = {"app": app, "text": text.strip(), "cooldown_seconds": int(cooldown.total_seconds())}
    return Watch(*await tx.insert(watches, **vars(scope), author_id=author_id, **values))


_OF_ROOM = Prepared(
    sa.select(watches)
    .filter_by(owner_id=sa.bindparam("owner_id"), agent_id=sa.bindparam("agent_id"))
    .order_by(watches.c.id)
)


async def of_room(tx: Tx, scope: Scope) -> list[Watch]:
    return [Watch(*row) for row in await tx.all(_OF_ROOM, vars(scope))]


async def find(tx: Tx, scope: Scope, watch_id: int | None) -> Watch | None:
    return next((each for each in await of_room(tx, scope) if each.id == watch_id), None)


async def remove(tx: Tx, watch: Watch) -> None:
    await tx.change(watches.delete().where(watches.c.id == watch.id))


async def record_reply(tx: Tx, watch: Watch, room: Owner) -> int:
    """Start a watch's cooldown, and return its count of unattended replies."""
    replies = watch.unattended_replies(room) + 1
    await tx.update(watches, watch.id, replies=replies, replied_at=tx.now)
    return replies


async def apps_in(tx: Tx, scope: Scope) -> list[str]:
    """List the names of the apps that have lately posted in a room."""
    posts = sa.select(messages.c.author_id).select_from(messages.join(turns).join(conversations))
    posts = posts.where(conversations.c.owner_id == scope.owner_id, turns.c.kind == TurnKind.APP)
    rows = await tx.all(posts.order_by(turns.c.id.desc()).limit(_RECENT_POSTS))
    apps = await owners.by_id(tx, {row.author_id for row in rows if row.author_id})
    return sorted({plain_name(app.speaker_name) for app in apps.values()})
