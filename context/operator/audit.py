"""The audit log, which records what operators did and opened. It holds nobody's words."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from context.operator import work
from context.operator.paging import Page, mentions, page_of
from context.people import agents, owners
from context.people.options import Options
from context.projects import projects
from context.storage.database import Row, Tx
from context.storage.schema import audit

COMMAND_LINE = "command line"


async def record(tx: Tx, actor: str, action: str, subject: str) -> None:
    """Add an entry. `subject` is a handle or an agent's key, and never a person's name."""
    await tx.insert(audit, actor=actor, action=action, subject=subject, created_at=tx.now)


def _newest_first(text: str) -> sa.Select[*tuple[Any, ...]]:
    found = [mentions(text, *audit.c["actor", "action", "subject"])] if text else []
    return sa.select(audit).where(*found).order_by(audit.c.id.desc())


async def listed(tx: Tx, number: int, text: str) -> Page[Row]:
    """One page of the entries that mention `text`, newest first."""
    return await page_of(tx, _newest_first(text), number)


async def all_matching(tx: Tx, text: str = "") -> Sequence[Row]:
    return await tx.all(_newest_first(text))


async def record_for(tx: Tx, actor: str, action: str, owner_id: int) -> None:
    """Record an action on a person, room, project or agent, given its id."""
    await record(tx, actor, action, await _subject_of(tx, owner_id))


async def record_options(
    tx: Tx, actor: str, owner_id: int, before: Options, after: Options, *also: str
) -> None:
    """Record which options changed, if any did. `also` names other settings that changed."""
    names = [*also, *(name for name, value in after if value != getattr(before, name))]
    if names:
        await record_for(tx, actor, f"set {', '.join(names)}", owner_id)


async def _subject_of(tx: Tx, owner_id: int) -> str:
    """What the log calls an owner. It outlasts erasure, so no personal name may appear in it."""
    if owner := (await owners.by_id(tx, [owner_id])).get(owner_id):
        return owner.handle
    if person_id := (await work.private_homes(tx, [owner_id])).get(owner_id):
        return f"project {owner_id} of {await _subject_of(tx, person_id)}"
    if project := (await projects.by_id(tx, [owner_id])).get(owner_id):
        return project.name
    return (await agents.by_id(tx, owner_id)).key
