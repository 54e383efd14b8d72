"""A process that works alone runs its jobs on asyncio, and finishes what a release left pending.

The sample is the data folder of a release that ran DBOS on SQLite. It was killed while the model
had not yet answered Alice, and Bob's turn had stored a tool's result and not yet its reply.
"""

import asyncio
import os
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bot.runtime.engine import LocalEngine, Queue
from tests.harness import Bot, cli, piped_chat, sql

SAMPLE = Path(__file__).parent / "samples/killed-0002.tar.xz"
SOON_AFTER = datetime(2026, 12, 29, 15, 42, tzinfo=UTC)


@pytest.fixture
def killed(tmp_path):
    with tarfile.open(SAMPLE) as sample:
        sample.extractall(home := tmp_path / "home", filter="data")
    assert len(queue_files(home)) == 3
    return home


def queue_files(home):
    return list(home.rglob("*-queue.db*"))


async def assert_both_are_answered(telegram):
    bot = Bot([telegram])
    bot.clock.move_to(SOON_AFTER)
    await bot.start(KITHBOT_HEARTBEAT="off")
    try:
        assert (await telegram.post_with("Is the ferry running?")).chat == "1"
        assert (await telegram.post_with("Has a kiln")).chat == "2"
        await bot.drain()
        assert len(telegram.posts) == 2
        assert (await bot.file(bot.today, "--user", "telegram:2")).count("Has a kiln") == 1
    finally:
        await bot.stop()


async def test_pending_work_finishes_and_the_old_queue_file_goes(killed, telegram, model):
    await assert_both_are_answered(telegram)
    assert not queue_files(killed)


async def test_pending_work_outlasts_a_backup_and_a_restore(killed, tmp_path, telegram, model):
    saved = str(tmp_path / "saved.db")
    assert (await asyncio.to_thread(cli, "backup", saved)).status == 0
    assert (await asyncio.to_thread(cli, "restore", saved, "--yes")).status == 0
    await assert_both_are_answered(telegram)
    assert not queue_files(killed)


async def test_pending_work_moves_to_postgres(killed, postgres, telegram, model):
    url = postgres.new_database()
    assert (await asyncio.to_thread(cli, "move", url)).status == 0
    assert not queue_files(killed)
    os.environ["KITHBOT_DATABASE_URL"] = url
    await assert_both_are_answered(telegram)


@pytest.mark.sqlite
def test_another_file_with_the_name_of_the_old_queue_is_kept(home):
    sql(home / "kithbot-queue.db", "CREATE TABLE mine (x)")
    assert cli("agent", "list").status == 0
    assert sql(home / "kithbot-queue.db", "SELECT count(*) FROM mine") == [(0,)]


@pytest.mark.slow
async def test_a_chat_neither_imports_dbos_nor_makes_a_queue_file(home, model):
    outcome = await piped_chat(["hello"], PYTHONPROFILEIMPORTTIME="1")
    assert "hello" in outcome.out
    imported = {line.rpartition("|")[2].strip() for line in outcome.err.splitlines()}
    assert "sqlalchemy" in imported and "dbos" not in imported
    assert not queue_files(home)


async def test_a_job_runs_once_at_a_time_and_once_more_for_all_that_came_meanwhile():
    engine, started, release = LocalEngine(), asyncio.Queue(), asyncio.Event()

    async def job(name, row_id):
        started.put_nowait(row_id)
        await release.wait()

    await engine.start(job)
    await engine.enqueue(Queue.TURNS, "answer", 1)
    assert await started.get() == 1
    for row_id in (1, 1, 1, 2):
        await engine.enqueue(Queue.TURNS, "answer", row_id)
    assert await started.get() == 2 and started.empty()
    release.set()
    await engine.idle(Queue.TURNS)
    assert started.get_nowait() == 1 and started.empty()


async def test_a_full_queue_holds_up_no_other_and_stopping_starts_nothing_more():
    engine, started = LocalEngine(), asyncio.Queue()
    tasks_before = asyncio.all_tasks()

    async def job(name, row_id):
        started.put_nowait(name)
        await asyncio.Future()

    await engine.start(job)
    for row_id in range(Queue.BACKGROUND.value + 3):
        await engine.enqueue(Queue.BACKGROUND, "note", row_id)
    await engine.enqueue(Queue.TURNS, "answer", 1)
    expected = ["note"] * Queue.BACKGROUND.value + ["answer"]
    assert [await started.get() for _ in expected] == expected
    await engine.stop(grace_seconds=0)
    assert started.empty() and asyncio.all_tasks() == tasks_before
