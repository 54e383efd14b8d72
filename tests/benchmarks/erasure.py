"""Exporting and erasing a long history: python -m tests.benchmarks.erasure [--postgres]"""

import asyncio
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from unittest import mock

from bot.features.memory import actions as memory
from bot.features.removal import actions as removal
from context.clock import Clock
from context.files import store
from context.files.revisions import Origin
from context.people import agents, owners
from context.people.owners import Kind
from context.startup import open_database
from context.storage.scope import Scope
from context.workspace.workspace import Workspace
from tests.benchmarks import history
from tests.postgres import PostgresServer

TURNS, ROOM_LINES = 50_000, 600


async def workspace(tx):
    person = await owners.find(tx, Kind.PERSON, "telegram:1")
    return await Workspace.open(tx, await agents.named(tx, None), person)


async def add_room_memory(db):
    """Two people take turns to add a line to a room's memory."""
    async with db.write() as tx:
        own = (await workspace(tx)).scope
        room = await owners.find_or_create(tx, Kind.ROOM, "telegram:-1")
        other = await owners.find(tx, Kind.PERSON, "telegram:2")
        for number in range(ROOM_LINES):
            origin = Origin("command", (own.owner_id, other.id)[number % 2])
            line = f"- Item {number} was agreed"
            await store.append(tx, Scope(own.agent_id, room.id), "MEMORY.md", line, origin)


@asynccontextmanager
async def watched(db, what):
    """Report how long each write held the lock, and the longest stall of the event loop."""
    holds, stalls, write = [], [0], db.write

    @asynccontextmanager
    async def timed_write(*arguments):
        async with write(*arguments) as tx:
            began, cpu = time.perf_counter(), time.process_time()
            yield tx
        holds.append((time.perf_counter() - began, time.process_time() - cpu))

    async def tick():
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.005)
            stalls.append(time.perf_counter() - began - 0.005)

    ticking, began = asyncio.create_task(tick()), time.perf_counter()
    with mock.patch.object(db, "write", timed_write):
        yield
    await asyncio.sleep(0.01)
    ticking.cancel()
    print(
        f"{what}: {time.perf_counter() - began:.1f} s, {len(holds):,} writes, longest "
        f"{max(wall for wall, _ in holds):.3f} s, most CPU {max(cpu for _, cpu in holds):.3f} s, "
        f"longest stall {max(stalls):.3f} s",
        flush=True,
    )


async def main(location):
    with mock.patch.object(history, "_HEAVY_TURNS", TURNS):
        await history.fill(location, 2)
    async with open_database(location, Clock()) as db:
        await add_room_memory(db)
        async with watched(db, "Export"):
            await memory.export(db, workspace, "benchmark")
        async with watched(db, "Erasure, without the scrub"):
            async with db.write() as tx:
                person = (await workspace(tx)).owner
                await removal.begin(tx, person, "benchmark")
            await removal.finish(db, person.id)


if __name__ == "__main__":
    with ExitStack() as stack:
        if "--postgres" in sys.argv:
            where = stack.enter_context(PostgresServer.running(durable=True)).new_database()
        else:
            where = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "kithbot.db"
        asyncio.run(main(where))
