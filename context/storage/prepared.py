"""Statements that are built once, for what runs with every message.

On SQLite they go straight to the driver, by way of parts of SQLAlchemy's compiler that are not
public. So pyproject.toml pins its minor version, and a test holds each to SQLAlchemy's results.
"""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

Row = sa.Row[*tuple[Any, ...]]
Values = Mapping[str, Any]
_ROUND = 16
_EXPANSIONS = 32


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


@dataclass(frozen=True)
class _Given:
    """Stands for a value that the caller gives, or for one item of a list."""

    name: str
    item: int | None = None


class _Expansion(NamedTuple):
    """The SQL to run, and its parameters. Each slot says which given value fills a position."""

    sql: str
    constants: list[Any]
    slots: list[tuple[int, str, int | None, Any]]


def _padded(items: Iterable[Any]) -> list[Any]:
    """Repeat an IN list's last item up to a round length, so that few statements are compiled."""
    listed = list(items)
    return listed + listed[-1:] * (-len(listed) % _ROUND if len(listed) > _ROUND else 0)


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
        self._names = names
        self._lists = [n for n in names if n in compiled.binds and compiled.binds[n].expanding]
        self._expansion = lru_cache(_EXPANSIONS)(self._expand)

    def run(self, database: sqlite3.Connection, values: Values, rows: list[Row]) -> int:
        """Run it once, add what it returns to `rows`, and return how many rows it changed."""
        lists = {name: _padded(values[name]) for name in self._lists}
        sql, constants, slots = self._expansion(*map(len, lists.values()))
        parameters = constants.copy()
        for position, name, item, write in slots:
            value = values[name] if item is None else lists[name][item]
            parameters[position] = write(value) if write else value
        cursor = database.execute(sql, parameters)
        for found in map(list, cursor.fetchall()):
            if self._row is None:
                self._row = self._row_maker([description[0] for description in cursor.description])
            for position, read in self._readers:
                if found[position] is not None:
                    found[position] = read(found[position])
            rows.append(self._row(found))
        return cursor.rowcount

    def _expand(self, *lengths: int) -> _Expansion:
        """Work out the SQL for IN lists of these lengths, and where each value goes in it."""
        given: dict[str, Any] = {name: _Given(name) for name in self._names}
        for name, length in zip(self._lists, lengths, strict=True):
            given[name] = [_Given(name, item) for item in range(length)]
        state = self._compiled.construct_expanded_state(self._defaults | given)
        constants: list[Any] = []
        slots = []
        for position, name in enumerate(state.positiontup or ()):
            write = self._writers.get(name) or state.processors.get(name)
            if isinstance(value := state.parameters[name], _Given):
                slots.append((position, value.name, value.item, write))
                constants.append(None)
            else:
                constants.append(write(value) if write else value)
        return _Expansion(state.statement, constants, slots)

    def _row_maker(self, names: list[str]) -> Callable[[Any], Row]:
        """A row is also read by column, or by a column's key where no field has that name."""
        aliases = [(c,) if c.key in names else (c, c.key) for c in self._columns]
        return sa.result_tuple(names, aliases)
