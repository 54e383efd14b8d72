"""The files that an operator works on, from the command line or the console."""

from dataclasses import dataclass

from context.errors import Refusal
from context.files import onboarding, store
from context.files.revisions import OPERATOR
from context.files.store import File
from context.operator import audit
from context.people import agents
from context.people.owners import Kind, Owner
from context.projects import projects
from context.projects.projects import Project
from context.storage import paths
from context.storage.database import Tx
from context.storage.scope import Scope
from context.workspace.workspace import Workspace


@dataclass(frozen=True)
class Folder:
    """A person's or room's, a project's, or an agent's own."""

    scope: Scope
    workspace: Workspace | None = None
    project: Project | None = None
    actor: str = audit.COMMAND_LINE

    def full(self, path: str) -> str:
        """A project's files may be named without their folder."""
        if self.project and not paths.project_name(path):
            return f"projects/{self.project.name}/{path}"
        return path

    @property
    def scopes(self) -> list[Scope]:
        return self.workspace.scopes if self.workspace else [self.scope]

    async def files(self, tx: Tx) -> list[File]:
        return await store.load(tx, *self.scopes)

    async def read(self, tx: Tx, path: str) -> File | None:
        if self.workspace:
            return await self.workspace.read(tx, path)
        if path == paths.STATUS:
            agent = await agents.by_id(tx, self.scope.agent_id)
            chosen = (self.project,) if self.project else tuple(await projects.of_agent(tx, agent))
            return await Workspace(agent, Owner(agent.id, Kind.AGENT, ""), chosen).read(tx, path)
        return await store.read(tx, self.scope, self.full(path))

    async def record(self, tx: Tx, action: str) -> None:
        """For the audit log."""
        await audit.record_for(tx, self.actor, action, self.scope.owner_id)

    async def write(self, tx: Tx, path: str, content: str) -> None:
        workspace = self.workspace
        if (
            workspace
            and path in paths.SHARED_PERSONA
            and not workspace.agent.lets_people_shape(path)
        ):
            raise Refusal(
                f"{path} is shared by everyone who talks to {workspace.agent.key}. "
                "Leave out --user and --room to change it for all."
            )
        if not workspace and not self.project and paths.is_memory(path):
            raise Refusal("Memory is never shared. Say whose it is with --user or --room.")
        await self.record(tx, "wrote a file")
        if workspace and workspace.is_private and path == paths.BOOTSTRAP:
            if not content.strip():
                await onboarding.finish(tx, self.scope, OPERATOR)
                return
            await onboarding.restart(tx, self.scope)
        await store.write(tx, self.scope, self.full(path), content, OPERATOR)
