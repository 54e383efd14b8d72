"""The `delegate` tool and the `task` command, which give work to a project."""

import re
from dataclasses import replace
from typing import Any

from bot.features.projects import lifecycle, steering
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.chat import conversations
from context.chat.turns import State, TurnKind
from context.errors import Refusal
from context.projects import status, tasks
from context.projects.projects import Project
from context.storage.database import Tx
from context.workspace.workspace import Workspace

MAX_OPEN_TASKS = 100
_NUMBERED = re.compile(r"#(\d{1,18})\s+(.*)", re.DOTALL)


def project_named(workspace: Workspace, name: str) -> Project:
    """Find a project that the workspace can see. The name may be omitted if there is only one."""
    visible = workspace.visible_projects
    found = [project for project in visible if project.name == name.strip().lower()]
    if found or (len(visible) == 1 and (not name or not workspace.is_private)):
        return (found or visible)[0]
    raise Refusal(f"Say which project: {', '.join(project.name for project in visible)}.")


def projects_memory(workspace: Workspace, arguments: dict[str, Any]) -> str:
    """Return the path of the project memory that a tool call would change."""
    return project_named(workspace, arguments["project"]).memory_path


@tool(
    lambda workspace: bool(workspace.visible_projects) and not workspace.subagent,
    writes=projects_memory,
    ends_turn=True,
)
async def delegate(tx: Tx, run: Run, task: str, project: str = "", task_id: int = 0) -> Result:
    """Hand a piece of work to a project's sub-agent, which reports in the thread. With task_id,
    pass words on to that task."""
    chosen = project_named(run.workspace, project)
    if task_id:
        return Result("Passed on.", await _steer(tx, run, [chosen], task_id, task))
    await _create_task(tx, run, chosen, task)
    return Result("Handed over, and they have been told.")


@command("TEXT")
async def task_command(tx: Tx, run: Run, argument: str) -> str:
    """Hand a task to a project. Start with its name in a direct chat, or #N to add to a task"""
    visible = run.workspace.visible_projects
    if not visible:
        raise Refusal(f"There is no project here. `{prefix(run)}project create NAME` makes one.")
    if numbered := _NUMBERED.fullmatch(argument):
        return await _steer(tx, run, list(visible), int(numbered[1]), numbered[2])
    first, *rest = argument.split(maxsplit=1)
    name = first.rstrip(":,").lower()
    if run.workspace.is_private and any(project.name == name for project in visible):
        await _create_task(tx, run, project_named(run.workspace, name), "".join(rest))
    else:
        await _create_task(tx, run, project_named(run.workspace, ""), argument)
    return ""


async def _steer(tx: Tx, run: Run, projects: list[Project], number: int, text: str) -> str:
    """Pass a message to an existing task, and return what to tell the speaker."""
    task = await tasks.numbered(tx, number)
    thread = task and await conversations.find(tx, task.turn.conversation_id)
    # Refuse another audience's task: it holds that audience's words, and reports to them.
    if not (
        task
        and thread
        and thread.owner_id == run.conversation.owner_id
        and task.project in projects
    ):
        raise Refusal(
            f"Task {number} was not given here, or its project is out of your reach. Write to it "
            "where it was given, or start a new task."
        )
    steer = await run.record(tx, TurnKind.STEER, State.DONE, text, task.turn.id)
    return await steering.wake(run.services, tx, task, steer)


async def _create_task(tx: Tx, run: Run, project: Project, text: str) -> None:
    """Create a task and post its confirmation. They commit together, so neither exists alone."""
    if not (text := text.strip()):
        raise Refusal("Say what the task is.")
    under_way = await tasks.unfinished(tx, [project.id])
    for other in under_way:
        if other.text.casefold() == text.casefold():
            raise Refusal(
                f"That is already under way, as task {other.id}. "
                f"`{prefix(run)}task #{other.id} TEXT` adds to it."
            )
    if len(under_way) >= MAX_OPEN_TASKS:
        raise Refusal(
            f"The project has {MAX_OPEN_TASKS} tasks under way. Wait for some to end, or end one "
            f"with `{prefix(run)}stop N`."
        )
    task = await tasks.create(tx, await run.record(tx, TurnKind.TASK, State.OPEN, text), project)
    starts = task in tasks.startable([*under_way, task])
    confirmation = run.message(lifecycle.progress_text(task, state="running" if starts else ""))
    outbox_id = await run.services.delivery.post(tx, replace(confirmation, turn_id=task.turn.id))
    await tasks.update(tx, task, confirmation_id=outbox_id)
    await conversations.update(tx, run.conversation, joined=True)
    if project.options.published:
        await status.plan_sync(tx)
    if starts:
        run.services.resume(tx, task.turn)
