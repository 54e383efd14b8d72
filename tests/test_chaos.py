"""A short chaos run on each database. `tests.benchmarks.chaos` is the long one."""

import os

import pytest

from tests.chaos import Chaos
from tests.postgres import IS_INSTALLED, PostgresServer

pytestmark = [pytest.mark.timeout(420), pytest.mark.sqlite]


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
        await survives((telegram, slack, model), tmp_path, postgres=server)
