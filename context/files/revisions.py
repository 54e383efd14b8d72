"""Each change to a file, kept as the lines that it took out and put in."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from context.errors import Refusal
from context.storage.database import Tx
from context.storage.schema import files, revisions
from context.storage.scope import Scope, in_scopes
from context.text import lines_of, shared_start


class Action(StrEnum):
    CREATE = "create"
    CHANGE = "change"
    DELETE = "delete"


@dataclass(frozen=True)
class Origin:
    """What made a change, for whom, in which turn, and when its facts were stated."""

    source: str
    author_id: int | None = None
    turn_id: int | None = None
    said_at: datetime | None = None


OPERATOR = Origin("operator")
TEMPLATE = Origin("template")
IMPORT = Origin("import")
ONBOARDING = "ritual"
FORGET = "forget"
UNDO = "undo"
RECAP = "recap"
"""A line that repeats what the bot said or recalled, and not what anyone told it."""


@dataclass(frozen=True)
class Revision:
    """`start` counts the lines that come before the change."""

    id: int
    agent_id: int
    owner_id: int
    path: str
    version: int
    action: str
    start: int
    removed: str
    added: str
    source: str
    author_id: int | None
    turn_id: int | None
    said_at: datetime
    created_at: datetime
    undone: bool

    @property
    def scope(self) -> Scope:
        return Scope(self.agent_id, self.owner_id)

    @property
    def new_lines(self) -> list[str]:
        return _only_in(self.added, self.removed)

    @property
    def lost_lines(self) -> list[str]:
        return _only_in(self.removed, self.added)

    def taken_back(self, content: str | None) -> str | None:
        """The file without this change. Forgetting may have moved its lines since."""
        lines, added = lines_of(content or ""), lines_of(self.added)
        starts = sorted(range(len(lines) + 1), key=lambda start: abs(start - self.start))
        for start in starts:
            if lines[start : start + len(added)] == added:
                text = "".join([*lines[:start], self.removed, *lines[start + len(added) :]])
                return None if self.action == Action.CREATE and not text else text
        raise Refusal(f"{self.path} has changed since, so that cannot be undone.")


def _only_in(text: str, other: str) -> list[str]:
    known = {"", *(line.strip() for line in lines_of(other))}
    return [line.strip() for line in lines_of(text) if line.strip() not in known]


def describe(
    before: str | None, after: str | None, origin: Origin, now: datetime
) -> dict[str, object]:
    """A revision's columns, apart from its file and version."""
    old, new = lines_of(before or ""), lines_of(after or "")
    start = shared_start(old, new)
    end = shared_start(old[start:][::-1], new[start:][::-1])
    action = Action.DELETE if after is None else Action.CREATE if before is None else Action.CHANGE
    return {
        **vars(origin),
        "action": action,
        "start": start,
        "removed": "".join(old[start : len(old) - end]),
        "added": "".join(new[start : len(new) - end]),
        "said_at": origin.said_at or now,
        "created_at": now,
    }


_REVISIONS = sa.select(
    *(
        (revisions if field.name in revisions.c else files).c[field.name]
        for field in fields(Revision)
    )
).join_from(revisions, files)


async def newest_first(
    tx: Tx, scopes: Collection[Scope], *where: sa.ColumnElement[bool], limit: int | None = None
) -> list[Revision]:
    query = _REVISIONS.where(in_scopes(files, *scopes), *where)
    return [
        Revision(*row) for row in await tx.all(query.order_by(revisions.c.id.desc()).limit(limit))
    ]


async def log(tx: Tx, scopes: Collection[Scope], path: str, limit: int) -> list[Revision]:
    """The latest changes to one file or, with an empty path, to any."""
    return await newest_first(tx, scopes, *([files.c.path == path] if path else []), limit=limit)


async def to_notes(tx: Tx, scope: Scope, after_id: int) -> list[Revision]:
    """Changes under memory/, oldest first."""
    later = revisions.c.id > after_id, files.c.path.startswith("memory/")
    return (await newest_first(tx, [scope], *later))[::-1]


async def that_added(tx: Tx, scope: Scope, path: str, text: str) -> Revision | None:
    """The change that last brought in a line with this text."""
    candidates = await newest_first(
        tx,
        [scope],
        files.c.path == path,
        revisions.c.source != UNDO,
        ~revisions.c.undone,
        revisions.c.added.contains(text[:200], autoescape=True),
    )
    return next((r for r in candidates if any(text in line for line in r.new_lines)), None)
