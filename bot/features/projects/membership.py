"""Asks the platform which shared projects a person may use from their direct chat."""

from dataclasses import replace

from adapters.protocol import platform_of
from bot.turns.directory import ROOMS_ASKED_SINGLY, directory_of
from bot.turns.run import Run
from context.chat import turns
from context.people import owners
from context.people.owners import Access
from context.projects import projects


async def with_joined_projects(run: Run, text: str) -> Run:
    """Add to a direct chat's workspace the projects of the rooms that the speaker is in.

    Where not all rooms can be checked, those whose project `text` names come first, then those in
    which the speaker has spoken.
    """
    services, workspace = run.services, run.workspace
    account = run.conversation.account
    if not workspace.is_private:
        return run
    async with services.db.read() as tx:
        if not (bound := await projects.bound_rooms(tx, workspace.agent, platform_of(account))):
            return run
        shared = await projects.by_id(tx, set(bound.values()))
        rooms = [
            room
            for room in (await owners.by_id(tx, bound)).values()
            if room.access is not Access.BLOCKED
        ]
        if len(rooms) > ROOMS_ASKED_SINGLY:
            seen = await turns.audiences_of(tx, run.speaker.id)
            rooms.sort(
                key=lambda room: (
                    shared[bound[room.id]].name not in text.lower(),
                    room.id not in seen,
                )
            )
    handles = [room.handle for room in rooms]
    theirs = await directory_of(services).rooms_of(account, run.speaker.handle, handles)
    inside = [room for room in rooms if room.handle in theirs]
    # A path names a project by its name alone, so of two with one name the first wins.
    named = {project.name: project for project in workspace.projects}
    for room in sorted(inside, key=lambda room: room.id):
        named.setdefault(shared[bound[room.id]].name, shared[bound[room.id]])
    joined = tuple(project for project in named.values() if project not in workspace.projects)
    return replace(run, workspace=replace(workspace, joined=joined))
