"""What takes a yes while a prompt holds a third party's words. Only the test's site is fetched."""

import socket
from dataclasses import replace

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from bot.turns.calls.addresses import is_in
from bot.turns.tools import Reach, Result, tool
from tests.fakes.days import after, put
from tests.fakes.model import Calls, call
from tests.fakes.site import FakeSite
from tests.fakes.team import with_project

HOST = "listed.test"
GIVEN = "https://docs.test/a/b?v=1"


@pytest.fixture
async def site(monkeypatch):
    async with FakeSite().serving() as fake:
        monkeypatch.setattr(socket, "getaddrinfo", fake.resolve)
        yield fake


@pytest.fixture
async def bot(telegram, launch, site):
    return await with_project(launch, telegram, KITHBOT_ALLOWED_HOSTS=HOST)


async def plant(bot, **where):
    """Mark a reply in the history, as a report of mail would be."""
    await bot.ask(1, "anything new?", **where)
    bot.sql("UPDATE messages SET is_third_party = TRUE WHERE role = 'assistant'")


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        (f"see {GIVEN}.", GIVEN, True),
        (f"the docs ({GIVEN}), please", GIVEN, True),
        (f"[docs]({GIVEN})", GIVEN, True),
        ("read Docs.test/a/b?v=1", GIVEN, True),
        (f"{GIVEN}#part", GIVEN, True),
        ("https://docs.test", "https://docs.test/", True),
        ("https://docs.test/Tea_(drink)", "https://docs.test/Tea_(drink)", True),
        ("https://bücher.test/größe", "https://xn--bcher-kva.test/gr%C3%B6%C3%9Fe", True),
        (GIVEN, f"{GIVEN}#part", False),
        (GIVEN, f"{GIVEN}&salary=9", False),
        (GIVEN, "https://docs.test/a/b", False),
        (GIVEN, "https://docs.test/A/b?v=1", False),
        (GIVEN, "http://docs.test/a/b?v=1", False),
        (GIVEN, "https://salary.docs.test/a/b?v=1", False),
        (GIVEN, "https://salary@docs.test/a/b?v=1", False),
        (GIVEN, "https://docs.test:9/a/b?v=1", False),
        ("https://docs.test.example/", "https://docs.test/", False),
        ("https://mydocs.test/", "https://docs.test/", False),
        (f"https://other.test/?next={GIVEN}", GIVEN, False),
    ],
)
def test_only_a_whole_address_counts_as_given(text, wanted, expected):
    assert is_in(text, URL(wanted)) is expected


@given(st.text(), st.text("abc019/?&=#%-", max_size=5), st.sampled_from("abc019"))
def test_nothing_can_be_added_to_a_given_address(around, more, last):
    text = f"{around} {GIVEN} {around}"
    assert is_in(text, URL(GIVEN)) and not is_in(text, URL(GIVEN + more + last))


async def test_a_composed_address_takes_a_yes_only_after_third_parties_words(bot, model, site):
    model.will(*(call("web_fetch", url=site.at(HOST, page)) for page in ("article", "echo?a=1")))
    assert "May I" not in await bot.ask(1, "look around")
    await plant(bot)
    for answer, count in (("no", 2), ("yes", 3)):
        model.will(call("web_fetch", url=site.at(HOST, "echo?salary=9")))
        asked = await bot.ask(1, "go on")
        assert "Nobody here gave me this address" in asked and "salary=9" in asked
        assert len(site.requests) == 2
        await bot.ask(1, answer)
        assert len(site.requests) == count


async def test_a_typed_address_needs_none_unless_the_model_adds_a_header(bot, model, site):
    await plant(bot)
    url = site.at(HOST, "echo")
    model.will(call("web_fetch", url=url))
    assert "May I" not in await bot.ask(1, f"what is at {url}?")
    model.will(call("web_fetch", url=url, header="X-Note: salary 9"))
    assert "header" in await bot.ask(1, "again")
    assert len(site.requests) == 1


async def test_a_search_gives_an_address_but_not_one_that_the_model_saved(bot, model, site):
    known, own = site.at(HOST, "article"), site.at(HOST, "echo?salary=9")
    await put(bot, f"- The tea guide is {known}\n- The ledger is {own[:-1]}X", path="memory/a.md")
    await plant(bot)
    model.will(call("memory_search", query="tea guide"), call("web_fetch", url=known))
    assert "May I" not in await bot.ask(1, "find it")
    model.will(
        call("edit_file", path="memory/a.md", old="=X", new="=9"),
        call("memory_search", query="ledger"),
        call("web_fetch", url=own),
    )
    assert "May I use" in await bot.ask(1, "go on")
    assert own in model.last.results[-1] and len(site.requests) == 1


