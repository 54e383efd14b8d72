"""What costly files cost the bot and a bystander, in a real `kithbot serve`.

Run with `python -m tests.benchmarks.documents`.
"""

import asyncio
import time
from contextlib import suppress
from itertools import count

import psutil

from tests.benchmarks.served import fakes, serving
from tests.fakes import documents

MIB = 2**20
FILES = {
    "strokes.pdf": documents.pdf_of_strokes,
    "drawings.pdf": documents.pdf_of_drawings,
    "paragraphs.docx": documents.docx_of_paragraphs,
    "breaks.html": documents.html_of_breaks,
    "ordinary.pdf": lambda: documents.pdf(["Buy milk"]),
}
_people = count(100)


async def _until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


async def _hello(telegram):
    """Time the reply to a new person."""
    who, started = next(_people), time.monotonic()
    await telegram.send(who, "hello")
    await _until(lambda: telegram.texts(telegram.direct_chat(who)))
    return time.monotonic() - started


async def _while_reading(telegram, bot, name, data):
    who, started = next(_people), time.monotonic()
    replies, waits, peaks = lambda: telegram.texts(telegram.direct_chat(who)), [], [0, 0]

    async def bystanders():
        while True:
            waits.append(await _hello(telegram))
            await asyncio.sleep(0.5)

    def has_ended():
        with suppress(psutil.Error):
            children = sum(each.memory_info().rss for each in bot.children())
            peaks[:] = max(peaks[0], bot.memory_info().rss), max(peaks[1], children)
        return replies()

    before = bot.memory_info().rss
    await telegram.send_file(who, name, data, "application/octet-stream")
    others = asyncio.create_task(bystanders())
    await _until(has_ended)
    others.cancel()
    print(
        f"{name}: {time.monotonic() - started:.1f} s; bot {(peaks[0] - before) / MIB:+.0f} MiB, "
        f"child {peaks[1] / MIB:.0f} MiB; slowest bystander {max(waits, default=0):.2f} s; "
        f"{replies()[-1].partition('📎')[2] or 'read'}"
    )


async def _stopping(telegram, bot):
    await telegram.send_file(1, "a.pdf", documents.pdf_of_drawings(), "application/pdf")
    await _until(bot.children)
    await asyncio.sleep(1)
    started = time.monotonic()
    await telegram.send(1, "/stop")
    await _until(lambda: not bot.children())
    print(f"stop: the child had ended after {time.monotonic() - started:.2f} s")


async def main():
    async with fakes() as (telegram, _, _), serving():
        await _hello(telegram)
        (bot,) = psutil.Process().children()
        for name, make in FILES.items():
            await _while_reading(telegram, bot, name, make())
        await _stopping(telegram, bot)


if __name__ == "__main__":
    asyncio.run(main())
