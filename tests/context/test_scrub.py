"""The scrub leaves no deleted byte in SQLite's files, harms nothing else, and cannot be hurried."""

import asyncio
import random
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from itertools import pairwise

import pytest

from context.startup import open_database
from context.storage import meta, schema, scrub, zeroing
from tests.harness import MovableClock, bytes_under, sql


@pytest.fixture
def no_rest(monkeypatch):
    monkeypatch.setattr(scrub, "_SHORTEST_REST", 0)
    monkeypatch.setattr(scrub, "_REST_FACTOR", 1e-9)


def on_disk(path, pattern):
    return {word.decode() for word in re.findall(pattern, bytes_under(path.parent))}


async def churn(db, chance, keys):
    """Store rows out of order and at changing sizes, which makes SQLite move them between pages."""
    async with db.write() as tx:
        for key in chance.sample(keys, len(keys)):
            size = chance.choice([5, 50, 300, 300, 5_000])
            await tx.upsert(schema.meta, {"key": key}, value=f"<{key}>" + "." * size)


@pytest.mark.sqlite
async def test_copies_that_secure_delete_misses_go_while_others_write(db, no_rest):
    chance = random.Random(1)
    keys = [f"row{number:04}" for number in range(2_000)]
    gone, kept = keys[::3], sorted(set(keys) - set(keys[::3]))
    for _ in range(2):
        await churn(db, chance, keys)
    async with db.write() as tx:
        await tx.change(schema.meta.delete().where(schema.meta.c.key.in_(gone)))
    sql(db.location, "PRAGMA wal_checkpoint(TRUNCATE)")
    assert on_disk(db.location, rb"row\d{4}") & set(gone)

    scrubbing = asyncio.create_task(scrub.scrub(db))
    while not scrubbing.done():
        await churn(db, chance, chance.sample(kept, 5))
        await asyncio.sleep(0.005)
    await scrubbing
    # A page that was cached before the scrub must not bring anything back.
    await churn(db, chance, kept)
    assert sql(db.location, "PRAGMA integrity_check") == [("ok",)]
    rows = sql(db.location, "SELECT key, value FROM meta WHERE key LIKE 'row%' ORDER BY key")
    assert [value.strip(".") for _, value in rows] == [f"<{key}>" for key in kept]
    assert not on_disk(db.location, rb"row\d{4}") & set(gone)


@pytest.fixture
def plain(tmp_path):
    """A file with no schema of ours, and a connection that stands for the bot's."""
    path = tmp_path / "plain" / "plain.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA synchronous=OFF;"
            "CREATE TABLE t (id INTEGER PRIMARY KEY, text); INSERT INTO t VALUES (0, '')"
        )
        yield path, connection


def leave_stale_copies(connection):
    chance = random.Random(1)
    for key in chance.sample(range(3_000), 3_000):
        text = ("stays.", "CANARY")[key % 2] * chance.choice([1, 10, 50])
        connection.execute("REPLACE INTO t VALUES (?, ?)", [key, text])
    connection.execute("DELETE FROM t WHERE id % 2")


def test_pages_that_change_behind_the_pass_are_zeroed_too(plain, monkeypatch):
    """SQLite renumbers pages as it balances them, so stale bytes can move to one already read."""
    (path, connection), stale_bytes, calls = plain, zeroing.stale_bytes, []

    def meanwhile(page):
        calls.append(page)
        if len(calls) == 1:
            leave_stale_copies(connection)
        return stale_bytes(page)

    monkeypatch.setattr(zeroing, "stale_bytes", meanwhile)
    zeroing.main(str(path))
    assert not on_disk(path, b"CANARY")
    assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert connection.execute("SELECT count(*) FROM t").fetchall() == [(1_500,)]


def test_no_checkpoint_runs_beside_a_writer(plain, monkeypatch):
    """Before SQLite 3.51.3 that can lose commits. TRUNCATE takes the write lock by itself."""
    checkpoint, unlocked = zeroing._Zeroer._checkpoint, set()

    def watched(self, mode):
        unlocked.update([mode] * (not self._writer.in_transaction))
        return checkpoint(self, mode)

    monkeypatch.setattr(zeroing._Zeroer, "_checkpoint", watched)
    leave_stale_copies(plain[1])
    zeroing.main(str(plain[0]))
    assert unlocked == {"TRUNCATE"}


