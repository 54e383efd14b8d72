"""The `calendar` check and tool. The samples are invented, in each program's form of export."""

from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from aiohttp import web

from bot.features.accounts.ics import between
from context.errors import Refusal
from tests.fakes.days import after, meet, on_monday, put
from tests.fakes.model import Calls, call
from tests.fakes.wire import Fake


def sample(name):
    return (Path(__file__).parents[1] / "samples" / f"{name}.ics").read_bytes()


def on(day, feed):
    """As someone in London sees it, early that day."""
    start = datetime.fromisoformat(f"{day} 00:00").replace(tzinfo=ZoneInfo("Europe/London"))
    return between(feed, start, start + timedelta(days=1))


@pytest.mark.parametrize(
    ("name", "day", "expected"),
    [
        (
            "google",
            "2036-01-07",
            ["10:00–10:15: Stand-up", "17:00–18:00: Glazing (Töpferstraße 3, Berlin)"],
        ),
        ("google", "2036-01-08", []),
        ("google", "2036-01-09", ["14:00–14:15: Stand-up, moved"]),
        ("google", "2036-01-12", ["all day, until Sun 2036-01-13: Pottery fair"]),
        ("outlook", "2036-01-07", ["17:00–18:00: Planning (Microsoft Teams Meeting)"]),
        ("outlook", "2036-01-08", ["15:00–15:30: Supplier call"]),
        ("outlook", "2036-01-10", ["all day: Stocktaking"]),
        ("outlook", "2036-01-17", ["all day: Studio closed"]),
        ("outlook", "2036-01-21", []),
        ("outlook", "2036-01-28", []),
        # America's clocks have changed, and Britain's have not.
        ("outlook", "2036-03-17", ["16:00–17:00: Planning (Microsoft Teams Meeting)"]),
        ("outlook", "2036-07-07", []),
        ("apple", "2036-02-05", ["10:00–11:00: 茶道 (Tea house Mashiko)"]),
        ("apple", "2036-03-04", []),
        ("apple", "2036-01-09", ["all day: Studio’s anniversary"]),
    ],
)
def test_recurrences_exceptions_whole_days_and_zones(name, day, expected):
    lines = [f"{datetime.fromisoformat(day):%a} {day} {line}" for line in expected]
    assert on(day, sample(name)) == lines
    assert on(day, b"\xef\xbb\xbf" + sample(name).replace(b"\r\n", b"\n")) == lines


def test_one_feeds_zone_is_not_used_for_another_of_the_same_name():
    east = sample("outlook")
    west = east.replace(b"-0500", b"-0700").replace(b"-0400", b"-0600")
    assert "15:00" in on("2036-01-08", east)[0] and "17:00" in on("2036-01-08", west)[0]


@pytest.mark.parametrize(
    "feed", [b"", b"<html>Sign in</html>", b"\xff\xd8", sample("google")[:900]]
)
def test_what_is_no_calendar_is_refused(feed):
    with pytest.raises(Refusal, match="ICS form"):
        on("2036-01-07", feed)


class Feed(Fake):
    def __init__(self):
        super().__init__()
        self.data, self.reads = sample("google"), 0
        self.app.router.add_get("/private-PUMICE/basic.ics", self._read)

    async def _read(self, _request):
        self.reads += 1
        return web.Response(body=self.data, content_type="text/calendar")


async def test_an_event_is_raised_once_and_again_if_it_moves(launch, telegram, model):
    async with Feed().serving() as feed:
        bot = await on_monday(launch, telegram)
        await meet(bot, 1, 2)
        await put(bot, "- **Timezone:** Europe/Berlin", path="USER.md")
        address = f"{feed.url}/private-PUMICE/basic.ics"
        await bot.cli("account", "calendar", "--user", telegram.person(1), stdin=address)
        await put(bot, "- calendar (hourly)", "--agent", "assistant")
        await after(bot, minutes=31)
        assert not feed.reads and "is not set up" in telegram.texts("2")[0]

        await bot.start(KITHBOT_ALLOWED_HOSTS=feed.url.removeprefix("http://"))
        await meet(bot, 1)
        model.will(call("notify", text="Glazing at six."), purpose="check")
        assert await after(bot, minutes=91) == ["Glazing at six."]
        (check,) = model.requests
        assert "18:00–19:00: Glazing" in check.said and check.tools == ["notify"]
        assert "PUMICE" not in check.everything and "cancel everything" not in check.said
        await after(bot, minutes=91)
        assert (feed.reads, len(model.requests)) == (2, 1)
        feed.data = feed.data.replace(b"T170000Z", b"T173000Z")
        await after(bot, minutes=91)
        assert "18:30–19:00: Glazing" in model.requests[1].said
        assert b"PUMICE" not in bot.stored_bytes()


@pytest.fixture
async def with_calendar(launch, telegram):
    """Alice, who lives in Berlin, has a calendar."""
    async with Feed().serving() as feed:
        host = feed.url.removeprefix("http://")
        bot = await on_monday(launch, telegram, KITHBOT_ALLOWED_HOSTS=host)
        await put(bot, "- **Timezone:** Europe/Berlin", path="USER.md")
        address = f"{feed.url}/private-PUMICE/basic.ics"
        await bot.cli("account", "calendar", "--user", telegram.person(1), stdin=address)
        yield bot


async def test_whats_on_today_is_answered_in_its_owners_chat_only(with_calendar, model):
    bot = with_calendar
    periods = [{}, {"since": "2036-01-09", "until": "2036-01-12"}, {"since": "2036-01-08T00:00Z"}]
    model.will(Calls([("calendar", each) for each in periods]))
    await bot.ask(1, "what's on today?")
    today, later, free = model.last.results
    assert "18:00–19:00: Glazing" in today and "moved" not in today
    assert "Stand-up, moved" in later and "Pottery fair" in later and "Glazing" not in later
    assert "No events" in free and "PUMICE" not in model.last.everything
    assert "mail" not in model.last.tools
    for who, room in ((2, None), (1, 1)):
        model.will(call("calendar"))
        await bot.ask(who, "what's on today?", room=room)
        assert "calendar" not in model.last.tools and "no such tool" in model.last.results[0]


async def test_a_bad_period_is_explained(with_calendar, model):
    periods = [
        {"since": "tomorrow"},
        {"until": "9999-12-31"},
        {"since": "0001-01-02"},
        {"until": "2036-01-01"},
        {"until": "2038-01-01"},
    ]
    model.will(Calls([("calendar", each) for each in periods]))
    await with_calendar.ask(1, "what's on?")
    reasons = ("YYYY-MM-DD", "YYYY-MM-DD", "YYYY-MM-DD", "must come after", "366 days")
    assert all(each in result for each, result in zip(reasons, model.last.results, strict=True))


async def test_a_morning_briefing_reads_the_calendar(with_calendar, model):
    bot = with_calendar
    model.will(call("remind", text="Brief me on my day", repeat="0 8 * * 3", is_prompt=True))
    await bot.ask(1, "every Wednesday at 8, brief me")
    model.will(call("calendar"), "Stand-up is at three.", purpose="job")
    assert await after(bot, hours=46) == ["Stand-up is at three."]
    assert "15:00–15:15: Stand-up, moved" in model.seen("job")[-1].results[0]
    model.will(call("web_fetch", url="https://unasked.test/"))
    assert "May I use" in await bot.ask(1, "thanks")
