"""A team's first minutes in a real `kithbot serve`: replies while a channel's past is fetched."""

import asyncio
import os
import statistics
import time
from datetime import timedelta

from tests.benchmarks.served import fakes, serving
from tests.fakes.slack import FakeSlack
from tests.harness import sql

MESSAGES, THREADS, PEOPLE = 5_000, 10, 30


def fill(slack):
    for number in range(MESSAGES):
        at = slack.clock.now() - timedelta(days=29) * (1 - number / MESSAGES)
        text = f"Point {number} about the launch, the budget and what customers told us"
        root = slack.leave(slack.message(1 + number % PEOPLE, text, room=1, mention=False, at=at))
        if number < THREADS:
            slack.leave(slack.message(2, "Agreed", room=1, mention=False, at=at, thread_ts=root))


async def reply_seconds(slack, room=None):
    started, before = time.perf_counter(), len(slack.posts)
    await slack.send(1, "hello", room=room)
    await slack.until(lambda: len(slack.posts) > before)
    await asyncio.sleep(0.2)
    return time.perf_counter() - started - 0.2


def described(seconds):
    return f"median {statistics.median(seconds) * 1000:.0f} ms, most {max(seconds) * 1000:.0f} ms"


async def main():
    async with fakes() as (_, _, folder), FakeSlack().serving() as slack:
        del os.environ["TELEGRAM_BOT_TOKEN"]
        os.environ.update(slack.settings, KITHBOT_ACCESS="workspace")
        fill(slack)
        database = folder / "home" / "kithbot.db"
        async with serving():
            await slack.until(lambda: slack.sockets, 120)
            idle = [await reply_seconds(slack) for _ in range(21)][1:]
            started, busy = time.perf_counter(), []
            await slack.add_bot(1)
            while sql(database, "SELECT 1 FROM chores WHERE name IN ('backfill', 'profile')"):
                busy.append(await reply_seconds(slack))
            took = time.perf_counter() - started
            after = [[await reply_seconds(slack, room) for _ in range(10)] for room in (1, 2)]
            ((count,),) = sql(database, "SELECT count(*) FROM turns WHERE state = 'fetched'")
    assert count == MESSAGES + THREADS
    calls = sum(len(slack.called(f"conversations.{each}")) for each in ("history", "replies"))
    print(f"{count:,} messages in {took:.0f} s and {calls} calls")
    print(f"A reply before: {described(idle)}. Meanwhile: {described(busy)}")
    print(f"Then in that channel: {described(after[0])}. In a new one: {described(after[1])}")


if __name__ == "__main__":
    asyncio.run(main())
