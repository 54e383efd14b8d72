"""Tells the model about the workspace's projects and their tasks."""

from dataclasses import replace

from bot.prompts import instructions
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from context.files.project_memory import without_old_log
from context.projects import tasks
from context.storage import paths
from context.storage.database import Tx
from context.text import excerpt


async def projects(tx: Tx, run: Run) -> list[Section]:
    """Build the prompt sections on projects: a room project's files, or else a list of paths."""
    workspace = run.workspace
    if not workspace.visible_projects:
        return []
    if not (project := workspace.room_project):
        own = "\n".join(project.memory_path for project in workspace.visible_projects)
        return [Section("their projects", own, 1_500, is_data=True), await _under_way(tx, run)]
    files = await workspace.load(
        tx, [paths.project_instructions(project.name), project.memory_path]
    )
    sections = [
        Section.of(replace(f, content=without_old_log(f.content)) if paths.is_memory(f.path) else f)
        for f in files
    ]
    if workspace.subagent:
        return [*sections, Section("", instructions("subagent").format(project=project.name))]
    role = f'This is the room of the project "{project.name}".'
    return [Section("", role), *sections, await _under_way(tx, run)]


async def _under_way(tx: Tx, run: Run) -> Section:
    found = await tasks.unfinished(tx, [project.id for project in run.workspace.visible_projects])
    lines = (
        f"- {excerpt(task.text)} (task {task.id} of {task.project.name}, {task.state})"
        for task in found
    )
    return Section("tasks already under way", "\n".join(lines), 4_000, is_data=True, may_lapse=True)
