"""Where the spending went, for the command line and the console."""

from datetime import datetime

from context.people import owners
from context.people.owners import Kind
from context.projects import projects
from context.spending import usage
from context.storage.database import Tx

GROUPINGS = ("purpose", "person", "project", "room", "model", "day")


async def rows_by(
    tx: Tx, by: str, since: datetime, owner_id: int | None = None, limit: int = 10_000
) -> list[dict[str, object]]:
    groups = await usage.grouped(
        tx, "owner_id" if by in ("project", "room") else by, since, owner_id
    )
    names: dict[object, str] = {key: str(key) for key, _, _ in groups}
    if by == "project":
        names = {project.id: project.name for project in await projects.everyones(tx)}
    elif by in ("person", "room"):
        found = await owners.by_id(tx, [key for key, _, _ in groups[: 3 * limit]])
        names = {key: owner.handle for key, owner in found.items() if owner.kind is Kind(by)}
    rows: list[dict[str, object]] = [
        {by: names[key], "calls": calls, "tokens": spent.tokens, "usd": round(spent.usd, 4)}
        for key, calls, spent in groups
        if key in names
    ]
    return sorted(rows, key=lambda row: str(row[by])) if by == "day" else rows[:limit]
