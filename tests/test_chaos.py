"""A short chaos run on each database. `tests.benchmarks.chaos` is the long one."""

import asyncio
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests.chaos.run import Chaos
from tests.postgres import IS_INSTALLED, PostgresServer

pytestmark = [pytest.mark.slow, pytest.mark.timeout(480), pytest.mark.sqlite]


async def survives(fakes, **options):
    """A failure keeps its logs, outside the folders that later runs of pytest delete."""
    chaos = Chaos(*fakes, Path(tempfile.mkdtemp(prefix="kithbot-chaos-")), seed=1, **options)
    print(f"The logs are in {chaos.folder}")
    report = await chaos.run(people=40, messages=160, faults=5, seconds=300)
    assert not report.failures and report.acknowledged == 160, chaos.evidence(most=10)
    shutil.rmtree(chaos.folder)


async def test_on_sqlite(telegram, slack, model, home):
    await survives((telegram, slack, model))


@pytest.mark.skipif(not IS_INSTALLED, reason="Postgres is not installed")
async def test_on_postgres(telegram, slack, model):
    with PostgresServer.running() as server:
        os.environ["KITHBOT_DATABASE_URL"] = server.new_database()
        await survives((telegram, slack, model), postgres=server, lease_seconds=5)


async def test_a_process_that_ends_by_itself_fails_the_run(telegram, slack, model, home, tmp_path):
    async def terminate_once_it_answers():
        await telegram.until(lambda: telegram.posts, 120)
        chaos.processes.servers["a"].send(signal.SIGTERM)

    chaos = Chaos(telegram, slack, model, tmp_path, seed=1)
    run = chaos.run(people=3, messages=9, faults=0)
    report, _ = await asyncio.gather(run, terminate_once_it_answers())
    assert [name for name, _ in report.failures["ended_by_itself"]] == ["a"]
    assert "a ended with status 0" in (tmp_path / "report").read_text()
