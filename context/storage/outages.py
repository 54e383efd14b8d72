"""Tells an outage of the database from a fault in the work that it was given."""

import sqlite3

import sqlalchemy as sa

from context.storage.database import OUTAGES

_UNAVAILABLE = (*OUTAGES, sa.exc.PendingRollbackError, sqlite3.OperationalError)
_PAST_A_POSTGRES_LIMIT = "54"
_PAST_A_SQLITE_LIMIT = ("too many SQL variables", "Expression tree is too large", "too complex")
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_outage(error: BaseException) -> bool:
    """Whether the database is down, locked, full or damaged, so that any work would have failed.

    Both drivers report a statement that passes one of their limits as they do an outage.
    """
    cause = getattr(error, "orig", None) or error
    if str(getattr(cause, "sqlstate", "")).startswith(_PAST_A_POSTGRES_LIMIT):
        return False
    if isinstance(cause, sqlite3.Error) and any(m in str(cause) for m in _PAST_A_SQLITE_LIMIT):
        return False
    is_damaged = getattr(cause, "sqlite_errorcode", 0) & 0xFF in _DAMAGED
    return is_damaged or isinstance(error, _UNAVAILABLE)
