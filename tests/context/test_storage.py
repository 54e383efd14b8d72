import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from context.clock import Clock
from context.errors import Refusal
from context.people import agents, owners
from context.people.owners import Kind
from context.startup import open_database
from context.storage import meta, schema
from context.storage.database import Tx


async def test_the_migrations_build_the_schema(db):
    async with db.read() as tx:
        differences = await tx.connection.run_sync(
            lambda sync: compare_metadata(MigrationContext.configure(sync), schema.metadata)
        )
    # The full-text table is made by hand, and brings tables of its own.
    assert [d for d in differences if "line_terms" not in repr(d)] == []


async def test_simultaneous_first_starts_make_one_default_agent(tmp_path, used_home):
    """Threads stand in for processes, so `used_home` makes this process's first connection."""

    async def start():
        async with open_database(tmp_path / "new/kithbot.db", Clock()) as db, db.read() as tx:
            return [(a.key, a.type, a.is_default) for a in await agents.everyone(tx)]

    starts = await asyncio.gather(*(asyncio.to_thread(asyncio.run, start()) for _ in range(3)))
    assert starts == [[("assistant", "open", True)]] * 3
    assert (tmp_path / "new/kithbot.db").stat().st_mode & 0o077 == 0


async def test_data_from_a_newer_release_is_refused(home):
    with closing(sqlite3.connect(home / "kithbot.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refusal, match="newer Kithbot"):
        async with open_database(home / "kithbot.db", Clock()):
            pass


async def test_ids_are_never_reused(db):
    async with db.write() as tx:
        first = await owners.create_row(tx, Kind.PERSON)
        await tx.change(sa.delete(schema.owners).where(schema.owners.c.id == first))
        assert await owners.create_row(tx, Kind.PERSON) > first


async def test_a_failed_savepoint_undoes_its_writes_and_its_plans(db):
    async with db.write() as tx:
        await owners.find_or_create(tx, Kind.PERSON, "local:kept")
        with pytest.raises(Refusal):
            async with tx.savepoint():
                await owners.find_or_create(tx, Kind.PERSON, "local:undone")
                tx.after_commit.append(pytest.fail)
                raise Refusal
    async with db.read() as tx:
        assert [owner.handle for owner in await owners.everyone(tx)] == ["local:kept"]


@pytest.mark.sqlite
async def test_quick_statements_stay_on_the_loop_and_slow_ones_leave_it(db):
    """This holds the connection to the private names of aiosqlite that it overrides."""
    threads = set()
    count_to = sa.text(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :last) "
        "SELECT note_thread(max(i)) AS last FROM n"
    ).columns(sa.column("last"))

    def note_thread(value):
        threads.add(threading.current_thread())
        return value

    async with db.read() as tx:
        driver = (await tx.connection.get_raw_connection()).driver_connection
        await driver.create_function("note_thread", 1, note_thread)
        query = sa.select(count_to.subquery())
        assert await tx.all(query, {"last": 3}) == [(3,)]
        assert threads.pop() is threading.current_thread()
        assert await tx.all(query, {"last": 2_000_000}) == [(2_000_000,)]
        (thread,) = threads
    # A daemon, so that a connection that was never closed cannot keep the process alive.
    assert thread is not threading.current_thread() and thread.daemon


@pytest.mark.sqlite
async def test_a_write_that_is_cancelled_on_the_thread_is_undone(db):
    entered, release = threading.Event(), threading.Event()

    def hold():
        entered.set()
        return release.wait(30)

    async def write():
        async with db.write() as tx:
            driver = (await tx.connection.get_raw_connection()).driver_connection
            await driver.create_function("hold", 0, hold)
            await meta.put(tx, "cancelled", "x")
            await tx.change(sa.delete(schema.meta).where(sa.func.hold() == 0))

    task = asyncio.create_task(write())
    assert await asyncio.to_thread(entered.wait, 30)
    task.cancel()
    await asyncio.sleep(0)
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    async with db.write() as tx:
        assert await meta.get(tx, "cancelled") is None


@pytest.mark.parametrize("write", [Tx.insert_all, Tx.insert_absent, Tx.add_to])
async def test_writing_no_rows_writes_nothing(write, on_postgres, db):
    async with db.write() as tx:
        await write(tx, schema.spending, [])
        assert not await tx.all(sa.select(schema.spending))
