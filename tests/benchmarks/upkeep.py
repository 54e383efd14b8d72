"""Backup, restore, expiry and a turn's metrics: python -m tests.benchmarks.upkeep [--postgres]"""

import asyncio
import logging
import os
import random
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, redirect_stderr
from datetime import timedelta
from pathlib import Path

from bot.runtime import metrics
from bot.runtime.logs import about_turn, set_up_logging
from context.chat import conversations, turns
from context.chat.conversations import Place
from context.chat.turns import State, TurnKind
from context.clock import Clock
from context.features.removal import expiry
from context.search import index
from context.spending.usage import Usage
from context.startup import open_database
from context.storage import backup, restore, schema
from tests.benchmarks.common import person_with
from tests.postgres import PostgresServer

PEOPLE, TURNS_EACH = 40, 500


@contextmanager
def timed(what):
    started = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - started:.2f} s", flush=True)


async def add_history(db, name):
    chance = random.Random(name)
    scope = (await person_with(db, name, {})).scope
    async with db.write() as tx:
        place = Place("bench", name)
        talk = await conversations.find_or_create(tx, scope.agent_id, scope.owner_id, place)
        turn = {"conversation_id": talk.id, "kind": "chat", "state": "done", "sent_at": tx.now}
        made = await tx.all(schema.turns.insert().returning(schema.turns.c.id), [turn] * TURNS_EACH)
        said = [
            {"turn_id": row.id, "step": step, "role": role, "sent_at": tx.now}
            | {"text": " ".join(f"word{chance.randrange(5000)}" for _ in range(15))}
            for row in made
            for step, role in enumerate(("user", "assistant"))
        ]
        await tx.change(schema.messages.insert(), said)
        # Indexed at one go, then shared out among the turns.
        first, text = min(row.id for row in made), "\n".join(each["text"] for each in said)
        await index.add_message(tx, talk, first, name, text, tx.now)
        theirs = schema.lines.update().where(schema.lines.c.turn_id == first)
        await tx.change(theirs.values(turn_id=first + (schema.lines.c.number - 1) // 2))
        return await turns.create(tx, talk, TurnKind.CHAT, State.DONE)


def time_instruments(turn, rounds=10_000):
    set_up_logging("INFO", as_json=True)
    with Path(os.devnull).open("w") as nowhere, redirect_stderr(nowhere):
        started = time.process_time()
        for _ in range(rounds):
            with metrics.timed(metrics.JOBS, "answer"), about_turn(turn.id):
                with metrics.timed(metrics.MODEL_CALLS, "model", "chat"):
                    metrics.count_usage(Usage("model", 100, 40, 10, 0.01))
                metrics.turn_ended(turn, State.DONE, turn.sent_at)
    logging.disable()
    print(f"a turn's metrics and log line: {(time.process_time() - started) / rounds * 1e6:.0f} µs")


async def main(folder, location):
    file = folder / "backup.db"
    async with open_database(location, Clock()) as db:
        for number in range(PEOPLE):
            turn = await add_history(db, f"person{number}")
        with timed(f"backup of {PEOPLE * TURNS_EACH:,} turns"):
            await backup.save(db, file)
    with timed(f"restore of {file.stat().st_size / 1e6:.0f} MB over them"):
        backup.verify(file)
        await restore.restore(file, location, folder, Clock())
    async with open_database(location, Clock()) as db, db.write() as tx:
        before = tx.now + timedelta(days=1)
        found = await expiry.find(tx, before, 200)
        with timed("expiry of 200 turns"):
            await expiry.remove(tx, found, before)
    time_instruments(turn)
    print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        where = scratch / "kithbot.db"
        if "--postgres" in sys.argv:
            where = stack.enter_context(PostgresServer.running(durable=True)).new_database()
        asyncio.run(main(scratch, where))