def test_passes_that_meet_do_not_block_each_other(plain):
    path, connection = plain
    leave_stale_copies(connection)
    with ThreadPoolExecutor() as pool:
        list(pool.map(zeroing.main, [str(path)] * 3))
    assert not on_disk(path, b"CANARY")


@pytest.mark.sqlite
@pytest.mark.parametrize("size", [3, pytest.param(4_000, marks=pytest.mark.slow)])
async def test_the_keyword_index_keeps_no_token_of_a_deleted_line(db, no_rest, size):
    """FTS5 stores a token without the start that it shares, so each is known by its end."""
    chance, live, serial = random.Random(size), {}, 0
    place = {"agent_id": 1, "owner_id": 1, "path": "", "number": 1, "section": "", "text": ""}
    for share in (1, 0.5, 0.9, 1, 0.3):
        ids = range(serial + 1, (serial := serial + size) + 1)
        terms = {n: " ".join(f"{chance.getrandbits(64):x}z{n}z" for _ in range(5)) for n in ids}
        async with db.write() as tx:
            await tx.insert_all(schema.lines, [place | {"id": n, "terms": terms[n]} for n in ids])
        live |= terms
        gone = chance.sample(sorted(live), round(share * len(live)))
        async with db.write() as tx:
            await tx.change(schema.lines.delete().where(schema.lines.c.id.in_(gone)))
        live = {n: live[n] for n in live.keys() - gone}
        await scrub.scrub(db)
        assert on_disk(db.location, rb"[0-9a-f]{4}z(\d+)z") == set(map(str, live))
        found = sql(db.location, "SELECT rowid FROM line_terms WHERE line_terms MATCH 'x'")
        assert not found
        sql(db.location, "INSERT INTO line_terms(line_terms, rank) VALUES ('integrity-check', 1)")


@pytest.mark.sqlite
async def test_a_file_that_was_written_without_secure_delete_is_rewritten_once(home):
    path = home / "kithbot.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA secure_delete=OFF")
        connection.execute("INSERT INTO meta VALUES ('old', ?)", ["CANARY " * 5_000])
        connection.execute("DELETE FROM meta WHERE key IN ('old', 'zeroes deleted rows')")
    assert on_disk(path, b"CANARY")
    async with open_database(path, MovableClock()) as db:
        assert not on_disk(path, b"CANARY")
        async with db.write() as tx:
            assert await meta.get(tx, "zeroes deleted rows")
            assert (await tx.connection.exec_driver_sql("PRAGMA secure_delete")).scalar() == 1


async def test_removals_share_a_scrub_and_a_rest_follows_each(db, monkeypatch):
    spans = []

    async def clear(_):
        began = time.monotonic()
        await asyncio.sleep(0.05)
        spans.append((began, time.monotonic()))

    monkeypatch.setattr(scrub, "_clear", clear)
    monkeypatch.setattr(scrub, "_SHORTEST_REST", 0.1)
    await scrub.scrub(db)
    await asyncio.gather(*(scrub.scrub(db) for _ in range(10)))
    assert len(spans) < 5
    (first, second), *_ = pairwise(spans)
    assert second[0] - first[1] >= 0.15


async def test_a_clock_that_was_wrong_does_not_put_off_the_next_scrub(db, monkeypatch):
    monkeypatch.setattr(scrub, "_LONGEST_REST", 0.01)
    db.clock.ahead += timedelta(days=400)
    await scrub.scrub(db)
    db.clock.ahead -= timedelta(days=400)
    await asyncio.wait_for(scrub.scrub(db), 60)
    async with db.read() as tx:
        assert not await scrub.is_owed(tx)


async def test_a_scrub_that_was_owed_at_a_kill_is_done_after_the_restart(
    bot, telegram, monkeypatch
):
    reached = asyncio.Event()

    async def hang(_):
        reached.set()
        await asyncio.Event().wait()

    await bot.ask(1, "/remember CANARY")
    await bot.ask(1, "/erase")
    with monkeypatch.context() as patch:
        patch.setattr(scrub, "_clear", hang)
        await telegram.send(1, "/yes")
        await reached.wait()
        await bot.stop()
    assert "Erased" not in str(telegram.texts())
    await bot.start()
    await telegram.post_with("Erased")
    assert b"CANARY" not in bot.stored_bytes()
