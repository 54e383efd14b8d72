"""Stores files, with a revision for every change. Who may do what is the workspace's business."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from context import owners
from context.clock import find_zone
from context.errors import Refusal
from context.files import paths
from context.files.fields import read_field
from context.storage.database import Tx
from context.storage.schema import files, revisions

MAX_FILE_CHARS = 1_000_000


class Action(StrEnum):
    WRITE = "write"
    APPEND = "append"
    DELETE = "delete"


@dataclass(frozen=True)
class Shelf:
    """One owner's files under one agent."""

    agent_id: int
    owner_id: int


@dataclass(frozen=True)
class Origin:
    """Where a change came from: what made it, for whom, and in which turn."""

    source: str
    author_id: int | None = None
    turn_id: int | None = None


OPERATOR = Origin("operator")
TEMPLATE = Origin("template")


@dataclass(frozen=True)
class File:
    id: int
    agent_id: int
    owner_id: int
    path: str
    content: str
    version: int
    follows_template: bool
    updated_at: datetime


def _on(*shelves: Shelf) -> sa.ColumnElement[bool]:
    return sa.or_(
        *(sa.and_(files.c.owner_id == s.owner_id, files.c.agent_id == s.agent_id) for s in shelves)
    )


async def load(tx: Tx, *shelves: Shelf, only: Collection[str] | None = None) -> list[File]:
    query = sa.select(files).where(_on(*shelves), files.c.content.is_not(None))
    if only is not None:
        query = query.where(files.c.path.in_(only))
    return [File(*row) for row in await tx.all(query.order_by(files.c.path))]


async def read(tx: Tx, shelf: Shelf, path: str) -> File | None:
    return next(iter(await load(tx, shelf, only=[path])), None)


async def write(tx: Tx, shelf: Shelf, path: str, content: str, origin: Origin) -> File:
    return await _revise(tx, shelf, path, Action.WRITE, content, origin)


async def append(tx: Tx, shelf: Shelf, path: str, lines: str, origin: Origin) -> File:
    return await _revise(tx, shelf, path, Action.APPEND, lines.rstrip("\n") + "\n", origin)


async def delete(tx: Tx, shelf: Shelf, path: str, origin: Origin) -> None:
    if await read(tx, shelf, path):
        await _revise(tx, shelf, path, Action.DELETE, "", origin)


async def seed(tx: Tx, shelf: Shelf, templates: Mapping[str, str]) -> list[File]:
    """Create those of these files that never existed, and return them."""
    fresh = {**vars(shelf), "version": 1, "follows_template": True, "updated_at": tx.now}
    rows = [fresh | {"path": path, "content": text} for path, text in templates.items()]
    created = [File(*row) for row in await tx.insert_absent(files, rows)]
    if created:
        first = [_revision(file, Action.WRITE, file.content, TEMPLATE) for file in created]
        await tx.change(revisions.insert(), first)
    return created


def decode(data: bytes, name: str) -> str:
    """The text of a file that someone saved."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{name} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    if "\0" in text:
        raise Refusal(f"{name} is not UTF-8 text (it has NUL bytes). Save it as UTF-8.")
    return text


def applied(content: str | None, action: Action, text: str) -> str | None:
    """What a file holds after one revision."""
    if action == Action.APPEND and content:
        return content + ("" if content.endswith("\n") else "\n") + text
    return None if action == Action.DELETE else text


async def _revise(
    tx: Tx, shelf: Shelf, path: str, action: Action, text: str, origin: Origin
) -> File:
    query = sa.select(files).where(_on(shelf), files.c.path == path)
    before = await tx.first(query.with_for_update())
    content = applied(before.content if before else None, action, text)
    if content and len(content) > MAX_FILE_CHARS:
        raise Refusal(
            f"{path} would have {len(content):,} characters, and the limit is "
            f"{MAX_FILE_CHARS:,}. Nothing was changed; split it into several files."
        )
    follows = origin == TEMPLATE
    if before and (before.content, before.follows_template) == (content, follows):
        return File(*before)

    values = {"content": content, "follows_template": follows, "updated_at": tx.now}
    if before:
        change = files.update().where(files.c.id == before.id).returning(files)
        row = (await tx.all(change.values(version=before.version + 1, **values)))[0]
    else:
        row = await tx.insert(files, **vars(shelf), path=path, version=1, **values)
    file = File(*row)
    await tx.change(revisions.insert(), _revision(file, action, text, origin))
    if path == paths.USER and (zone := find_zone(read_field(content or "", "Time zone"))):
        await owners.set_timezone(tx, shelf.owner_id, zone)
    return file


def _revision(file: File, action: Action, text: str, origin: Origin) -> dict[str, object]:
    change = {"action": action, "text": text, "created_at": file.updated_at}
    return {"file_id": file.id, "version": file.version, **change, **vars(origin)}
