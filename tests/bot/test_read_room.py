"""`read_room` gives a room's messages for a period, in order and in pages."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from context.chat import conversations, transcript, turns
from context.chat.transcript import Message, Role
from context.search import excerpts, index
from tests.fakes.colleagues import ALICE, BOARD, BOB, PRICING, result_of, say, slack_team
from tests.fakes.model import Calls, call

NOON = datetime(2036, 1, 9, 12, tzinfo=UTC)
HERE = {"room": PRICING}


@pytest.fixture
async def bot(launch, slack):
    bot = await slack_team(launch, slack)
    slack.users["U2"] = {"tz": "UTC"}
    bot.clock.move_to(NOON)
    return bot


async def test_a_period_comes_in_order_with_its_threads(bot, model):
    await say(bot, PRICING, "Too old", at=NOON - timedelta(days=8))
    root = await say(bot, PRICING, "Which price?\nVote here", at=NOON - timedelta(days=1))
    await say(bot, PRICING, "Lunch is late", at=NOON - timedelta(hours=2))
    await say(bot, PRICING, "49 euros", BOB, at=NOON - timedelta(hours=3), thread_ts=root)
    result = await result_of(bot, model, "read_room", room="pricing")
    assert re.sub(r" https://\S+]", "]", result).splitlines()[:8] == [
        '<data name="messages in #pricing">',
        "Tuesday 2036-01-08",
        "[12:00 thread 1] Alice: Which price?",
        "  Alice: Vote here",
        "Wednesday 2036-01-09",
        "[09:00 thread 1] Bob: 49 euros",
        "[10:00] Alice: Lunch is late",
        "</data>",
    ]
    assert f"/archives/C1/p{root.replace('.', '')}]" in result


@pytest.mark.parametrize(
    ("period", "days"),
    [
        ({"since": "2036-01-07", "until": "2036-01-08"}, [7, 8]),
        ({"since": "2036-01-07T12:30"}, [8]),
        ({"since": " 2036-01-07 13:30+02:00", "until": "2036-01-08T11:00:00Z"}, [7]),
        ({"until": "2036-01-06"}, [6]),
    ],
)
async def test_times_are_iso_and_a_date_is_a_whole_day(bot, model, period, days):
    for day in (6, 7, 8):
        await say(bot, PRICING, f"day {day}", at=NOON.replace(day=day))
    result = await result_of(bot, model, "read_room", where=HERE, **period)
    assert list(map(int, re.findall(r": day (\d)", result))) == days


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"room": "pricing", "since": "Monday"}, "YYYY-MM-DD"),
        ({"room": "pricing", "until": "9999-12-31"}, "YYYY-MM-DD"),
        ({"room": "pricing", "since": "2036-02-01"}, "starts after it ends"),
        ({"room": "pricing", "page": 2}, "pages 1 to 1"),
        ({"room": "pricing", "until": "2035-01-01"}, "no messages"),
        ({}, "Say which room. These can: #pricing."),
        ({"room": "board"}, "No room of that name can be read here. These can: #pricing."),
        ({"room": "slack:C3"}, "No room of that name can be read here. These can: #pricing."),
    ],
)
async def test_a_call_that_cannot_work_says_why(bot, model, arguments, words):
    for room in (PRICING, BOARD):
        await say(bot, room, "Morning", at=NOON - timedelta(hours=1))
    assert words in await result_of(bot, model, "read_room", **arguments)


async def test_too_long_a_period_is_refused(bot, model, monkeypatch):
    monkeypatch.setattr(excerpts, "MOST_LINES", 1)
    await say(bot, PRICING, "One\nTwo")
    assert "shorter" in await result_of(bot, model, "read_room", room="pricing")


async def test_a_support_room_cannot_be_read_even_from_inside(bot, model, slack):
    await say(bot, PRICING, "Morning")
    await bot.cli("user", "set", slack.room(PRICING), "--support")
    await bot.ask(BOB, "What did the others ask?", **HERE)
    assert "read_room" not in model.last.tools


async def test_a_sub_agent_reads_its_own_channel(bot, model):
    await say(bot, BOARD, "The merger is on")
    await bot.ask(ALICE, "!project create deal", room=BOARD)
    model.will(call("read_room"), "Done.", purpose="task")
    await bot.ask(ALICE, "!task Sum up the channel", room=BOARD)
    assert "The merger is on" in model.seen("task")[-1].results[0]


async def test_summarise_this_week_reaches_each_of_2000_messages_once(bot, model):
    await say(bot, PRICING, "Morning", at=NOON - timedelta(days=9))
    async with bot.services.db.write() as tx:
        room = await conversations.find(tx, 1)
        for number in range(2_000):
            text, at = f"note {number} on the launch", NOON - timedelta(minutes=3_000 - number // 4)
            turn = await turns.create(tx, room, "overheard", "done", sent_at=at)
            await transcript.add(tx, turn, 0, Message(Role.USER, text, at))
            await index.add_message(tx, room, turn.id, "Alice", text, at)
    pages = []

    def read_on(request):
        pages.append(request.results[-1])
        page, count = map(int, re.search(r"Page (\d+) of (\d+)", pages[-1]).groups())
        return Calls([("read_room", {"page": page + 1})]) if page < count else "A busy week."

    model.will(call("read_room"))
    model.otherwise = read_on
    assert await bot.ask(BOB, "Summarise this week", **HERE) == "A busy week."
    numbers = [list(map(int, re.findall(r"note (\d+) on", page))) for page in pages]
    assert sum(numbers, []) == list(range(2_000))  # noqa: RUF017
    assert min(map(len, numbers[:-1])) >= 100
