"""The person, room or project that a heartbeat belongs to, and the chat where it speaks."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from context.chat import conversations
from context.chat.conversations import Conversation
from context.files.store import File
from context.heartbeat.state import AWAY_AFTER
from context.people import agents, owners
from context.people.agents import Agent
from context.people.owners import Kind, Owner
from context.projects import projects
from context.projects.projects import Project
from context.storage.database import Tx
from context.storage.scope import Scope
from context.workspace import heartbeat_plan
from context.workspace.workspace import Workspace


@dataclass(frozen=True)
class Subject:
    """A heartbeat's owner. `audience` hears it: the person or room, or a project's first room."""

    agent: Agent
    audience: Owner
    project: Project | None = None

    @classmethod
    async def of(cls, tx: Tx, scope: Scope) -> "Subject | None":
        agent = await agents.by_id(tx, scope.agent_id)
        if owner := (await owners.by_id(tx, [scope.owner_id])).get(scope.owner_id):
            return cls(agent, owner)
        if not (project := (await projects.by_id(tx, [scope.owner_id])).get(scope.owner_id)):
            return None
        hearers = (
            await projects.rooms_of(tx, project)
            or (await owners.by_id(tx, [project.home_id])).values()
        )
        # Customers are not to hear of a project's business.
        hearers = [each for each in hearers if not each.policy.threads_are_private]
        return cls(agent, min(hearers, key=lambda each: each.id), project) if hearers else None

    @property
    def scope(self) -> Scope:
        return Scope(self.agent.id, (self.project or self.audience).id)

    @property
    def is_person(self) -> bool:
        return not self.project and self.audience.kind is Kind.PERSON

    def is_present(self, now: datetime) -> bool:
        """Whether the audience can be reached, and has spoken recently enough to be checked on."""
        seen_at = self.audience.seen_at
        return bool(seen_at and self.audience.is_reachable and now - seen_at < AWAY_AFTER)

    async def file(self, tx: Tx) -> File | None:
        """The HEARTBEAT.md that applies to it."""
        name = self.project.name if self.project else None
        return await heartbeat_plan.file_for(
            tx, self.agent, self.scope, is_person=self.is_person, project=name
        )

    async def conversation(self, tx: Tx) -> Conversation | None:
        scope = Scope(self.agent.id, self.audience.id)
        return await conversations.home(tx, scope, without=self.audience.state.unreachable_chats)

    async def workspace(self, tx: Tx) -> Workspace:
        if self.project:
            return Workspace.of_project(self.agent, self.project)
        return Workspace(
            self.agent, self.audience, tuple(await projects.of_owner(tx, self.agent, self.audience))
        )


def next_slot(moment: datetime, interval: timedelta, heartbeat_id: int) -> datetime:
    """The first beat after a moment. Each heartbeat has its own phase, so they are spread out."""
    seconds = interval.total_seconds()
    phase = heartbeat_id * 0.6180339887 % 1 * seconds
    return moment + timedelta(seconds=(phase - moment.timestamp()) % seconds or seconds)