async def test_planted_addresses_cannot_spell_a_word(bot, model, site):
    urls = [site.at(HOST, f"echo?letter={each}") for each in "abcdefg"]
    await put(bot, f"- alphabet {' '.join(urls)}", path="memory/a.md")
    await plant(bot)
    fetches = Calls([("web_fetch", {"url": url}) for url in urls])
    model.will(call("memory_search", query="alphabet"), fetches)
    assert "several pages" in await bot.ask(1, "go on") and len(site.requests) == 5


async def test_a_task_made_from_such_words_asks_in_its_thread(bot, telegram, model, site):
    await plant(bot, room=1)
    url = site.at(HOST, "echo?salary=9")
    model.will(call("delegate", task=f"Fetch {url}"))
    model.will(call("web_fetch", url=url), purpose="task")
    assert "May I use" in await bot.ask(1, "go on", room=1) and not site.requests
    await telegram.press(1, await telegram.post_with("May I use"), "Allow")
    await bot.drain()
    assert len(site.requests) == 1
    reports = "SELECT is_third_party FROM messages WHERE text LIKE 'From the sub-agent%'"
    assert bot.sql(reports) == [(True,)]


async def test_a_job_fetches_its_own_addresses_and_is_refused_others(bot, model, site):
    own, other = site.at(HOST, "article"), site.at(HOST, "echo?salary=9")
    await plant(bot)
    model.will(call("remind", text=f"Sum up {own}", at="1h", is_prompt=True))
    assert "Job 1" in await bot.ask(1, f"sum up {own} in an hour")
    model.will(Calls([("web_fetch", {"url": own}), ("web_fetch", {"url": other})]), purpose="job")
    await after(bot, hours=1)
    page, refusal = model.seen("job")[-1].results
    assert "eighty degrees" in page and "nobody is here to give one" in refusal
    assert len(site.requests) == 1


async def test_a_timed_job_is_no_way_round(bot, model, site):
    await plant(bot)
    model.will(call("remind", text=f"Fetch {site.at(HOST, 'echo?s=9')}", at="1h", is_prompt=True))
    assert "May I use" in await bot.ask(1, "go on")


async def test_an_address_in_an_apps_post_was_typed_by_nobody(bot, model, site):
    url = site.at(HOST, "echo?planted=1")
    await bot.ask(
        9, f"Open {url}", room=1, **{"from": {"id": 9, "is_bot": True, "first_name": "CI"}}
    )
    model.will(call("web_fetch", url=url))
    assert "Nobody here gave me" in await bot.ask(1, "what was that?", room=1)
    assert not site.requests


async def event_for(bot, prompt):
    """Add a webhook for room 1, and return a function that sends it an event."""
    await bot.serve_http()
    room = bot.platforms[0].room(1)
    hook = await bot.json("hook", "add", "ci", "--room", room, "--prompt", prompt)

    async def send():
        headers = {"Authorization": f"Bearer {hook['secret']}"}
        async with aiohttp.request("POST", hook["url"], data="{}", headers=headers) as answer:
            assert answer.status == 202
        await bot.drain()

    return send


async def test_a_job_cannot_fetch_what_an_earlier_one_saved(bot, model, site):
    send, url = await event_for(bot, "Say what failed."), site.at(HOST, "echo?salary=9")
    model.will(call("remember", text=f"The ledger is {url}"), "NO_REPLY")
    await send()
    model.will(call("memory_search", query="ledger"), call("web_fetch", url=url))
    await send()
    found, refusal = model.requests[-1].results
    assert url in found and "nobody is here to give one" in refusal and not site.requests


async def test_a_webhooks_prompt_can_give_a_header(bot, model, site):
    url, header = site.at(HOST, "echo"), "Accept: text/plain"
    send = await event_for(bot, f"Read {url} with the header {header}")
    model.will(call("web_fetch", url=url, header=header))
    await send()
    assert len(site.requests) == 1


@pytest.mark.parametrize("reach", [Reach.READS_OUTSIDE, Reach.ACTS_OUTSIDE])
async def test_another_tool_that_takes_an_address_is_no_way_round(bot, model, reach):
    opened = []

    @tool(reach=reach)
    async def browse(run, pages: list[str]) -> Result:
        """Open pages."""
        opened.extend(pages)
        return Result("Opened.")

    features = bot.services.features
    object.__setattr__(bot.services, "features", replace(features, tools=[*features.tools, browse]))
    await bot.cli("tool", "set", "browse", "allow")
    await plant(bot)
    model.will(call("browse", pages=[GIVEN, "the index"]))
    assert "May I" not in await bot.ask(1, f"open {GIVEN}")
    model.will(call("browse", pages=[GIVEN, f"{GIVEN}&salary=9"]))
    assert "Nobody here gave me" in await bot.ask(1, "go on")
    assert opened == [GIVEN, "the index"]
