"""Reads the database as it stood when a turn began, so that its prompt can be built again."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from context.chat.turns import State, Turn, TurnKind
from context.errors import Refusal
from context.files import revisions, store
from context.storage import schema
from context.storage.database import Row, Tx
from context.storage.prepared import Statement, built
from context.storage.schema import files, messages, tasks, turns
from context.storage.scope import Scope


@dataclass
class _PastTx(Tx):
    """A read-only transaction that sees some tables as they used to be.

    Every query gets a WITH clause in which a table's own name stands for its earlier rows. So code
    that reads files or the transcript sees the past without being written for it.
    """

    stand_ins: Sequence[sa.CTE] = ()

    async def all(self, statement: Statement, values: Any = None) -> Sequence[Row]:
        query = built(statement)
        assert isinstance(query, sa.Select), "the past can only be read"
        return await super().all(query.add_cte(*self.stand_ins), values)


async def at_start_of(tx: Tx, turn: Turn, scopes: Collection[Scope]) -> Tx:
    """A transaction that sees the database as it was when a turn began.

    That holds for turns, messages, tasks and the files in these scopes. The turn keeps its own
    steps.
    """
    moment = turn.began_at or turn.sent_at
    file, said, message, task = (_real(tx, table) for table in (files, turns, messages, tasks))

    earlier = await _files_then(tx, scopes, moment)
    content = sa.case(
        (file.c.updated_at <= moment, file.c.content),
        *((file.c.id == id_, sa.literal(text, schema.Text)) for id_, text in earlier.items()),
    )
    went_on = sa.exists().where(task.c.turn_id == said.c.id, task.c.changed_at > moment)
    state = sa.case(
        (sa.and_(said.c.kind == TurnKind.TASK, went_on), State.OPEN.value), else_=said.c.state
    )
    is_running = sa.case((task.c.changed_at > moment, sa.true()), else_=task.c.is_running)
    # What people said carries the platform's time, so an earlier id counts as earlier too.
    was_stored = sa.or_(
        message.c.sent_at <= moment,
        message.c.turn_id == turn.id,
        sa.and_(message.c.turn_id < turn.id, message.c.step == 0),
    )
    stand_ins = [
        _stand_in(files, file, sa.true(), content=content),
        _stand_in(turns, said, (said.c.id <= turn.id) | (said.c.sent_at <= moment), state=state),
        _stand_in(messages, message, was_stored),
        _stand_in(tasks, task, sa.true(), is_running=is_running),
    ]
    return _PastTx(tx.connection, tx.backend, tx.clock, moment, stand_ins=stand_ins)


def _real(tx: Tx, table: sa.Table) -> sa.FromClause:
    """The real table, for use inside a WITH clause that has taken its name."""
    # SQLite would take the bare name for recursion.
    home = None if tx.is_postgres else "main"
    columns = (sa.column(column.name, column.type) for column in table.c)
    return sa.table(table.name, *columns, schema=home).alias()


def _stand_in(
    table: sa.Table,
    real: sa.FromClause,
    where: sa.ColumnElement[bool],
    **changed: sa.ColumnElement[Any],
) -> sa.CTE:
    """A WITH clause under a table's name, with its matching rows and some columns changed."""
    columns = (changed.get(column.name, column).label(column.name) for column in real.c)
    return sa.select(*columns).where(where).cte(table.name).prefix_with("NOT MATERIALIZED")


async def _files_then(tx: Tx, scopes: Collection[Scope], moment: datetime) -> dict[int, str]:
    """The earlier text of each file that existed then and has changed since, by id."""
    since = files.c.updated_at > moment, schema.revisions.c.created_at > moment
    first = schema.revisions.alias()
    existed = sa.exists().where(
        first.c.file_id == files.c.id, first.c.version == 1, first.c.created_at <= moment
    )
    later = await revisions.newest_first(tx, scopes, *since, existed)
    earlier = {}
    for scope, path in {(revision.scope, revision.path) for revision in later}:
        query = sa.select(files).filter_by(**vars(scope), path=path)
        file = store.File(*(await tx.all(query))[0])
        text: str | None = file.content
        for revision in later:
            if (revision.scope, revision.path) == (scope, path):
                # Forgotten lines are gone from revisions too, and cannot be put back.
                with suppress(Refusal):
                    text = revision.taken_back(text)
        if text is not None:
            earlier[file.id] = text
    return earlier
