"""The `project` and `status` commands, which show, create, bind and pause projects."""

from adapters.markdown.styled import literal
from bot.features.projects import actions
from bot.features.projects.delegation import project_named
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from context.errors import Refusal
from context.people import owners
from context.projects import projects, status, tasks
from context.storage.database import Tx
from context.text import excerpt


@command("[create NAME | bind NAME | pause | resume]")
async def project_command(tx: Tx, run: Run, argument: str) -> str:
    """Show the project, create, pause or resume it, or (admins) bind an existing one"""
    verb, _, rest = argument.partition(" ")
    match verb.lower():
        case "" | "list" | "show" | "status" | "help":
            return await overview(tx, run)
        case "bind":
            return await _bind(tx, run, rest.strip())
        case "pause" | "resume":
            return await _pause(tx, run, rest, paused=verb.lower() == "pause")
        case "create" | "new":
            return await _create(tx, run, rest)
        case _ if not rest:
            return await _create(tx, run, verb)
    raise Refusal(f"Write it as `{prefix(run)}project create NAME`.")


@command()
async def status_command(tx: Tx, run: Run, argument: str) -> str:
    """Show the projects that you can see here, and their tasks"""
    return await overview(tx, run)


async def overview(tx: Tx, run: Run) -> str:
    """The projects that the audience can see, with their tasks, as Markdown."""
    visible = run.workspace.visible_projects
    if not visible:
        return f"No project here. `{prefix(run)}project create NAME` makes one."
    now = await status.of(tx, visible, run.workspace.owner.zone(tx.clock))
    under_way = await tasks.unfinished(tx, [project.id for project in visible])
    parts = []
    for project in visible:
        state = now["projects"][project.name]
        lines = [f"**{literal(project.name)}** is {state['status']} · `{project.memory_path}`"]
        lines += [
            f"- Task {task.id}, {task.state}: {literal(excerpt(task.text))}"
            for task in under_way
            if task.project.id == project.id
        ]
        parts.append("\n".join(lines + [f"- Last: {literal(state['last'])}"] * bool(state["last"])))
    if now["today"]:
        parts.append(
            "\n".join(["**Finished today**", *(f"- {literal(each)}" for each in now["today"])])
        )
    return "\n\n".join(parts)


async def _pause(tx: Tx, run: Run, name: str, *, paused: bool) -> str:
    if not run.workspace.visible_projects:
        raise Refusal(await overview(tx, run))
    project = project_named(run.workspace, name)
    said = await actions.set_paused(tx, project, run.speaker.handle, run.services, paused=paused)
    return literal(said)


async def _create(tx: Tx, run: Run, name: str) -> str:
    workspace = run.workspace
    project = await actions.create(
        tx, workspace.agent, workspace.owner, name, run.speaker.handle, run.origin("command")
    )
    made = f"Created **{literal(project.name)}**, remembered in `{project.memory_path}`."
    if workspace.is_private:
        return f"{made} Only you can see it."
    return f"{made} Give it work by asking me, or with `{prefix(run)}task TEXT`."


async def _bind(tx: Tx, run: Run, argument: str) -> str:
    """Bind this room to a project.

    The argument is `NAME`, or `NAME OWNER` if several have the name.
    """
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
    return literal(await actions.bind(tx, project, workspace.owner, run.speaker.handle))
