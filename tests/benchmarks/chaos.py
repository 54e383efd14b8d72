"""The long chaos run: `python -m tests.benchmarks.chaos [--postgres] [--seed N]`."""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from contextlib import nullcontext

from tests.benchmarks.common import scratch_settings
from tests.chaos import Chaos
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.postgres import PostgresServer


async def main(options):
    async with (
        FakeTelegram().serving() as telegram,
        FakeSlack().serving() as slack,
        FakeModel().serving() as model,
    ):
        with (
            scratch_settings(model),
            PostgresServer.running(durable=True) if options.postgres else nullcontext() as server,
            tempfile.NamedTemporaryFile("w", prefix="chaos-", suffix=".log", delete=False) as log,
        ):
            print(f"The bot's log is {log.name}", flush=True)
            if server:
                os.environ["KITHBOT_DATABASE_URL"] = server.new_database()
            chaos = Chaos(telegram, slack, model, log, seed=options.seed, postgres=server)
            started = time.monotonic()
            report = await chaos.run(options.people, options.messages, options.faults)
    print(f"{report.acknowledged} messages in {time.monotonic() - started:.0f} s")
    print(f"Faults: {dict(report.faults)}")
    print(f"Doubled where a send's outcome was unknown: {report.doubled_unsure}")
    print(f"Largest process at 70%, 80%, 90% and 100% of the run: {report.memory_mib} MiB")
    print(f"Failures: {report.failures or 'none'}")
    return bool(report.failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--postgres", action="store_true")
    for name, default in (("seed", 1), ("people", 500), ("messages", 5_000), ("faults", 20)):
        parser.add_argument(f"--{name}", type=int, default=default)
    sys.exit(asyncio.run(main(parser.parse_args())))
