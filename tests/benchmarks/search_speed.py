"""Search time for one large memory among 1,000 people.

python -m tests.benchmarks.search_speed LOCOMO.json [LINES]
"""

import asyncio
import random
import sys
import time
from datetime import date, timedelta

import numpy as np
import psutil

from bot.features.search.finder import Finder
from bot.features.search.indexer import adopt
from context.search import vectors
from context.search.lookup import packed
from tests.benchmarks.common import percentile, person_with, read_locomo, scratch_database

PEOPLE = 1_000
QUERIES = 500


def notes_from(lines, count, chance):
    """Runs of real lines, spread over three years."""
    days = min(1_095, max(count // 50, 1))
    size = -(-count // days)
    starts = (chance.randrange(len(lines) - size) for _ in range(days))
    first = date(2022, 1, 1)
    return {
        f"memory/{first + timedelta(day)}.md": lines[start : start + size]
        for day, start in enumerate(starts)
    }


async def embed_all(db, embedder):
    """Each distinct line is embedded once, which saves hours and gives the same vectors."""
    known = {}
    await adopt(db, embedder)
    while True:
        async with db.write() as tx:
            if not (batch := await vectors.next_batch(tx, 5_000, 0)):
                return
            texts = batch.texts
            if new := list(set(texts) - set(known)):
                known |= zip(new, await embedder.embed(new, batch.scope), strict=True)
            await vectors.save(tx, embedder.model, batch, np.array([known[t] for t in texts]))


async def main(path, line_count):
    conversations, chance = list(read_locomo(path)), random.Random(1)
    lines = [line for c in conversations for note in c.notes.values() for line in note]
    questions = chance.sample([q for c in conversations for q, _, _ in c.questions], QUERIES)
    async with scratch_database() as db:
        for number in range(1, PEOPLE):
            await person_with(db, f"p{number}", notes_from(lines, line_count // PEOPLE, chance))
        person = await person_with(db, "large", notes_from(lines, line_count, chance))
        await embed_all(db, Finder(db, "local").embedder)
        for embeddings in ("off", "local"):
            finder, times = Finder(db, embeddings), []
            for question in questions:
                start = time.perf_counter()
                packed(await finder.find(person, question, patience=60), 4_000)
                times.append(1000 * (time.perf_counter() - start))
            print(
                f"embeddings {embeddings}: p50 {percentile(times, 50):.1f} ms, "
                f"p95 {percentile(times, 95):.1f} ms, first {times[0]:.0f} ms, "
                f"process {psutil.Process().memory_info().rss / 2**20:.0f} MiB"
            )
        print(f"database {db.location.stat().st_size / 2**20:.0f} MiB")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 50_000))
