"""What reaches the model with a message, without a tool call."""

import re

import pytest

from bot.model.gateway import Gateway
from tests.bot.test_removal_reach import erase, holding
from tests.fakes.support import with_support

ALICE = ("--user", "telegram:1")
WEDDING = [
    "Maya: did you hear about Priya",
    "Maya: the wedding is on",
    "Maya: a vineyard near Porto",
    "Maya: bring a raincoat",
    "Tom: wow",
]
KAYAKS = [f"Maya: the kayak club paddled {n} miles and then had a long lunch" for n in range(90)]


def recalled(model):
    found = re.search(r'<data name="recalled from memory.*</data>', model.last.said, re.DOTALL)
    return found[0] if found else ""


async def note(bot, lines, day=14):
    text = "".join(f"- {line}\n" for line in lines)
    await bot.cli("file", "put", f"memory/2021-03-{day}.md", *ALICE, stdin=text)


async def test_short_messages_come_with_their_neighbours_in_order_under_one_path(bot, model):
    await note(bot, WEDDING)
    await bot.ask(1, "where is the wedding?")
    assert (
        "[memory/2021-03-14.md#L1] - Maya: did you hear about Priya\n"
        "[L2] - Maya: the wedding is on\n"
        "[L3] - Maya: a vineyard near Porto\n"
        "[L4] - Maya: bring a raincoat\n"
    ) in recalled(model)


async def test_a_short_answer_comes_with_the_bots_question(bot, model):
    model.will("When is your graduation?", "The bot's own CANARY.")
    await bot.ask(1, "I have news")
    await bot.ask(1, "5 May")
    await bot.ask(1, "/new")
    await bot.ask(1, "what date is my graduation?")
    assert "Assistant: When is your graduation?\n[L3] Alice: 5 May" in recalled(model)
    assert "CANARY" not in model.last.everything


@pytest.mark.parametrize(("capacity", "most"), [(80_000, 2_500), (12_000, 1_200)])
async def test_a_clear_question_fills_the_budget_or_a_small_windows_share(
    bot, model, monkeypatch, capacity, most
):
    monkeypatch.setattr(Gateway, "capacity", capacity)
    await note(bot, KAYAKS)
    await bot.ask(1, "how far has the kayak club paddled?")
    assert most - 100 < len(recalled(model)) <= most


async def test_a_message_that_only_shares_a_word_gets_a_few_lines(bot, model):
    await note(bot, KAYAKS)
    await bot.ask(1, "write a sonnet on a penguin who eats lunch in a kayak, in Welsh or Basque")
    assert 1 <= recalled(model).count("Maya:") <= 5


async def test_a_follow_up_is_searched_with_the_turn_before(bot, model):
    await note(bot, WEDDING)
    await bot.ask(1, "I keep thinking about that wedding")
    assert "the wedding is on" in recalled(model)
    assert "Porto" not in model.last.everything
    await bot.ask(1, "thanks!")
    assert not recalled(model)

    await bot.ask(1, "/new")
    await bot.ask(1, "I keep thinking about that wedding")
    await bot.ask(1, "and where was that?")
    assert "Porto" in recalled(model)
    assert "the wedding is on" not in recalled(model)
    await bot.ask(1, "how are you?")
    assert not recalled(model)


async def test_small_talk_adds_nothing_however_often_it_was_said(bot, model):
    talk = ["lol", "good night", "that is so sweet", "¿qué tal?", "спасибо вам большое", "你好"]
    for day in (14, 15):
        said = [f"{who}: {text}" for text in talk for who in ("Maya", "Tom")]
        await note(bot, [*said, "Maya: lol I bought a sweet melon", "Tom: tal vez voy"], day)
    for text in talk:
        await bot.ask(1, text)
        assert not recalled(model), text
    await bot.ask(1, "who bought a melon?")
    assert "sweet melon" in recalled(model)


@pytest.mark.parametrize("text", ["this is test message {}", "how is the garden, day {}?"])
async def test_messages_that_differ_only_by_a_number_do_not_recall_each_other(bot, model, text):
    for number in range(4):
        await bot.ask(1, text.format(number))
        assert not recalled(model)
        if number % 2:
            await bot.ask(1, "/new")


async def test_a_short_line_is_not_taken_as_shown_because_its_words_are(bot, model):
    await bot.ask(1, "Porto")
    await bot.ask(1, "/new")
    await bot.ask(1, "did I ever mention Porto?")
    assert "Alice: Porto" in recalled(model)


async def test_a_speaker_is_known_by_a_name_in_lower_case(bot, model):
    await note(bot, [f"{who}: I went to a concert in {who}ville" for who in ("maya", "tom")])
    await note(bot, [f"maya: took up pottery, week {n}" for n in range(12)], day=15)
    await bot.ask(1, "what hobbies does Maya have?")
    assert recalled(model).count("pottery") == 12


@pytest.mark.parametrize("way", ["forget", "erase", "delete"])
async def test_a_neighbour_is_removed_like_any_recalled_line(slack, launch, model, way):
    bot = await launch(slack)
    await bot.ask(1, "the offsite is booked")
    await slack.deliver(named := slack.message(1, "a barn called CANARY"))
    await bot.drain()
    await bot.ask(1, "!new")
    await bot.ask(1, "where is the offsite?")
    assert "[L3] Alice: a barn called CANARY" in recalled(model)

    if way == "erase":
        await erase(bot, 1)
    elif way == "forget":
        await bot.ask(1, "!forget canary")
        await bot.ask(1, "!yes")
    else:
        await slack.delete(1, named["ts"])
        await bot.drain()
    assert not holding(bot, "CANARY")


async def test_when_the_line_with_the_path_goes_the_next_one_has_it(slack, launch, model):
    bot = await launch(slack)
    await slack.deliver(first := slack.message(1, "the offsite is booked"))
    await bot.drain()
    await bot.ask(1, "a barn in Devon")
    await bot.ask(1, "!new")
    await bot.ask(1, "where is the offsite?")
    assert "[L3] Alice: a barn" in recalled(model)
    await slack.delete(1, first["ts"])
    await bot.ask(1, "hi")
    assert ".md#L3] Alice: a barn" in model.last.everything


async def test_no_neighbour_comes_from_another_person_or_customer(launch, telegram, model):
    bot = await with_support(launch, telegram)
    await bot.cli("agent", "bind", "support", "--room", telegram.room(1), "--support")
    for where in ({}, {"room": 1, "mention": False}):
        await bot.ask(1, "my brakes squeal\nthe frame is a CANARY\nit is red", **where)
        await bot.ask(2, "why do brakes squeal?", **where)
        assert "CANARY" not in model.last.everything
        assert not recalled(model)
