"""Reply time and throughput of real processes: `python -m tests.benchmarks.speed --help`."""

import argparse
import asyncio
import os
import statistics
import time
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress

import psutil

from bot.settings import Settings
from tests.benchmarks.common import percentile, scratch_settings
from tests.benchmarks.history import fill
from tests.fakes.model import FakeModel, held_until
from tests.fakes.telegram import FakeTelegram
from tests.harness import logged, process
from tests.postgres import PostgresServer, at_a_distance

_TURNS = 60
_NEWCOMERS_FROM = 1_000_000


@asynccontextmanager
async def started(command, name, **variables):
    child = await process(command, OPENAI_API_KEY=name, **variables)
    try:
        await logged(child, "Listening on")
        log = asyncio.create_task(child.stderr.read())
        yield psutil.Process(child.pid)
    finally:
        with suppress(ProcessLookupError):
            child.terminate()
        await child.wait()
    assert b"Traceback" not in await log


async def answered(telegram, people, text):
    before, start = len(telegram.posts), time.perf_counter()
    for who in people:
        telegram.leave(telegram.message(who, text))
    await telegram.until(lambda: len(telegram.posts) >= before + len(people), 300)
    return time.perf_counter() - start


def cpu(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


async def measure(telegram, model, processes, crowd):
    for _ in range(10):
        await answered(telegram, [1], "hello")
    times, before = [], cpu(processes)
    for number in range(_TURNS):
        times.append(1000 * await answered(telegram, [1], f"how is the garden, day {number}?"))
        await asyncio.sleep(0.1)
    print(
        f"One person, instant model: p50 {statistics.median(times):.0f} ms, "
        f"p95 {percentile(times, 95):.0f} ms, "
        f"{1000 * (cpu(processes) - before) / _TURNS:.0f} ms of CPU a turn"
    )

    async def after_a_second(_):
        await asyncio.sleep(1)
        return "Hello."

    model.otherwise, model.requests = after_a_second, []
    seconds = await answered(telegram, range(_NEWCOMERS_FROM, _NEWCOMERS_FROM + crowd), "hello")
    keys = [request.key for request in model.requests]
    print(
        f"{crowd} new people, 1 s model: {seconds:.1f} s, "
        f"largest process {max(each.memory_info().rss for each in processes) // 2**20} MiB, "
        f"turns by process {[keys.count(key) for key in sorted(set(keys))]}"
    )


async def take_over(telegram, model, worker):
    """Kills a worker that has its share of twenty turns."""
    model.will(*[held_until(release := asyncio.Event(), "Hello.")] * 20)
    model.otherwise, model.requests = "Hello.", []
    replies = asyncio.create_task(answered(telegram, range(1, 21), "hello"))
    await model.until(lambda: len(model.requests) == 20)
    worker.kill()
    killed_at = time.perf_counter()
    release.set()
    await replies
    print(
        f"A killed worker's {len(model.requests) - 20} turns were answered "
        f"in {time.perf_counter() - killed_at:.0f} s"
    )


async def main(options):
    async with FakeTelegram().serving() as telegram, FakeModel().serving() as model:
        with (
            scratch_settings(model),
            PostgresServer.running(durable=True) if options.postgres else nullcontext() as server,
        ):
            if server:
                os.environ["KITHBOT_DATABASE_URL"] = server.new_database()
            if options.people:
                await fill(Settings.parse(os.environ).database, options.people)
            async with AsyncExitStack() as stack:
                if options.distance is not None:
                    proxy = at_a_distance(os.environ["KITHBOT_DATABASE_URL"], options.distance)
                    os.environ["KITHBOT_DATABASE_URL"] = await stack.enter_async_context(proxy)
                commands = [started("serve", "0", **telegram.settings)]
                commands += [started("worker", str(n + 1)) for n in range(options.workers)]
                processes = [await stack.enter_async_context(each) for each in commands]
                await measure(telegram, model, processes, options.crowd)
                if options.workers:
                    await take_over(telegram, model, processes[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--workers", type=int, default=0, help="more processes, on Postgres")
    parser.add_argument("--distance", type=float, help="milliseconds added to a trip to Postgres")
    parser.add_argument("--crowd", type=int, default=200, help="how many new people write at once")
    parser.add_argument("--people", type=int, default=0, help="first give so many a year's history")
    asyncio.run(main(parser.parse_args()))
