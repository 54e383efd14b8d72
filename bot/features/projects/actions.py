"""Operator actions on projects. In chat, a project's members may take some of them too."""

from collections.abc import Mapping

from bot.features.projects import lifecycle
from bot.turns.services import Services
from context.files.revisions import OPERATOR, Origin
from context.operator import audit
from context.people import options
from context.people.agents import Agent
from context.people.options import Options
from context.people.owners import Owner
from context.projects import projects, status
from context.projects.projects import Project
from context.storage.database import Tx


async def create(
    tx: Tx, agent: Agent, home: Owner | None, name: str, actor: str, origin: Origin = OPERATOR
) -> Project:
    """Create a project for a room or a person or, with no `home`, one to bind later."""
    project = await projects.create(tx, agent, home, name, origin)
    await audit.record_for(tx, actor, "created a project", project.id)
    return project


async def bind(tx: Tx, project: Project, room: Owner, actor: str) -> str:
    """Share a project with a room's members, in place of any that the room had."""
    await projects.bind(tx, project, room)
    await audit.record(tx, actor, f"bound the project {project.name}", room.handle)
    return (
        f"Bound {room.handle} to {project.name}. The room now works on it, and can read its memory."
    )


async def set_options(
    tx: Tx, project: Project, values: Mapping[str, object], actor: str
) -> Options:
    """Change a project's options, and return all of them."""
    changed = await options.change(tx, project.id, **values)
    await audit.record_options(tx, actor, project.id, project.options, changed)
    if values:
        await status.plan_sync(tx)
    return changed


async def set_paused(
    tx: Tx, project: Project, actor: str, services: Services | None, *, paused: bool
) -> str:
    """Pause or resume a project.

    Resumed tasks start at once if `services` is given, and otherwise at the bot's next sweep.
    """
    await options.change(tx, project.id, paused=paused)
    await audit.record_for(tx, actor, "paused" if paused else "resumed", project.id)
    await status.plan_sync(tx)
    if paused:
        return (
            f"Paused {project.name}. While it is paused, its tasks wait after their current step."
        )
    if services:
        await lifecycle.start_next(services, tx, project.id)
    return f"Resumed {project.name}. It is at work again."
