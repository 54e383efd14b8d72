"""Statements that are built once, for what runs with every message.

On SQLite they go straight to the driver, by way of parts of SQLAlchemy's compiler that are not
public. So pyproject.toml pins its minor version, and a test holds each to SQLAlchemy's results.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

Row = sa.Row[*tuple[Any, ...]]
Values = Mapping[str, Any]


class Outcome(NamedTuple):
    """The rows that a statement returned, and how many it changed."""

    rows: Sequence[Row]
    touched: int

    @classmethod
    def of(cls, result: sa.CursorResult[Any]) -> "Outcome":
        return cls(result.all() if result.returns_rows else [], result.rowcount)


class Prepared:
    """A statement whose values are all `sa.bindparam`s or constants. Keep it in a constant.

    Building a statement, and SQLAlchemy's way to the driver, each cost more than SQLite's work.
    """

    def __init__(self, statement: sa.Executable) -> None:
        self.statement = statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def run(self, database: sqlite3.Connection, dialect: sa.Dialect, values: Any) -> Outcome:
        """Run it as SQLAlchemy would: once for a mapping of values, or for each in a list."""
        rows: list[Row] = []
        touched = 0
        for each in values if isinstance(values, list) else [values or {}]:
            if (names := tuple(each)) not in self._compiled:
                self._compiled[names] = _Compiled(self.statement, dialect, names)
            touched += self._compiled[names].run(database, each, rows)
        return Outcome(rows, touched)


Statement = sa.Executable | Prepared


def built(statement: Statement) -> sa.Executable:
    """Return the SQLAlchemy statement itself, whether or not it is wrapped in a `Prepared`."""
    return statement.statement if isinstance(statement, Prepared) else statement


class _Compiled:
    """SQLAlchemy's SQL and its conversions of values, for one set of parameter names."""

    def __init__(self, statement: Any, dialect: sa.Dialect, names: Sequence[str]) -> None:
        compiled: SQLCompiler = statement.compile(dialect=dialect, column_keys=list(names))
        self._compiled = compiled
        defaults: dict[str, Any] = {c.key: c.default for c in compiled.insert_prefetch}
        self._defaults = {name: default.arg for name, default in defaults.items()}
        self._writers: dict[str, Any] = {
            name: bound.type.dialect_impl(dialect).bind_processor(dialect)
            for bound, name in compiled.bind_names.items()
        }
        self._columns = list(statement.exported_columns)
        self._readers = [
            (position, read)
            for position, column in enumerate(self._columns)
            if (read := column.type.dialect_impl(dialect).result_processor(dialect, None))
        ]
        self._row: Callable[[Any], Row] | None = None

    def run(self, database: sqlite3.Connection, values: Values, rows: list[Row]) -> int:
        """Run it once, add what it returns to `rows`, and return how many rows it changed."""
        state = self._compiled.construct_expanded_state(self._defaults | dict(values))
        parameters = []
        for name in state.positiontup or ():
            write, value = (
                self._writers.get(name) or state.processors.get(name),
                state.parameters[name],
            )
            parameters.append(write(value) if write else value)
        cursor = database.execute(state.statement, parameters)
        for found in map(list, cursor.fetchall()):
            if self._row is None:
                self._row = self._row_maker([description[0] for description in cursor.description])
            for position, read in self._readers:
                found[position] = read(found[position])
            rows.append(self._row(found))
        return cursor.rowcount

    def _row_maker(self, names: list[str]) -> Callable[[Any], Row]:
        """A row is also read by column, or by a column's key where no field has that name."""
        aliases = [(c,) if c.key in names else (c, c.key) for c in self._columns]
        return sa.result_tuple(names, aliases)
