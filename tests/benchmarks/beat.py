"""A beat over many people with nothing due: python -m tests.benchmarks.beat

Everyone follows the agent's HEARTBEAT.md and has a beat planned within the next hours. What is
timed is the running bot's whole sweep, which is all that it does for them until one falls due.
"""

import asyncio
import os
import time
from datetime import timedelta
from statistics import median

from bot.turns.sweep import sweep
from context.heartbeat.state import BEAT
from context.people import agents
from context.people.owners import Access
from context.storage import scheduler, schema
from tests.benchmarks.common import scripted_bot
from tests.fakes.days import MONDAY, meet, put

SWEEPS, FALLING_DUE = 200, 200
FIRST_ID = 1_000


async def add_people(bot, ids):
    (account,) = bot.services.adapters
    async with bot.services.db.write() as tx:
        agent = {"agent_id": (await agents.named(tx, None)).id}
        rows = {
            schema.owners: lambda n: {
                "id": n,
                "kind": "person",
                "seen_at": tx.now,
                "created_at": tx.now,
                **agent,
            },
            schema.identities: lambda n: {
                "owner_id": n,
                "kind": "person",
                "access": Access.APPROVED,
                "handle": f"telegram:{n}",
            },
            schema.conversations: lambda n: {
                "owner_id": n,
                "account": account,
                "chat": str(n),
                "thread": "",
                **agent,
            },
            schema.heartbeats: lambda n: {"id": n, "owner_id": n, **agent},
            schema.checks: lambda n: {"heartbeat_id": n, "key": "todo_inbox"},
        }
        for table, row in rows.items():
            await tx.change(table.insert(), [row(n) for n in ids])
        later = {n: tx.now + timedelta(hours=1, seconds=n % 14_400) for n in ids}
        await scheduler.replan_many(tx, BEAT, later)


async def milliseconds(work):
    start = time.perf_counter()
    await work
    return (time.perf_counter() - start) * 1_000


async def main():
    async with scripted_bot() as (bot, model):
        bot.clock.move_to(MONDAY)
        await meet(bot, 1)
        await put(bot, "- todo_inbox (every 4 hours)", "--agent", "assistant")
        for before, people in ((0, 10_000), (10_000, 100_000)):
            await add_people(bot, range(FIRST_ID + before, FIRST_ID + people))
            start = time.process_time()
            times = [await milliseconds(sweep(bot.services)) for _ in range(SWEEPS)]
            cpu = (time.process_time() - start) * 1_000 / SWEEPS
            print(
                f"{people:,} people, nothing due: median {median(times):.1f} ms, "
                f"most {max(times):.1f} ms, {cpu:.1f} ms of CPU, {len(model.requests)} model calls"
            )

        async with bot.services.db.write() as tx:
            due = dict.fromkeys(range(FIRST_ID, FIRST_ID + FALLING_DUE), tx.now)
            await scheduler.replan_many(tx, BEAT, due)
        start, ran = time.process_time(), "SELECT 1 FROM checks WHERE last_run IS NOT NULL"
        while len(bot.sql(ran)) < FALLING_DUE:
            await bot.drain()
        print(
            f"one person's due check, with nothing new: "
            f"{(time.process_time() - start) * 1_000 / FALLING_DUE:.0f} ms of CPU, "
            f"{len(model.requests)} model calls"
        )
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")


if __name__ == "__main__":
    asyncio.run(main())
