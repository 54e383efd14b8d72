"""Which shared projects a person may reach from their direct chat. The platform is asked."""

import asyncio
import logging
from dataclasses import replace
from datetime import datetime, timedelta

from adapters.errors import PlatformError
from adapters.protocol import Platform
from bot.turns.run import Run
from bot.turns.services import Services
from context.chat import turns
from context.people import owners
from context.people.owners import Access
from context.projects import projects

log = logging.getLogger(__name__)

_TRUSTED_FOR = timedelta(minutes=2)
_LOOKUP_SECONDS = 3
_ROOMS_A_TURN = 20


class Memberships:
    """The platforms' recent answers on who is in which room."""

    def __init__(self, _: Services) -> None:
        self._answers: dict[tuple[str, str], tuple[datetime, bool]] = {}

    async def holds(self, adapter: Platform, room: str, person: str, now: datetime) -> bool:
        """No, if the platform cannot say."""
        asked_at, answer = self._answers.get((room, person), (None, False))
        if asked_at and now - asked_at < _TRUSTED_FOR:
            return answer
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                answer = await adapter.is_member(room, person)
        except (PlatformError, TimeoutError) as error:
            log.warning("Cannot tell whether %s is in %s: %r", person, room, error)
            answer = False
        self._answers.pop((room, person), None)
        self._answers[room, person] = (now, answer)
        while now - self._answers[oldest := next(iter(self._answers))][0] > _TRUSTED_FOR:
            del self._answers[oldest]
        return answer


async def with_joined_projects(run: Run, text: str) -> Run:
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
        services.state(Memberships).holds(adapter, room.handle, run.speaker.handle, tx.now)
        for room in rooms
    )
    inside = [
        room for room, member in zip(rooms, await asyncio.gather(*asked), strict=True) if member
    ]
    # A path names a project by its name alone, so the first of a name hides the rest.
    named = {project.name: project for project in workspace.projects}
    for room in sorted(inside, key=lambda room: room.id):
        named.setdefault(shared[bound[room.id]].name, shared[bound[room.id]])
    joined = tuple(project for project in named.values() if project not in workspace.projects)
    return replace(run, workspace=replace(workspace, joined=joined))
