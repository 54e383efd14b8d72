"""Asks the platform which shared projects a person may use from their direct chat."""

import asyncio
import logging
from dataclasses import replace
from datetime import datetime, timedelta

from adapters.errors import PlatformError
from adapters.protocol import Platform
from bot.turns.run import Run
from bot.turns.services import Services
from context.chat import turns
from context.clock import is_recent
from context.people import owners
from context.people.owners import Access
from context.projects import projects

log = logging.getLogger(__name__)

_TRUSTED_FOR = timedelta(minutes=2)
_LOOKUP_SECONDS = 3
_ROOMS_A_TURN = 20


class Memberships:
    """A short-lived cache of the platforms' answers on who is in which room."""

    def __init__(self, _: Services) -> None:
        self._answers: dict[tuple[str, str], tuple[datetime, bool]] = {}

    async def is_member(self, adapter: Platform, room: str, person: str, now: datetime) -> bool:
        """Whether a person is in a room. If the platform cannot say, the answer is no."""
        asked_at, answer = self._answers.get((room, person), (None, False))
        if asked_at and is_recent(asked_at, now, _TRUSTED_FOR):
            return answer
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                answer = await adapter.is_member(room, person)
        except (PlatformError, TimeoutError) as error:
            log.warning("Cannot tell whether %s is in %s: %r", person, room, error)
            answer = False
        self._answers.pop((room, person), None)
        self._answers[room, person] = (now, answer)
        while abs(now - self._answers[oldest := next(iter(self._answers))][0]) > _TRUSTED_FOR:
            del self._answers[oldest]
        return answer


async def with_joined_projects(run: Run, text: str) -> Run:
    """Add to a direct chat's workspace the projects of the rooms that the speaker is in.

    If there are too many rooms to check, those whose project `text` names come first, then those in
    which the speaker has spoken.
    """
    services, workspace = run.services, run.workspace
    adapter = services.platform(run.conversation.account)
    if not adapter or not workspace.is_private:
        return run
    async with services.db.read() as tx:
        if not (bound := await projects.bound_rooms(tx, workspace.agent, adapter.platform)):
            return run
        shared = await projects.by_id(tx, set(bound.values()))
        rooms = [
            room
            for room in (await owners.by_id(tx, bound)).values()
            if room.access is not Access.BLOCKED
        ]
        if len(rooms) > _ROOMS_A_TURN:
            seen = await turns.audiences_of(tx, run.speaker.id)
            rooms.sort(
                key=lambda room: (
                    shared[bound[room.id]].name not in text.lower(),
                    room.id not in seen,
                )
            )
    rooms = rooms[:_ROOMS_A_TURN]
    asked = (
        services.state(Memberships).is_member(adapter, room.handle, run.speaker.handle, tx.now)
        for room in rooms
    )
    inside = [
        room for room, member in zip(rooms, await asyncio.gather(*asked), strict=True) if member
    ]
    # A path names a project by its name alone, so of two with one name the first wins.
    named = {project.name: project for project in workspace.projects}
    for room in sorted(inside, key=lambda room: room.id):
        named.setdefault(shared[bound[room.id]].name, shared[bound[room.id]])
    joined = tuple(project for project in named.values() if project not in workspace.projects)
    return replace(run, workspace=replace(workspace, joined=joined))
