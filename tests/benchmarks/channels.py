"""Search and reply times in a direct chat, for people in none, one or all of 200 Slack channels.

python -m tests.benchmarks.channels LOCOMO.json [LINES]
"""

import asyncio
import itertools
import os
import random
import sys
import time
from datetime import timedelta

import psutil

from bot.settings import Settings
from context.chat import conversations
from context.chat.conversations import Place
from context.clock import Clock
from context.people import agents, owners
from context.search.keywords import POSITION_BITS
from context.search.terms import room_tokens, terms_of, token_prefix, tokens
from context.startup import open_database
from context.storage import paths, schema
from context.storage.scope import Scope
from tests.benchmarks.common import percentile, read_locomo, scratch_settings
from tests.fakes.model import FakeModel, call
from tests.fakes.slack import FakeSlack
from tests.harness import Bot

CHANNELS, THREAD_LINES, QUESTIONS = 200, 20, 150
ACCOUNT = "slack:UBOT"


async def fill(database, said, line_count, chance):
    """Store a year of threads, each a run of real lines. Channels take turns, as they would."""
    turn_ids = itertools.count(1)
    async with open_database(database, Clock()) as db:
        async with db.write() as tx:
            agent, rooms = await agents.named(tx, None), []
            for number in range(1, CHANNELS + 1):
                room = await owners.find_or_create(tx, owners.Kind.ROOM, f"slack:C{number}")
                rooms.append(await owners.save_card(tx, room, f"channel{number}"))
        # Each line's tokens are worked out once, for an owner whose prefix is then replaced.
        anyone, known = Scope(agent.id, 0), {}
        for text in said:
            terms = terms_of(text, "")
            known[text] = " ".join([*tokens(anyone, terms), *room_tokens(agent.id, terms)])
        rounds = line_count // THREAD_LINES // CHANNELS
        for turn in range(rounds):
            async with db.write() as tx:
                at = tx.now - timedelta(days=365 * (1 - turn / rounds))
                rows = {"turns": [], "messages": [], "lines": []}
                for room in rooms:
                    place = Place(ACCOUNT, room.handle.partition(":")[2], f"{at.timestamp():.6f}")
                    thread = await conversations.find_or_create(tx, agent.id, room.id, place)
                    start = chance.randrange(len(said) - THREAD_LINES)
                    for number, text in enumerate(said[start : start + THREAD_LINES], 1):
                        terms = known[text].replace(
                            token_prefix(anyone), token_prefix(thread.scope)
                        )
                        _add(rows, thread, next(turn_ids), number, text, terms, at)
                for name, listed in rows.items():
                    await tx.insert_all(schema.metadata.tables[name], listed)


def _add(rows, thread, turn_id, number, text, terms, at):
    turn = {"id": turn_id, "conversation_id": thread.id, "kind": "overheard", "state": "done"}
    rows["turns"].append(turn | {"sent_at": at})
    key = f"{ACCOUNT} {thread.chat} {at.timestamp() + number:.6f}"
    message = {"turn_id": turn_id, "step": 0, "role": "user", "event_key": key}
    rows["messages"].append(message | {"text": text.partition(": ")[2], "sent_at": at})
    line = {"id": ((2 * thread.id + 1) << POSITION_BITS) + 15 + number, **vars(thread.scope)}
    line |= {"path": paths.transcript(thread.id, at.date()), "day": at.date(), "number": number}
    rows["lines"].append(line | {"turn_id": turn_id, "section": "", "text": text, "terms": terms})


def spread(times):
    return f"p50 {percentile(times, 50):.0f} ms, p95 {percentile(times, 95):.0f} ms"


async def reply_times(slack, who, texts):
    times = []
    for text in texts:
        count, start = len(slack.posts), time.perf_counter()
        await slack.send(who, text)
        await slack.until(lambda count=count: len(slack.posts) > count)
        times.append(1000 * (time.perf_counter() - start))
    return times


async def search_times(slack, model, who, questions):
    """Time `memory_search` from the model's call to its next request, which has the results."""
    times = []

    def asking(question):
        def ask(_):
            times.append(time.perf_counter())
            return call("memory_search", query=question)

        return ask

    def answer(request):
        times[-1] = 1000 * (time.perf_counter() - times[-1])
        assert "#channel" in request.results[0]
        return "Done."

    for question in questions:
        model.will(asking(question), answer)
        await reply_times(slack, who, ["ok", "!new"])
    return times


async def main(path, line_count):
    talks, chance = list(read_locomo(path)), random.Random(1)
    said = [line[2:] for talk in talks for note in talk.notes.values() for line in note]
    questions = chance.sample([q for talk in talks for q, _, _ in talk.questions], QUESTIONS)
    async with FakeModel().serving() as model, FakeSlack().serving() as slack:
        with scratch_settings(model):
            database = Settings.parse(os.environ).database
            await fill(database, said, line_count, chance)
            print(f"{line_count:,} lines, {database.stat().st_size / 2**20:.0f} MiB", flush=True)
            people = {"no channel": 1, "one channel": 2, f"{CHANNELS} channels": 3}
            for number in range(1, CHANNELS + 1):
                slack.join(number, 3, *[2] * (number == 1))
                slack.set_channel(number, name=f"channel{number}")
            bot, model.otherwise = await Bot([slack]).start(), "I see."
            try:
                await measure(slack, model, people, questions)
            finally:
                await bot.stop()


async def measure(slack, model, people, questions):
    began = time.monotonic()
    times = await search_times(slack, model, 3, questions)
    print(f"memory_search in {CHANNELS} channels: {spread(times)}, first {times[0]:.0f} ms")
    for name, who in people.items():
        plain = await reply_times(slack, who, ["thanks!"] * 30)
        asked = await reply_times(slack, who, questions[:30])
        print(f"A reply in {name}: to small talk {spread(plain)}; to a question {spread(asked)}")
    calls = [each for each in slack.called("users.conversations") if each.get("user")]
    print(f"{len(calls)} calls on membership, for 3 people in {time.monotonic() - began:.0f} s")
    print(f"Process: {psutil.Process().memory_info().rss / 2**20:.0f} MiB")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1_000_000))
