"""Looks up the person, room, project or agent that a console address names."""

from dataclasses import dataclass

from bot.operator.console.privacy import memory_of
from bot.operator.console.rendering import address_of
from bot.operator.console.visit import NotFound, Visit, found
from context.operator import people, work
from context.operator.people import Name
from context.people import agents, owners
from context.people.agents import Agent
from context.people.owners import Kind, Owner
from context.projects import projects
from context.projects.projects import Project
from context.storage.database import Tx


@dataclass(frozen=True)
class Entity(Name):
    """A person, room, project or agent that has a page.

    `owner` is set for a person or room, and `project` for a project. `private_to` is the person
    whose private memory its files are.
    """

    owner: Owner | None = None
    project: Project | None = None
    private_to: Owner | None = None

    @classmethod
    async def find(cls, tx: Tx, owner_id: int, *kinds: Kind) -> "Entity":
        """Look one up by id. Raises NotFound if there is none, or if it is not one of `kinds`."""
        name = found((await people.names(tx, [owner_id])).get(owner_id))
        if kinds and name.kind not in kinds:
            raise NotFound
        if name.kind is Kind.AGENT:
            return cls(**vars(name))
        if name.kind is Kind.PROJECT:
            homes = await work.private_homes(tx, [owner_id])
            person = (await owners.by_id(tx, homes.values()))[homes[owner_id]] if homes else None
            project = (await projects.by_id(tx, [owner_id]))[owner_id]
            return cls(**vars(name), project=project, private_to=person)
        owner = found((await owners.by_id(tx, [owner_id])).get(owner_id))
        return cls(
            **vars(name), owner=owner, private_to=owner if name.kind is Kind.PERSON else None
        )

    @property
    def address(self) -> str:
        return address_of(self)

    async def require_open(self, tx: Tx, visit: Visit) -> None:
        """Raise Locked if its files are private and this login has not opened them."""
        if self.private_to:
            await memory_of(self.private_to).require_open(tx, visit)


async def agent_with(tx: Tx, agent_id: int) -> Agent:
    """The agent with this id. Raises NotFound if there is none."""
    return found(next((each for each in await agents.everyone(tx) if each.id == agent_id), None))
