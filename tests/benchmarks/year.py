"""The prompt after a year of daily use: python -m tests.benchmarks.year LOCOMO.json

The real bot talks to a scripted model, which notes six lines a day and keeps three of them.
"""

import asyncio
import itertools
import json
import re
import sys
from datetime import UTC, datetime
from statistics import median

from tests.benchmarks.common import read_locomo, scripted_bot

DAYS, MESSAGES_A_DAY = 365, 6
TOPICS = ["Family", "Work", "Health", "Travel", "Friends", "Hobbies", "Home", "Plans"]


def note(request):
    return "\n".join(f"- {said[:200]}" for said in re.findall(r"\] Alice: (.*)", request.said))


def distil(request):
    notes = re.findall(r"^(\d+): \(\S+\) - \S+ (.*)", request.said, re.MULTILINE)
    kept = [
        {"note": int(n), "section": TOPICS[len(text) % len(TOPICS)], "text": text}
        for n, text in notes[:3]
    ]
    return json.dumps({"add": kept})


def tokens_before_history(request):
    import litellm

    text = json.dumps(request.body["tools"]) + request.system + request.said
    return len(litellm.encode(model="gpt-4", text=text))


async def main(path):
    conversations = list(read_locomo(path))
    lines = (line for c in conversations for note in c.notes.values() for line in note)
    said = itertools.cycle(line.partition(": ")[2] for line in lines)
    async with scripted_bot() as (bot, model):
        bot.clock.move_to(datetime(2031, 1, 1, 12, tzinfo=UTC))
        model.will(*[note] * 2 * DAYS, purpose="note")
        model.will(*[distil] * 2 * DAYS, purpose="memory")
        model.will(*["Good to know."] * 20 * DAYS)
        for _ in range(DAYS):
            model.requests.clear()
            for text in itertools.islice(said, MESSAGES_A_DAY):
                await bot.ask(1, text)
            await bot.pass_time(minutes=10)
            await bot.pass_time(hours=23, minutes=50)
        for text in itertools.islice(said, MESSAGES_A_DAY):
            await bot.ask(1, text)
        await bot.pass_time(minutes=10)
        model.requests.clear()
        for question, _, _ in conversations[0].questions[:50]:
            await bot.ask(1, question)
        sizes = [tokens_before_history(request) for request in model.seen()]
        memory, index = await bot.file("MEMORY.md"), await bot.file("MEMORY-INDEX.md")
    print(f"tokens before history: median {median(sizes):.0f}, most {max(sizes)}")
    print(f"MEMORY.md {len(memory):,} characters, its index {len(index):,}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
