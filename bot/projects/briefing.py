"""What a run is told about its projects."""

from bot.prompts import instructions
from bot.turns.run import Run
from bot.turns.sections import Section
from context import tasks
from context.storage.database import Tx
from context.text import excerpt


async def projects(tx: Tx, run: Run) -> list[Section]:
    workspace = run.workspace
    project = workspace.room_project
    if project is None:
        own = "\n".join(project.memory_path for project in workspace.projects)
        return [Section("their projects", own, 1_000, is_data=True)]
    sections = []
    if file := await workspace.read(tx, project.memory_path):
        sections.append(Section.of(file))
    if workspace.subagent:
        role = instructions("subagent").format(project=project.name)
        return [*sections, Section("", role)]
    under_way = "\n".join(f"- {excerpt(task.text)}" for task in await tasks.open_in(tx, project))
    role = f'This is the room of the project "{project.name}".'
    return [
        Section("", role),
        *sections,
        Section("tasks already under way", under_way, 3_000, is_data=True),
    ]
