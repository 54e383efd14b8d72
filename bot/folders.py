"""The files that an operator works on, from the command line or the console."""

from dataclasses import dataclass

from context import agents, audit, projects, rituals
from context.errors import Refusal
from context.files import paths, store
from context.files.revisions import OPERATOR
from context.files.store import File
from context.files.workspace import Workspace
from context.owners import Kind, Owner
from context.projects import Project
from context.shelf import Shelf
from context.storage.database import Tx


@dataclass(frozen=True)
class Folder:
    """A person's or room's, a project's, or an agent's own."""

    shelf: Shelf
    workspace: Workspace | None = None
    project: Project | None = None
    actor: str = audit.COMMAND_LINE

    def full(self, path: str) -> str:
        """A project's files may be named without their folder."""
        if self.project and not paths.project_name(path):
            return f"projects/{self.project.name}/{path}"
        return path

    @property
    def shelves(self) -> list[Shelf]:
        return self.workspace.shelves if self.workspace else [self.shelf]

    async def files(self, tx: Tx) -> list[File]:
        return await store.load(tx, *self.shelves)

    async def read(self, tx: Tx, path: str) -> File | None:
        if self.workspace:
            return await self.workspace.read(tx, path)
        if path == paths.STATUS:
            agent = await agents.by_id(tx, self.shelf.agent_id)
            chosen = (self.project,) if self.project else tuple(await projects.of_agent(tx, agent))
            return await Workspace(agent, Owner(agent.id, Kind.AGENT, ""), chosen).read(tx, path)
        return await store.read(tx, self.shelf, self.full(path))

    async def record(self, tx: Tx, action: str) -> None:
        """For the audit log."""
        await audit.record_for(tx, self.actor, action, self.shelf.owner_id)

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
                await rituals.finish(tx, self.shelf, OPERATOR)
                return
            await rituals.restart(tx, self.shelf)
        await store.write(tx, self.shelf, self.full(path), content, OPERATOR)
