"""`Prepared` goes around SQLAlchemy on SQLite, so each statement is held to SQLAlchemy's results.

A statement is run both ways on the same random rows, with random values. Both ways must return
the same rows, under the same names, and leave the same bytes in the tables.
"""

import importlib
import pkgutil
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql import visitors

import context
from context.files import store
from context.search import postings
from context.storage import database, schema
from context.storage.prepared import Outcome, Prepared
from context.storage.sqlite import _on_loop

pytestmark = pytest.mark.sqlite

_TRIES = 300
_ROWS = 6
_MOMENTS = [
    datetime(2026, 1, 1, tzinfo=UTC),
    datetime(2026, 3, 1, 0, 30, 0, 7, tzinfo=timezone(timedelta(hours=9))),
]
_BY_TYPE = {
    sa.Boolean: [False, True],
    sa.Integer: [1, 1, 2],
    sa.Float: [0.0, 1.5],
    sa.DateTime: _MOMENTS,
    sa.Date: [moment.date() for moment in _MOMENTS],
    sa.JSON: [{"a": ["é", None]}, [], None],
    sa.LargeBinary: [b"", b"\0\xff"],
    sa.String: ["a", "a", "it's\0 é\ud800"],
}
_UNTYPED = {"limit": [1, 5], "queries": ['["a", "b"]']}


def constants():
    """Every `Prepared` that a module of `context` keeps in a constant, by its name."""
    names = [each.name for each in pkgutil.walk_packages(context.__path__, "context.")]
    return {
        f"{module}.{name}": value
        for module in names
        if ".migrations" not in module
        for name, value in vars(importlib.import_module(module)).items()
        if isinstance(value, Prepared) and "POSTGRES" not in name
    }


STATEMENTS = constants() | {
    "line count": postings._line_count(2),
    "all files": store._existing(1, store._ANYWHERE),
    "files by path": store._existing(2, store._AMONG),
    "files by name": store._existing(2, store._ENDING),
}


class Dice:
    """Random values, from so few that rows often join, and match the statement's constants."""

    def __init__(self, seed, statement=None):
        self.random = random.Random(seed)
        self._compared = {}
        for part in visitors.iterate(statement) if statement is not None else ():
            if isinstance(part, sa.BinaryExpression) and isinstance(part.left, sa.Column):
                value = getattr(part.right, "value", None)
                if value is not None:
                    values = value if isinstance(value, list) else [value]
                    self._compared.setdefault(part.left.key, []).extend(values)
            elif isinstance(part, sa.BindParameter) and isinstance(part.value, str):
                self._compared.setdefault("path", []).append(part.value)

    def of_type(self, kind):
        kind = kind.impl_instance if isinstance(kind, sa.TypeDecorator) else kind
        return self.random.choice(next(v for k, v in _BY_TYPE.items() if isinstance(kind, k)))

    def cell(self, column):
        if column.key in self._compared and self.random.random() < 0.7:
            return self.random.choice(self._compared[column.key])
        if column.nullable and self.random.random() < 0.2:
            return None
        return self.of_type(column.type)

    def row(self, table, *, whole=True):
        """Unless `whole`, some columns are left to their defaults."""
        return {
            column.key: self.cell(column)
            for column in table.c
            if whole or not (column.default or column.nullable) or self.random.random() < 0.5
        }

    def parameter(self, bound):
        if isinstance(bound.type, sa.types.NullType):
            return self.random.choice(_UNTYPED[bound.key])
        if bound.expanding:
            return [self.of_type(bound.type) for _ in range(self.random.randrange(4))]
        return self.of_type(bound.type)

    def values_for(self, statement):
        compiled = statement.compile(dialect=sqlite.dialect(), column_keys=[])
        values = {b.key: self.parameter(b) for b in compiled.bind_names if b.required}
        if statement.is_update and "SET  WHERE" in str(compiled):
            table = statement.table
            changed = [c for c in table.c if not (c.primary_key or c.key == "step")]
            chosen = self.random.sample(changed, self.random.randint(1, len(changed)))
            values |= {column.key: self.cell(column) for column in chosen}
        return values


def tables_of(statement):
    parts = (getattr(part, "table", part) for part in visitors.iterate(statement))
    found = {getattr(part, "element", part) for part in parts}
    return [table for table in schema.metadata.sorted_tables if table in found]


