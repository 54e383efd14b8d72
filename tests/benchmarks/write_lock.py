"""How long large inputs keep another process from writing, beside a real `kithbot serve`."""

import asyncio
import os
import sqlite3
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path

from tests.benchmarks.moving_in import notes
from tests.benchmarks.served import fakes, serving
from tests.fakes.workspaces import folder
from tests.harness import process, sql

POLL_SECONDS = 0.005


def database():
    return Path(os.environ["KITHBOT_HOME"], "kithbot.db")


def longest_wait(running):
    """Take the write lock again and again as a bot does, and return the longest wait for it."""
    longest = 0
    with closing(sqlite3.connect(database(), timeout=0, isolation_level=None)) as connection:
        asked = time.perf_counter()
        while running:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                time.sleep(POLL_SECONDS)
                continue
            connection.execute("ROLLBACK")
            longest = max(longest, time.perf_counter() - asked)
            time.sleep(4 * POLL_SECONDS)
            asked = time.perf_counter()
    return max(longest, time.perf_counter() - asked)


def size():
    [(pages,)], [(each,)] = (sql(database(), f"PRAGMA page_{what}") for what in ("count", "size"))
    return pages * each


@asynccontextmanager
async def measured(label):
    running, started, before = [True], time.perf_counter(), size()
    waiting = asyncio.create_task(asyncio.to_thread(longest_wait, running))
    try:
        yield
    finally:
        running.clear()
    took, grown = time.perf_counter() - started, (size() - before) / 1e6
    print(f"{label}: {took:.1f} s, longest wait {await waiting:.2f} s, {grown:.1f} MB", flush=True)


async def command(*arguments):
    child = await process(*map(str, arguments))
    _, errors = await child.communicate()
    assert child.returncode == 0, errors


async def main():
    async with fakes() as (telegram, _, scratch), serving():

        async def ask(who, text):
            before = len(telegram.texts(str(who)))
            telegram.leave(telegram.message(who, text))
            while len(telegram.texts(str(who))) == before:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            return telegram.texts(str(who))[-1]

        for who in (1, 2, 3):
            await ask(who, "hello")
        async with measured("A reply behind 100 messages of 2,048 lines, with no rate limit"):
            for _ in range(100):
                telegram.leave(telegram.message(1, "a\n" * 2_048, room=1, mention=False))
            await ask(2, "hello")
        source = folder(dict(notes()), scratch / "workspace")
        async with measured("Importing 1,000 notes"):
            await command("import", source, "--user", "telegram:3")
        prose = "".join(note.read_text() for note in sorted(source.glob("memory/*.md"))[:250])
        (scratch / "long.md").write_text(prose[:1_000_000])
        async with measured("Adding a document of 1,000,000 characters"):
            await command("knowledge", "add", scratch / "long.md")
        code = (await ask(2, "/link")).split("link ")[1].split()[0]
        await ask(3, f"/link {code}")
        await asyncio.sleep(1)
        async with measured("Linking the account with the 1,000 notes"):
            assert "are linked" in await ask(2, "/yes")


if __name__ == "__main__":
    asyncio.run(main())
