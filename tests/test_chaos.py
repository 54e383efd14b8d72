"""A short chaos run on each database. `tests.benchmarks.chaos` is the long one."""

import asyncio
import os

import psutil
import pytest

from tests.chaos import Chaos
from tests.postgres import IS_INSTALLED, PostgresServer

pytestmark = [pytest.mark.slow, pytest.mark.timeout(420), pytest.mark.sqlite]


async def survives(fakes, folder, **options):
    with (folder / "log").open("w") as log:
        report = await Chaos(*fakes, log, seed=1, **options).run(people=40, messages=160, faults=5)
    assert not report.failures, (folder / "log").read_text()[-5_000:]
    assert report.acknowledged == 160


async def test_on_sqlite(telegram, slack, model, home, tmp_path):
    await survives((telegram, slack, model), tmp_path)


@pytest.mark.skipif(not IS_INSTALLED, reason="Postgres is not installed")
async def test_on_postgres(telegram, slack, model, tmp_path):
    with PostgresServer.running() as server:
        os.environ["KITHBOT_DATABASE_URL"] = server.new_database()
        await survives((telegram, slack, model), tmp_path, postgres=server, lease_seconds=5)


async def test_a_process_that_ends_by_itself_fails_the_run(telegram, slack, model, home, tmp_path):
    async def terminate_once_it_answers():
        await telegram.until(lambda: telegram.posts, 120)
        (server,) = (each for each in psutil.Process().children() if "serve" in each.cmdline())
        server.terminate()

    with (tmp_path / "log").open("w") as log:
        run = Chaos(telegram, slack, model, log, seed=1).run(people=3, messages=9, faults=0)
        report, _ = await asyncio.gather(run, terminate_once_it_answers())
    assert [name for name, _ in report.failures["ended_by_itself"]] == ["a"]
