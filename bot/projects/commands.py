"""`project`."""

from adapters.markdown.styled import literal
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from context import owners, projects, tasks
from context.errors import Refusal
from context.storage.database import Tx
from context.text import excerpt


@command("[create NAME | bind NAME]")
async def project_command(tx: Tx, run: Run, argument: str) -> str:
    """Show this room's project, create one, or (admins) bind an existing one"""
    verb, _, rest = argument.partition(" ")
    match verb.lower():
        case "" | "list" | "show" | "status" | "help":
            return await _describe(tx, run)
        case "bind":
            return await _bind(tx, run, rest.strip())
        case "create" | "new":
            return await _create(tx, run, rest)
        case _ if not rest:
            return await _create(tx, run, verb)
    raise Refusal(f"Write it as `{prefix(run)}project create NAME`.")


async def _describe(tx: Tx, run: Run) -> str:
    lines = []
    for project in run.workspace.projects:
        lines.append(f"**{literal(project.name)}**, remembered in `{project.memory_path}`")
        under_way = await tasks.open_in(tx, project)
        lines += [f"- Under way: {literal(excerpt(task.text))}" for task in under_way]
    return "\n".join(lines) or f"No project here. `{prefix(run)}project create NAME` makes one."


async def _create(tx: Tx, run: Run, name: str) -> str:
    workspace = run.workspace
    project = await projects.create(
        tx, workspace.agent, workspace.owner, name, run.origin("command")
    )
    made = f"Created **{literal(project.name)}**, remembered in `{project.memory_path}`."
    if workspace.is_private:
        return f"{made} Only you can see it."
    return f"{made} Give it work by asking me, or with `{prefix(run)}task TEXT`."


async def _bind(tx: Tx, run: Run, argument: str) -> str:
    """`NAME`, or `NAME OWNER` where several owners use the name."""
    workspace = run.workspace
    if workspace.is_private:
        raise Refusal("Do that in the room that you want to bind.")
    if not workspace.admin_speaking:
        raise Refusal("Binding shares a project's memory with this room, so it takes an admin.")
    name, _, last = argument.rpartition(" ")
    name, handle = (name, last) if owners.kind_of(last) else (argument, None)
    project = await projects.find_of(tx, workspace.agent, name, handle)
    home = (await owners.by_id(tx, [project.home_id])).get(project.home_id)
    if home and home.kind is owners.Kind.PERSON and home.id != run.speaker.id:
        raise Refusal("That project is someone's own, so it is not yours to share.")
    await projects.bind(tx, project, workspace.owner)
    return f"This room now works on **{literal(project.name)}**, and can read its memory."
