"""Operator actions on files: write, undo and export.

In chat, people do these to their own files, under narrower rules and with no audit entry.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from context.errors import Refusal
from context.features.removal import personal_data
from context.files import onboarding, store, undo
from context.files.revisions import OPERATOR, Revision
from context.files.store import File
from context.operator import audit
from context.people import agents
from context.people.owners import Kind, Owner
from context.projects import projects
from context.projects.projects import Project
from context.secrets.credentials import Screened
from context.storage import paths
from context.storage.aside import read_aside
from context.storage.database import Database, Tx
from context.storage.scope import Scope
from context.workspace.workspace import Workspace


@dataclass(frozen=True)
class Folder:
    """The files of one person, room, project or agent, as an operator sees them."""

    scope: Scope
    workspace: Workspace | None = None
    project: Project | None = None

    def full(self, path: str) -> str:
        """The stored path for a typed one, which may leave out a project's folder."""
        if self.project and not paths.project_name(path):
            return f"projects/{self.project.name}/{path}"
        return path

    @property
    def scopes(self) -> list[Scope]:
        return self.workspace.scopes if self.workspace else [self.scope]

    async def files(self, tx: Tx) -> list[File]:
        return await store.load(tx, *self.scopes)

    async def read(self, tx: Tx, path: str) -> File | None:
        """Read a file, stored or computed, or return None if there is none."""
        if self.workspace:
            return await self.workspace.read(tx, path)
        if path == paths.STATUS:
            agent = await agents.by_id(tx, self.scope.agent_id)
            chosen = (self.project,) if self.project else tuple(await projects.of_agent(tx, agent))
            return await Workspace(agent, Owner(agent.id, Kind.AGENT, ""), chosen).read(tx, path)
        return await store.read(tx, self.scope, self.full(path))


async def write_file(tx: Tx, folder: Folder, path: str, content: Screened, actor: str) -> str:
    """Replace a file. Screening is slow, so the caller does it before the transaction."""
    workspace = folder.workspace
    if workspace and path in paths.SHARED_PERSONA and not workspace.agent.lets_people_shape(path):
        raise Refusal(
            f"{path} is shared by everyone who talks to {workspace.agent.key}. "
            "Leave out --user and --room to change it for all."
        )
    if not workspace and not folder.project and paths.is_memory(path):
        raise Refusal("Memory is never shared. Say whose it is with --user or --room.")
    await audit.record_for(tx, actor, "wrote a file", folder.scope.owner_id)
    is_onboarding = bool(workspace and workspace.is_private and path == paths.BOOTSTRAP)
    if is_onboarding and not content.text.strip():
        await onboarding.finish(tx, folder.scope, OPERATOR)
    else:
        if is_onboarding:
            await onboarding.restart(tx, folder.scope)
        await store.write(tx, folder.scope, folder.full(path), content.text, OPERATOR)
    return f"Saved {path}. {content.notice}".strip()


async def undo_change(tx: Tx, folder: Folder, path: str, actor: str) -> list[Revision]:
    """Take back the last change to a file or, with no path, to any. Returns what was undone."""
    change = await undo.last_change(tx, folder.scopes, path and folder.full(path))
    await undo.take_back(tx, change, None)
    await audit.record_for(tx, actor, "undid a change", folder.scope.owner_id)
    return change


async def export(
    db: Database, open_workspace: Callable[[Tx], Awaitable[Workspace]], actor: str
) -> tuple[Workspace, dict[str, bytes]]:
    """Return a person's or room's workspace, and their export by path, with operators' notes."""
    async with db.dry_run() as tx:
        workspace = await open_workspace(tx)
        async with db.read() as committed:
            is_new = not await store.paths_on(committed, workspace.scope)
        # They have not met this agent, so their first files exist only in this dry run.
        first = await store.load(tx, workspace.scope) if is_new else []
    build = partial(personal_data.files_of, workspace=workspace, for_operator=True)
    files = {file.path: file.content.encode() for file in first} | await read_aside(db, build)
    async with db.write() as tx:
        await audit.record(tx, actor, "exported", workspace.owner.handle)
    return workspace, files
