"""Whose files a `kithbot file` command names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import click

from bot.cli.common import Target, with_target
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
    """The files that a command names: a person's or room's, a project's, or an agent's own."""

    shelf: Shelf
    workspace: Workspace | None = None
    project: Project | None = None
    actor: str = audit.COMMAND_LINE

    @classmethod
    async def open(cls, tx: Tx, target: Target, project_name: str | None) -> "Folder":
        agent, owner = await target.agent(tx), await target.owner(tx)
        if project_name:
            project = await projects.find(tx, agent, project_name, owner)
            return cls(project.shelf, project=project)
        if owner:
            workspace = await Workspace.open(tx, agent, owner)
            return cls(workspace.shelf, workspace)
        return cls(agent.shelf)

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
        whose = (
            self.workspace.owner.handle if self.workspace else self.project and self.project.name
        )
        key = (await agents.by_id(tx, self.shelf.agent_id)).key
        await audit.record(tx, self.actor, action, whose or key)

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


@dataclass(frozen=True)
class Choice:
    """What the options and the path say, before the database is asked."""

    target: Target
    project: str | None
    path: str

    async def folder(self, tx: Tx) -> Folder:
        named = paths.project_name(self.path)
        if named and self.project and projects.clean_name(self.project) != named:
            raise Refusal(f"{self.path} is not in the project {self.project}.")
        return await Folder.open(tx, self.target, self.project or named)

    async def owner_id(self, tx: Tx) -> int:
        return (await self.folder(tx)).shelf.owner_id

    async def text(self, tx: Tx) -> str | None:
        found = await (await self.folder(tx)).read(tx, self.path)
        return found.content if found else None


def with_choice(command: Callable[..., None]) -> Callable[..., None]:
    @with_target
    @click.option("--project", metavar="NAME", help="A project.")
    @wraps(command)
    def chosen(
        target: Target, project: str | None, path: str | None = None, **rest: object
    ) -> None:
        command(Choice(target, project, "" if path is None else paths.clean(path)), **rest)

    return chosen
