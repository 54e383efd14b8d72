"""Chat reply time in `kithbot serve`: idle, and with 50 tasks running on a slow model."""

import asyncio
import itertools
import random
import statistics
import time

from tests.benchmarks.common import percentile
from tests.benchmarks.served import fakes, operate, serving
from tests.fakes.model import call

PROJECTS, TASKS_EACH, REPLIES = 10, 5, 100
STEP_SECONDS = (3, 7)
numbers, chance = itertools.count(), random.Random(1)


async def slow_step(_request):
    await asyncio.sleep(chance.uniform(*STEP_SECONDS))
    return call("remember", text=f"step {next(numbers)}")


async def reply_times(telegram, who):
    """In milliseconds, from a message's arrival to its reply's, with a model that is instant."""
    times = []
    for _ in range(REPLIES):
        text, started = f"ping {next(numbers)}.", time.perf_counter()
        telegram.leave(telegram.message(who, text))
        await telegram.post_with(text)
        times.append(1_000 * (time.perf_counter() - started))
        await asyncio.sleep(0.2)
    return times


async def main():
    async with fakes() as (telegram, model, _):
        rooms = range(1, PROJECTS + 1)
        for room in rooms:
            await operate("project", "create", f"site{room}", "--room", telegram.room(room))
        async with serving():
            await telegram.send(1, "warm up")
            await telegram.post_with("warm up")
            idle = await reply_times(telegram, 2)

            model.will(*[slow_step] * 5_000, purpose="task")
            for room, number in itertools.product(rooms, range(TASKS_EACH)):
                await telegram.send(1, f"/task Job {number}", room=room)
            await model.until(lambda: len(model.seen("task")) >= 2 * PROJECTS * TASKS_EACH)
            busy = await reply_times(telegram, 3)
            assert (await operate("status", "--json")).count(" - Job") == PROJECTS * TASKS_EACH
    for name, times in (("Idle", idle), (f"{PROJECTS * TASKS_EACH} tasks", busy)):
        print(
            f"{name}: median {statistics.median(times):.0f} ms, p95 {percentile(times, 95):.0f} ms"
        )


if __name__ == "__main__":
    asyncio.run(main())
