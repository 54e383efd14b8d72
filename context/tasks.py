"""Tasks handed to projects' sub-agents."""

from dataclasses import dataclass

import sqlalchemy as sa

from context.projects import Project
from context.storage.database import Tx
from context.storage.schema import messages, projects, tasks, turns
from context.turns import State, Turn


@dataclass(frozen=True)
class Task:
    turn_id: int
    text: str
    confirmation_id: int | None
    project: Project


async def create(tx: Tx, turn: Turn, project: Project, confirmation_id: int) -> None:
    await tx.insert(tasks, turn_id=turn.id, project_id=project.id, confirmation_id=confirmation_id)


async def _select(tx: Tx, *where: sa.ColumnElement[bool]) -> list[Task]:
    query = (
        sa.select(tasks.c.turn_id, messages.c.text, tasks.c.confirmation_id, projects)
        .join_from(tasks, projects)
        .join(turns, turns.c.id == tasks.c.turn_id)
        .join(messages, messages.c.turn_id == turns.c.id)
        .where(messages.c.step == 0, *where)
    )
    rows = await tx.all(query.order_by(tasks.c.id))
    return [Task(row.turn_id, row.text, row.confirmation_id, Project(*row[3:])) for row in rows]


async def of_turn(tx: Tx, turn: Turn) -> Task:
    return (await _select(tx, tasks.c.turn_id == turn.id))[0]


async def open_in(tx: Tx, project: Project) -> list[Task]:
    return await _select(tx, tasks.c.project_id == project.id, turns.c.state == State.OPEN)
