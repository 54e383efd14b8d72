"""A record of what operators did and opened. It holds nobody's words."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from context.operator.paging import Page, mentions, page_of
from context.people import agents, owners
from context.projects import projects
from context.storage.database import Row, Tx
from context.storage.schema import audit

COMMAND_LINE = "command line"


async def record(tx: Tx, actor: str, action: str, subject: str) -> None:
    await tx.insert(audit, actor=actor, action=action, subject=subject, created_at=tx.now)


def _newest_first(text: str) -> sa.Select[*tuple[Any, ...]]:
    found = [mentions(text, *audit.c["actor", "action", "subject"])] if text else []
    return sa.select(audit).where(*found).order_by(audit.c.id.desc())


async def listed(tx: Tx, number: int, text: str) -> Page[Row]:
    return await page_of(tx, _newest_first(text), number)


async def all_matching(tx: Tx, text: str = "") -> Sequence[Row]:
    return await tx.all(_newest_first(text))


async def record_for(tx: Tx, actor: str, action: str, owner_id: int) -> None:
    await record(tx, actor, action, await subject_of(tx, owner_id))


async def subject_of(tx: Tx, owner_id: int) -> str:
    """The log outlasts erasure, so it names no person and no personal project."""
    if owner := (await owners.by_id(tx, [owner_id])).get(owner_id):
        return owner.handle
    if not (project := (await projects.by_id(tx, [owner_id])).get(owner_id)):
        return (await agents.by_id(tx, owner_id)).key
    home = (await owners.by_id(tx, [project.home_id])).get(project.home_id)
    if home and home.kind is owners.Kind.PERSON and not await projects.rooms_of(tx, project):
        return f"project {project.id} of {home.handle}"
    return project.name
