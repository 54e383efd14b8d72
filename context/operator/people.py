"""Queries for the console on people and rooms, and on what to call any owner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from context.operator.paging import Page, mentions, page_of
from context.people.owners import Access, Kind
from context.storage.database import Row, Tx
from context.storage.schema import agents, conversations, files, identities, owners, projects

HANDLE = (
    sa.select(sa.func.min(identities.c.handle)).filter_by(owner_id=owners.c.id).scalar_subquery()
)
LABEL = sa.func.coalesce(
    sa.select(projects.c.name).filter_by(id=owners.c.id).scalar_subquery(),
    sa.select(agents.c.key).filter_by(id=owners.c.id).scalar_subquery(),
    sa.func.nullif(owners.c.name, ""),
    HANDLE,
    "",
)


@dataclass(frozen=True)
class Name:
    """What to call an owner of any kind."""

    id: int
    kind: Kind
    label: str


def _matching(text: str, kind: str, access: str) -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(
        *owners.c["id", "kind", "name", "seen_at"], *identities.c["handle", "access", "code"]
    ).join_from(owners, identities)
    query = query.where(owners.c.kind != Kind.APP)
    if text:
        found = mentions(text, owners.c.name, identities.c.handle)
        query = query.where(found | (identities.c.code == text.upper()))
    if kind:
        query = query.where(owners.c.kind == kind)
    if access:
        query = query.where(identities.c.access == access)
    return query.order_by(
        identities.c.access != Access.PENDING,
        owners.c.seen_at.desc().nulls_last(),
        identities.c.id.desc(),
    )


async def listed(tx: Tx, number: int, text: str, kind: str, access: str) -> Page[Row]:
    """One page of matching accounts.

    Those waiting for approval come first, then the latest seen.
    """
    return await page_of(tx, _matching(text, kind, access).add_columns(owners.c.options), number)


async def all_matching(tx: Tx, text: str, kind: str, access: str) -> Sequence[Row]:
    return await tx.all(_matching(text, kind, access))


async def waiting(tx: Tx) -> int:
    """How many accounts are waiting for approval."""
    query = sa.select(sa.func.count()).where(identities.c.access == Access.PENDING)
    return int((await tx.all(query))[0][0])


async def names(tx: Tx, ids: Collection[int | None]) -> dict[int, Name]:
    """What to call each of these owners, by id. Unknown ids and None are left out."""
    wanted = [each for each in set(ids) if each]
    query = sa.select(owners.c.id, owners.c.kind, LABEL).where(owners.c.id.in_(wanted))
    return {id_: Name(id_, Kind(kind), text) for id_, kind, text in await tx.all(query)}


async def files_by_agent(tx: Tx, owner_id: int) -> dict[int, int]:
    """How many files an owner has under each agent."""
    theirs = files.c.owner_id == owner_id, files.c.content.is_not(None)
    query = sa.select(files.c.agent_id, sa.func.count()).where(*theirs).group_by(files.c.agent_id)
    return {row[0]: row[1] for row in await tx.all(query)}


async def audiences_by_agent(tx: Tx) -> dict[int, int]:
    """How many people and rooms have talked to each agent."""
    query = sa.select(conversations.c.agent_id, sa.func.count(conversations.c.owner_id.distinct()))
    rows = await tx.all(query.group_by(conversations.c.agent_id))
    return {row[0]: row[1] for row in rows}
