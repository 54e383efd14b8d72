"""Evidence recall on LoCoMo: python -m tests.benchmarks.recall LOCOMO.json [EMBEDDINGS...]

"Search" is the share of a question's evidence among 4,000 characters of results. "Prompt" is the
share in the block that recall adds to the question, of at most 2,500 characters with its labels.
Each is given for the first three conversations, on which recall was tuned, and then for the rest.
"Small talk" is the share of the messages in small_talk.txt to which recall adds anything.
"""

import asyncio
import sys
from collections import defaultdict
from itertools import product
from statistics import mean

from bot.features.search import recall
from bot.features.search.finder import Finder
from bot.features.search.indexer import adopt, catch_up
from context.search.citations import abbreviated
from context.search.lookup import packed
from tests.benchmarks.chats import SMALL_TALK, share_shown, stored
from tests.benchmarks.common import read_locomo, scratch_database

RETURNED_CHARS, PROMPT_CHARS = 4_000, 2_500
TUNED_ON = 3
CATEGORIES = {1: "multi-hop", 2: "time", 3: "inference", 4: "single fact"}


async def recalled(finder, chat, message):
    found = await finder.find_all(chat.workspace, message, patience=60, only_relevant=True)
    lines = recall.lines_for(found.memory, lambda hit: False, recall.RECALLED_CHARS)
    assert len(abbreviated(recall.block(lines))) <= PROMPT_CHARS
    return lines


def percentages(groups):
    return " and ".join(f"{mean(shares):.1%}" for shares in groups.values())


async def report(finder, chats):
    searched, prompted, by_category = defaultdict(list), defaultdict(list), defaultdict(list)
    added = []
    for number, chat in enumerate(chats):
        for question, category, evidence in chat.questions:
            hits = await finder.find(chat.workspace, question, patience=60)
            by_category[category].append(share_shown(evidence, packed(hits, RETURNED_CHARS)))
            searched[number < TUNED_ON].append(by_category[category][-1])
            lines = await recalled(finder, chat, question)
            prompted[number < TUNED_ON].append(share_shown(evidence, lines))
        added += [bool(await recalled(finder, chat, message)) for message in SMALL_TALK]
    parts = ", ".join(
        f"{CATEGORIES[key]} {mean(by_category[key]):.1%}" for key in sorted(by_category)
    )
    return (
        f"search {percentages(searched)} ({parts}), prompt {percentages(prompted)}, "
        f"small talk {mean(added):.1%}"
    )


async def measure(conversations, embeddings, *, as_transcript, is_short):
    async with scratch_database() as db:
        finder = Finder(db, embeddings)
        chats = [
            await stored(db, f"p{n}", each, as_transcript=as_transcript, is_short=is_short)
            for n, each in enumerate(conversations)
        ]
        if finder.embedder:
            await adopt(db, finder.embedder)
            async for _ in catch_up(db, finder.embedder):
                pass
        form = "short messages" if is_short else "whole turns"
        place = "transcripts" if as_transcript else "notes"
        print(
            f"embeddings {embeddings}, {form} in {place}: {await report(finder, chats)}", flush=True
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    locomo = list(read_locomo(sys.argv[1]))
    settings = sys.argv[2:] or ["off", "local"]
    for setting, is_short, as_transcript in product(settings, [False, True], [False, True]):
        asyncio.run(measure(locomo, setting, as_transcript=as_transcript, is_short=is_short))
