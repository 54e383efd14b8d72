import asyncio
import json
import os

import pytest

from tests.fakes.model import Fault, call
from tests.fakes.wire import never
from tests.harness import cli

ALICE = ("--user", "telegram:1")
NOTE = "memory/2021-03-14.md"


def found(query, *options):
    outcome = cli("search", *ALICE, "--json", *options, stdin=f"{query}\n")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.parametrize(
    ("line", "query"),
    [
        ("Send the follow-up on Monday", "follow-up"),
        ("Zoë runs the café", "zoe CAFE"),
        ("Zoe runs the cafe", "café"),
        ("我下周去北京出差", "北京"),
        ("我的猫很可爱", "猫"),
        ("来週は東京で会議があります", "東京の会議"),
        ("ฉันชอบกินข้าวผัด", "ข้าวผัด"),
        ("서울에서 만나요", "서울"),
        ("Мою собаку зовут Шарик", "собака"),
        ("ذهبتُ إلى المَدْرَسَة", "المدرسة"),
        ("Wir wohnen in der Hauptstraße", "hauptstrasse"),
        ("to be or not to be", "to be"),
        ("She adopted two kittens", "adopting a kitten"),
        ("Lunch was 🍕", "🍕"),
    ],
)
def test_keywords_serve_any_script(home, line, query):
    cli("file", "put", NOTE, *ALICE, stdin=f"- Bought milk\n\n- {line}\n- Paid rent\n")
    assert found(query)[0] == {"path": NOTE, "line": 3, "text": f"- {line}"}


def test_any_text_is_a_query(home):
    cli("file", "put", NOTE, *ALICE, stdin="- what's next\n")
    queries = [
        '"',
        "what's",
        "a AND (",
        "*",
        "",
        "NEAR(",
        "\0",
        "x" * 100_000,
        "9999-99-99 in 0000",
    ]
    outcome = cli("search", *ALICE, "--json", stdin="\n".join(queries))
    answers = [json.loads(line) for line in outcome.out.splitlines()]
    assert [len(answer) for answer in answers] == [0, 1, 0, 0, 0, 0, 0, 0, 0]


def test_the_budget_holds_and_dates_count(home):
    for day in ("2021-03-14", "2021-07-02"):
        cli("file", "put", f"memory/{day}.md", *ALICE, stdin=f"- Went hiking {day[-1]}\n" * 2)
    assert found("hiking in March 2021")[0]["path"] == NOTE
    assert found("hiking on 2 July")[0]["path"] == "memory/2021-07-02.md"
    assert [len(hit["text"]) for hit in found("hiking", "--max-chars", "20")] == [15]


async def test_recall_rides_on_the_message_and_stays_put(bot, model):
    await bot.cli("file", "put", NOTE, *ALICE, stdin="- My locker code is 4417\n- Paid the rent\n")
    await bot.ask(1, "what's my locker code?")
    first = model.last.said
    assert f"[{NOTE}#L1] - My locker code is 4417" in first
    assert "rent" not in first
    assert "4417" not in model.last.system

    await bot.ask(1, "thanks, and the locker again?")
    assert model.last.messages[1]["content"] == first
    assert "4417" not in model.last.said
    await bot.ask(1, "tell me a joke about penguins")
    assert "recalled" not in model.last.said
    await bot.ask(2, "what's my locker code?")
    assert "4417" not in model.last.everything


async def test_what_was_only_said_is_found_after_a_fresh_start(bot, model):
    model.will("Saved!", "Fine.", call("memory_search", query="venue"))
    await bot.ask(1, "we chose the Orangery as the venue")
    await bot.ask(1, "/new")
    await bot.ask(1, "which venue?")
    assert "Alice: we chose the Orangery" in model.last.said

    await bot.ask(1, "look it up")
    path = f"transcripts/1/{bot.clock.now():%Y-%m-%d}.md"
    assert f"[{path}#L1] Alice: we chose" in model.last.results[0]
    model.will(call("memory_get", path=path, **{"from": 2, "lines": 1}))
    await bot.ask(1, "and then?")
    assert "\nAssistant: Saved!\n</data>" in model.last.results[0]
    model.will(call("memory_get", path=path))
    await bot.ask(2, "read hers")
    assert "Orangery" not in model.last.everything


async def test_slack_speakers_are_named_once_known(slack, launch):
    bot = await launch(slack)
    await bot.ask(1, "the demo moved to Oslo", room=1, mention=False)
    assert "Alice: the demo moved to Oslo" in await bot.ask(2, "!search oslo", room=1)


async def test_a_large_memory_is_loaded_as_its_index(bot, model):
    sections = (f"## Topic {n}\n" + f"- fact number {n} of many\n" * 20 for n in range(10))
    await bot.cli("file", "put", "MEMORY.md", *ALICE, stdin="".join(sections))
    model.will(call("memory_get", path="MEMORY.md", **{"from": 22, "lines": 2}))
    await bot.ask(1, "hi")
    assert "[MEMORY.md#L22-42]" in model.last.system
    assert "fact number 1" not in model.last.system
    assert "## Topic 1\n- fact number 1 of many\n</data>" in model.last.results[0]

    await bot.ask(1, "/remember I like figs")
    assert (await bot.file("MEMORY-INDEX.md")).endswith("[MEMORY.md#L212-213]\n")


async def embedded(bot):
    while bot.sql("SELECT 1 FROM lines WHERE NOT embedded"):  # noqa: ASYNC110
        await asyncio.sleep(0.02)


async def test_embeddings_find_other_words_and_a_new_model_reindexes(telegram, launch, model):
    os.environ["KITHBOT_EMBEDDINGS"] = "openai/first"
    await asyncio.to_thread(cli, "file", "put", NOTE, *ALICE, stdin="- Sold car\n- Paid rent\n")
    bot = await launch(telegram)
    await embedded(bot)
    assert "Sold car" in await bot.ask(1, "/search vehicle")
    assert list(await bot.model_calls()) == ["embedding"]

    await bot.stop()
    os.environ["KITHBOT_EMBEDDINGS"] = "openai/second"
    outcome = await asyncio.to_thread(cli, "index")
    assert "Embedded 2 of 2 lines" in outcome.err
    assert ("second", "Paid rent") in model.embedded
    assert "Sold car" in await bot.cli("search", "vehicle", *ALICE)


async def test_a_broken_embedding_model_loses_nothing_and_holds_nothing_up(telegram, launch, model):
    os.environ["KITHBOT_EMBEDDINGS"] = "openai/first"
    await asyncio.to_thread(cli, "file", "put", NOTE, *ALICE, stdin="- Sold car\n")
    await asyncio.to_thread(cli, "index")

    async def refuse():
        return Fault(404)

    model.before_embedding = refuse
    os.environ["KITHBOT_EMBEDDINGS"] = "openai/typo"
    outcome = await asyncio.to_thread(cli, "index")
    assert outcome.status == 1
    assert "KITHBOT_EMBEDDINGS" in outcome.err

    model.before_embedding = never
    bot = await launch(telegram, KITHBOT_EMBEDDINGS="openai/first")
    assert bot.sql("SELECT count(*) FROM vectors") == [(1,)]
    await bot.ask(1, "about that car")
    assert "Sold car" in model.last.said
