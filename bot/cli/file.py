"""`kithbot file`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import click

from bot.cli.common import Target, json_option, print_listing, remark, transact, with_target
from bot.turns.budgets import prompt_limit
from context import projects, rituals
from context.errors import Refusal
from context.files import paths, store
from context.files.seeding import shipped_templates
from context.files.store import MAX_FILE_CHARS, OPERATOR, File, Shelf
from context.files.workspace import Workspace
from context.projects import Project
from context.storage.database import Tx


@dataclass(frozen=True)
class Folder:
    """The files that a command names: a person's or room's, a project's, or an agent's own."""

    shelf: Shelf
    workspace: Workspace | None = None
    project: Project | None = None

    @classmethod
    async def open(cls, tx: Tx, target: Target, project_name: str | None) -> "Folder":
        agent, owner = await target.agent(tx), await target.owner(tx)
        if project_name:
            project = await projects.find(tx, agent, project_name, owner)
            return cls(project.shelf, project=project)
        if owner:
            workspace = await Workspace.open(tx, agent, owner)
            return cls(workspace.shelf, workspace)
        return cls(Shelf(agent.id, agent.id))

    def full(self, path: str) -> str:
        """A project's files may be named without their folder."""
        if self.project and not paths.project_name(path):
            return f"projects/{self.project.name}/{path}"
        return path

    async def files(self, tx: Tx) -> list[File]:
        projects_here = self.workspace.projects if self.workspace else ()
        return await store.load(tx, self.shelf, *(project.shelf for project in projects_here))

    async def read(self, tx: Tx, path: str) -> File | None:
        if self.workspace:
            return await self.workspace.read(tx, path)
        return await store.read(tx, self.shelf, self.full(path))

    async def write(self, tx: Tx, path: str, content: str) -> None:
        workspace = self.workspace
        if workspace and not workspace.agent.is_open and path in paths.SHARED_PERSONA:
            raise Refusal(
                f"{path} is shared by everyone who talks to {workspace.agent.key}. "
                "Leave out --user and --room to change it for all."
            )
        if not workspace and not self.project and paths.is_memory(path):
            raise Refusal("Memory is never shared. Say whose it is with --user or --room.")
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

    async def text(self, tx: Tx) -> str | None:
        found = await (await self.folder(tx)).read(tx, self.path)
        return found.content if found else None


def _chosen(command: Callable[..., None]) -> Callable[..., None]:
    @with_target
    @click.option("--project", metavar="NAME", help="A project.")
    @wraps(command)
    def chosen(
        target: Target, project: str | None, path: str | None = None, **rest: object
    ) -> None:
        command(Choice(target, project, "" if path is None else paths.clean(path)), **rest)

    return chosen


@click.group()
def file() -> None:
    """Read and change context files. With no --user, --room or --project: the agent's own."""


@file.command()
@_chosen
@json_option
def ls(choice: Choice, as_json: bool) -> None:
    """List files."""

    async def work(tx: Tx) -> list[File]:
        return await (await choice.folder(tx)).files(tx)

    rows = [
        {
            "path": each.path,
            "characters": len(each.content),
            "revisions": each.version,
            "edited": not each.follows_template,
            "updated": each.updated_at.isoformat(timespec="seconds"),
        }
        for each in transact(work, keep=False)
    ]
    print_listing(rows, as_json, "No files. For a person's, add --user ID.")


@file.command()
@click.argument("path")
@_chosen
def cat(choice: Choice) -> None:
    """Print a file."""
    text = transact(choice.text, keep=False)
    if text is None:
        raise Refusal(f"There is no {choice.path} there. See `kithbot file ls`.")
    click.echo(text.encode(), nl=False)


@file.command()
@click.argument("path")
@_chosen
def put(choice: Choice) -> None:
    """Replace a file with standard input."""
    most_bytes = 4 * MAX_FILE_CHARS + 3
    data = sys.stdin.buffer.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise Refusal(f"The input is over the limit of {MAX_FILE_CHARS:,} characters.")
    content = store.decode(data, "The input")

    async def work(tx: Tx) -> None:
        await (await choice.folder(tx)).write(tx, choice.path, content)

    transact(work)
    _confirm(choice.path, content)


@file.command()
@click.argument("path")
@_chosen
def edit(choice: Choice) -> None:
    """Open a file in $EDITOR. A new one starts from its template."""
    before = transact(choice.text, keep=False)
    start = shipped_templates().get(choice.path, "") if before is None else before
    edited = click.edit(start.encode(), extension=".md", require_save=False)
    content = store.decode(edited or b"", "The edited file")
    if content == start:
        remark("No change.")
        return

    async def work(tx: Tx) -> None:
        if await choice.text(tx) != before:
            raise Refusal(f"{choice.path} changed while you were editing, so it was not saved.")
        await (await choice.folder(tx)).write(tx, choice.path, content)

    try:
        transact(work)
    except Refusal as refusal:
        click.echo(content, nl=False)
        raise Refusal(f"{refusal} Your text is printed above.") from None
    _confirm(choice.path, content)


def _confirm(path: str, content: str) -> None:
    remark(f"Saved {path}.")
    if (limit := prompt_limit(path)) and len(content) > limit:
        remark(f"It has {len(content):,} characters, and a prompt shows {limit:,} of them.")
