"""Evidence recall on LoCoMo: python -m tests.benchmarks.recall LOCOMO.json [EMBEDDINGS...]"""

import asyncio
import sys
from collections import defaultdict
from statistics import mean

from bot.features.search.finder import Finder
from bot.features.search.indexer import adopt, catch_up
from context.search.lookup import packed
from tests.benchmarks.common import person_with, read_locomo, scratch_database

RETURNED_CHARS = 4_000
CATEGORIES = {1: "multi-hop", 2: "time", 3: "inference", 4: "single fact"}


async def measure(conversations, embeddings):
    shares = defaultdict(list)
    async with scratch_database() as db:
        finder = Finder(db, embeddings)
        people = [await person_with(db, f"p{n}", c.notes) for n, c in enumerate(conversations)]
        if finder.embedder:
            await adopt(db, finder.embedder)
            async for _ in catch_up(db, finder.embedder):
                pass
        for person, conversation in zip(people, conversations, strict=True):
            for question, category, evidence in conversation.questions:
                hits = packed(await finder.find(person, question, patience=60), RETURNED_CHARS)
                found = evidence & {(hit.path, hit.line) for hit in hits}
                shares[category].append(len(found) / len(evidence))
    every = [share for each in shares.values() for share in each]
    parts = ", ".join(f"{CATEGORIES[key]} {mean(shares[key]):.1%}" for key in sorted(shares))
    print(f"embeddings {embeddings}: {mean(every):.1%} over {len(every)} questions ({parts})")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for setting in sys.argv[2:] or ["off", "local"]:
        asyncio.run(measure(list(read_locomo(sys.argv[1])), setting))