def described(row, statement):
    """All the ways in which a row can be read."""
    columns = [column for column in statement.exported_columns if isinstance(column, sa.Column)]
    names = [name for column in columns for name in (column.key, column.name)]
    return (
        [(type(value), value) for value in row],
        row._fields,
        row._asdict(),
        [row._mapping[column] for column in columns],
        [getattr(row, name, "missing") for name in names],
    )


async def effect_of(tx, statement, run):
    """What running it returns and stores. It is then undone."""
    savepoint = await tx.connection.begin_nested()
    try:
        outcome = await run()
    except sa.exc.IntegrityError as error:
        await savepoint.rollback()
        return {"error": str(error.orig)}
    stored = [
        (await tx.connection.exec_driver_sql(f"SELECT * FROM {table.name}")).all()
        for table in (tables_of(statement) if statement.is_dml else ())
    ]
    await savepoint.rollback()
    rows = [described(row, statement) for row in outcome.rows]
    # With RETURNING, SQLite counts only as rows are fetched, and callers read the rows instead.
    return {"rows": rows, "touched": None if rows else outcome.touched, "stored": stored}


async def agrees(db, prepared, dice, values, rows=_ROWS):
    """Assert that both ways agree, and return whether any row was found or changed."""
    statement = prepared.statement

    async def stock():
        return Outcome.of(await tx.connection.execute(statement, values))

    async def bypass():
        return await _on_loop(tx.connection, prepared, values)

    async with db.dry_run() as tx:
        await tx.connection.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
        for table in tables_of(statement) if rows else ():
            filler = [dice.row(table) for _ in range(rows)]
            await tx.connection.execute(table.insert().prefix_with("OR REPLACE"), filler)
        expected = await effect_of(tx, statement, stock)
        assert await effect_of(tx, statement, bypass) == expected, values
    return bool(expected.get("rows") or expected.get("touched", 0) > 0)


async def test_every_statement_gives_what_sqlalchemy_gives(db):
    assert len(STATEMENTS) > 40
    for name, prepared in STATEMENTS.items():
        hits = 0
        for seed in range(_TRIES):
            dice = Dice(seed, prepared.statement)
            hits += await agrees(db, prepared, dice, dice.values_for(prepared.statement))
            if hits == 3:
                break
        assert hits, f"No random rows matched {name}, so nothing was compared"


async def test_writes_to_every_table_give_what_sqlalchemy_gives(db):
    for table in schema.metadata.sorted_tables:
        dice = Dice(table.name)
        new = dice.row(table, whole=False) | {c.key: 9 for c in table.c if c.key == "id"}
        whole = [dice.row(table), dice.row(table)]
        key = tuple(column.key for column in table.primary_key)
        others = tuple(column.key for column in table.c if not column.primary_key)
        assert await agrees(db, database._insertion(table), dice, new, rows=0), table
        await agrees(db, database._bulk_insertion(table), dice, whole, rows=0)
        await agrees(db, database._insertion_if_absent(sqlite.insert, table), dice, whole, rows=1)
        if others:
            await agrees(db, database._upsert(sqlite.insert, table, key, others), dice, whole[0])
        if table in (schema.spending, schema.daily_usage):
            await agrees(db, database._addition(sqlite.insert, table), dice, whole)
        if "id" in table.c and others:
            changes = {name: whole[0][name] for name in others}
            await agrees(db, database._update_by_id(table), dice, {"wanted": 1, **changes})


async def test_a_column_with_a_key_is_written_and_read_by_that_key(db):
    table, moment = schema.identities, _MOMENTS[1]
    async with db.dry_run() as tx:
        await tx.connection.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
        row = await tx.insert(table, **Dice(0).row(table) | {"requested_at": moment})
    assert row.requested_at == row._mapping[table.c.requested_at] == moment


async def test_a_missing_value_is_refused_as_sqlalchemy_refuses_it(db):
    query = sa.select(schema.owners).where(schema.owners.c.id == sa.bindparam("id"))
    async with db.read() as tx:
        for statement in (query, Prepared(query)):
            with pytest.raises(sa.exc.SQLAlchemyError, match="value is required"):
                await tx.all(statement)


async def test_lists_of_any_length_give_what_sqlalchemy_gives(db):
    owners = schema.owners
    among = owners.c.id.in_(sa.bindparam("ids")), owners.c.purges.not_in(sa.bindparam("counts"))
    statement = Prepared(sa.select(owners).where(*among))
    for length in (0, 1, 16, 17, 32, 33, 1, 0, 500):
        values = {"ids": list(range(length, 0, -1)), "counts": [0] + [7] * (length // 2)}
        assert await agrees(db, statement, Dice(1), values) is bool(length)
