"""Recall asks only for relevant hits, and gets the others too if one of them is clear."""

import random

from context.files import store
from context.files.revisions import OPERATOR
from context.people import agents, owners
from context.search import lookup
from context.storage.scope import Scope

WORDS = [*["tea", "garden", "work"] * 12, "Lisbon", "violin", "tomorrow", "dentist", "today"]
FILLER = "and so it was that we"


async def test_only_relevant_hits_are_those_of_a_whole_search(db):
    dice = random.Random(1)

    def sentence():
        return " ".join(dice.choices(WORDS, k=dice.randint(1, 4))) + dice.choice(".?")

    kept = left_out = clear = 0
    async with db.write() as tx:
        person = await owners.find_or_create(tx, owners.Kind.PERSON, "local:alice")
        scope, today = Scope((await agents.named(tx, None)).id, person.id), tx.now.date()
        for path in ("MEMORY.md", f"memory/{today}.md"):
            await store.write(tx, scope, path, "\n".join(sentence() for _ in range(40)), OPERATOR)
        # Long enough not to be small talk.
        for query in ["today?", *(f"{FILLER} {sentence()} {sentence()}" for _ in range(40))]:
            whole = await lookup.search(tx, [scope], query, today)
            relevant = await lookup.search(tx, [scope], query, today, only_relevant=True)
            if any(hit.clear for hit in whole):
                assert set(whole) <= set(relevant), query
                clear += 1
                continue
            assert relevant == [hit for hit in whole if hit.relevant], query
            kept, left_out = kept + len(relevant), left_out + len(whole) - len(relevant)
    assert kept and left_out and clear
