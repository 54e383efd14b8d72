"""The long chaos run: `python -m tests.benchmarks.chaos [--postgres] [--messages N]`."""

import argparse
import asyncio
import math
import os
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from tests.benchmarks.common import scratch_settings
from tests.chaos.heavy import HeavyUsers
from tests.chaos.run import Chaos
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.postgres import PostgresServer

_PROGRESS_SECONDS = 30


async def main(options):
    folder = Path(tempfile.mkdtemp(prefix="kithbot-chaos-"))
    print(f"The logs are in {folder}", flush=True)
    async with (
        FakeTelegram().serving() as telegram,
        FakeSlack().serving() as slack,
        FakeModel().serving() as model,
    ):
        with (
            scratch_settings(model),
            PostgresServer.running(durable=True) if options.postgres else nullcontext() as server,
        ):
            if server:
                os.environ["KITHBOT_DATABASE_URL"] = server.new_database()
            chaos = Chaos(telegram, slack, model, folder, seed=options.seed, postgres=server)
            report = await play(chaos, options)
    print(f"{report.acknowledged:,} messages in {chaos.journal.now():.0f} s", end="; ")
    print(f"the fakes and the checker took {time.process_time():.0f} s of CPU")
    print(*report.summary(), sep="\n")
    for name, found in report.failures.items():
        print(*(f"{name}: {each}" for each in found[:5]), sep="\n")
    print(f"The report and the logs are in {folder}")
    return bool(report.failures) or report.acknowledged < options.messages


async def play(chaos, options):
    heavy = HeavyUsers(chaos)
    if options.rounds:
        # Heavy users meet the rate limit that a deployment has by default.
        del os.environ["KITHBOT_RATE_LIMIT"]
        os.environ.update(heavy.settings)
        await heavy.fill_room(options.room)
    progress = asyncio.create_task(show_progress(chaos))
    try:
        return await chaos.run(
            options.people,
            options.messages,
            options.faults,
            at_once=options.at_once,
            heavy=heavy.inputs(options.rounds),
            seconds=60 * options.minutes - chaos.journal.now(),
        )
    finally:
        progress.cancel()


async def show_progress(chaos):
    report, before = chaos.report, 0
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        rate, before = (report.acknowledged - before) / _PROGRESS_SECONDS, report.acknowledged
        under_way = [each.name for each in report.faults + report.heavy if each.end == math.inf]
        print(
            f"{chaos.journal.now():5.0f} s: {before:,} messages, {rate:.1f} a second; "
            f"{len(report.faults) - 1} faults, {len(report.heavy)} heavy inputs, "
            f"{len(report.stalls)} stalls, {len(report.ended_by_itself)} ended by themselves; "
            f"{sum(report.cpu_seconds.values()):.0f} s of CPU, "
            f"{chaos.processes.largest_mib()} MiB; "
            f"under way: {', '.join(under_way) or 'nothing'}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--postgres", action="store_true", help="three processes on Postgres")
    for name, default, meaning in (
        ("seed", 1, "decides the faults, and who waits for an answer"),
        ("people", 500, "bystanders"),
        ("messages", 20_000, "from all bystanders together"),
        ("at-once", 40, "bystanders who wait for an answer at any moment"),
        ("faults", 20, "kills, outages and the like"),
        ("rounds", 2, "times that each heavy input is sent"),
        ("room", 100_000, "messages in the room where `forget` is used"),
        ("minutes", 37, "after which nothing more is sent, and the run is judged as far as it got"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, help=meaning)
    options = parser.parse_args()
    if options.messages % options.people:
        parser.error("--messages must be a multiple of --people")
    sys.exit(asyncio.run(main(options)))
