"""Fills a database with a year of use, in bulk, as the bot would have stored it."""

import itertools
import random
import re
import time
from datetime import timedelta

from context.chat import conversations
from context.chat.conversations import Place
from context.people import agents, owners
from context.search.keywords import POSITION_BITS
from context.search.terms import terms_of, tokens
from context.startup import open_database
from context.storage import schema
from context.workspace.workspace import Workspace
from tests.fakes.telegram_api import BOT
from tests.harness import MovableClock

_WORDS = re.findall(r"\w+", "garden how day train dentist budget recipe holiday report boat rain")
_USUAL_TURNS = 52
_HEAVY_TURNS = 3_650
"""Everyone wrote once a week. The first person, whose replies are timed, wrote ten times a day."""


async def fill(database, people):
    started, chance, turn_ids = time.monotonic(), random.Random(1), itertools.count(1)
    texts = [" ".join([*chance.sample(_WORDS, 4), f"item{n}", "was mentioned"]) for n in range(500)]
    terms = {text: terms_of(text, "") for text in texts}
    async with open_database(database, MovableClock()) as db:
        for who in range(1, people + 1):
            async with db.write() as tx:
                count = _HEAVY_TURNS if who == 1 else _USUAL_TURNS
                said = [(next(turn_ids), chance.sample(texts, 2)) for _ in range(count)]
                await _person(tx, who, said, terms)
        async with db.write() as tx:
            if tx.is_postgres:
                await tx.connection.exec_driver_sql(
                    f"SELECT setval('turns_id_seq', {next(turn_ids)}); ANALYZE"
                )
    print(f"Stored {next(turn_ids):,} turns in {time.monotonic() - started:.0f} s", flush=True)


async def _person(tx, who, said, terms):
    person = await owners.find_or_create(tx, owners.Kind.PERSON, f"telegram:{who}")
    agent = await agents.named(tx, None)
    await owners.set_agent(tx, person, agent.id)
    scope = (await Workspace.open(tx, agent, person)).scope
    place = Place(f"telegram:{BOT['id']}", str(who))
    chat = await conversations.find_or_create(tx, agent.id, person.id, place)
    # As after summaries and notes, which leave only the latest turns in the prompt.
    await conversations.update(tx, chat, history_after=said[-10][0], noted_through=said[-1][0])
    rows = {name: [] for name in ("turns", "messages", "lines", "usage")}
    line_ids = itertools.count(((2 * chat.id + 1) << POSITION_BITS) + 16)
    for index, (turn_id, pair) in enumerate(said):
        at = tx.now - timedelta(days=365 * (1 - index / len(said)))
        turn = {
            "conversation_id": chat.id,
            "kind": "chat",
            "state": "done",
            "speaker_id": person.id,
        }
        rows["turns"].append(turn | {"id": turn_id, "sent_at": at})
        used = {
            "prompt_tokens": 2_000,
            "cached_tokens": 0,
            "completion_tokens": 50,
            "model": "main",
        }
        rows["usage"].append(
            vars(scope)
            | used
            | {"purpose": "chat", "speaker_id": person.id, "turn_id": turn_id, "created_at": at}
        )
        for step, (role, text) in enumerate(zip(("user", "assistant"), pair, strict=True)):
            rows["messages"].append(
                {"turn_id": turn_id, "step": step, "role": role, "text": text, "sent_at": at}
            )
            rows["lines"].append(
                vars(scope)
                | {"id": next(line_ids), "turn_id": turn_id, "day": at.date(), "section": ""}
                | {"path": f"transcripts/{chat.id}/{at.date()}.md", "number": 2 * index + step + 1}
                | {"text": f"{role.title()}: {text}", "terms": " ".join(tokens(scope, terms[text]))}
            )
    for name, values in rows.items():
        await tx.change(schema.metadata.tables[name].insert(), values)
