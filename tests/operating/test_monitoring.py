import asyncio
from datetime import timedelta

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy.exc import OperationalError

from bot.operator.server import health
from bot.runtime import engine
from context.storage import meta
from tests.fakes.model import Fault
from tests.fakes.telegram import error

TOKEN = "a-token-for-metrics"


async def get(url, authorization=None):
    headers = {"Authorization": authorization} if authorization else {}
    async with aiohttp.request("GET", url, headers=headers) as response:
        return response.status, await response.text()


async def scrape(root):
    """Each sample's value, by its name and its labels' values."""
    status, text = await get(f"{root}/metrics", f"Bearer {TOKEN}")
    assert status == 200
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {" ".join([s.name, *s.labels.values()]): s.value for s in samples}


async def health_once(root, wanted):
    async with asyncio.timeout(30):
        while (answer := await get(f"{root}/healthz"))[0] != wanted:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return answer[1]


async def test_there_are_no_metrics_without_a_token(bot):
    root = await bot.serve_http()
    for authorization in (None, "Bearer", "Bearer "):
        status, text = await get(f"{root}/metrics", authorization)
        assert status >= 400 and "kithbot_" not in text


async def test_metrics_need_the_whole_token(telegram, launch):
    root = await (await launch(telegram, KITHBOT_METRICS_TOKEN=TOKEN)).serve_http()
    for given in (None, "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN, "Bearer é"):
        assert (await get(f"{root}/metrics", given))[0] == 401
    assert (await get(f"{root}/metrics", f"bearer {TOKEN}"))[0] == 200


async def test_metrics_count_what_happened_and_name_nobody(telegram, launch, model):
    bot = await launch(telegram, KITHBOT_METRICS_TOKEN=TOKEN)
    before = await scrape(root := await bot.serve_http())
    model.will(Fault(500), "Hello.", Fault(400))
    await bot.ask(1, "pertussis")
    telegram.fail("sendMessage", error(403, "Forbidden: bot was blocked"))
    await bot.ask(1, "again")
    after = await scrape(root)
    expected = {
        "kithbot_turn_seconds_count chat done": 1,
        "kithbot_turn_seconds_count chat refused": 1,
        "kithbot_model_call_seconds_count openai/main error chat": 2,
        "kithbot_model_call_seconds_count openai/main ok chat": 1,
        "kithbot_model_tokens_total prompt openai/main": 100,
        "kithbot_model_tokens_total cached openai/main": 40,
        "kithbot_model_tokens_total completion openai/main": 10,
        "kithbot_undelivered_messages failed": 1,
    }
    assert {name: after[name] - before.get(name, 0) for name in expected} == expected
    assert after["kithbot_job_seconds_count answer ok"] >= 2
    assert after["kithbot_healthy telegram"] == after["kithbot_healthy database"] == 1
    assert not any(private in str(after) for private in ("Alice", "telegram:1", "pertussis"))


@pytest.mark.sqlite
async def test_a_stuck_queue_shows_in_health_and_metrics(telegram, launch, monkeypatch):
    bot = await launch(telegram, KITHBOT_METRICS_TOKEN=TOKEN)
    root = await bot.serve_http()
    assert await health_once(root, 200) == '{"status": "ok", "failing": []}'
    monkeypatch.setattr(health, "_STUCK_AFTER", timedelta())
    room = bot.services.engine._room[engine.Queue.TURNS] = asyncio.Semaphore(0)
    await telegram.send(1, "anyone there?")
    assert await health_once(root, 503) == '{"status": "failing", "failing": ["queue"]}'
    readings = await scrape(root)
    assert (readings["kithbot_healthy queue"], readings["kithbot_open_turns chat"]) == (0, 1)
    assert readings["kithbot_oldest_open_turn_seconds chat"] > 0
    room.release()
    await telegram.post_with("anyone there?")
    await health_once(root, 200)


async def test_a_rejected_token_is_unhealthy(telegram, slack, launch, monkeypatch, caplog):
    monkeypatch.setattr(health, "_FAILING_AFTER", timedelta())
    telegram.fail("getMe", error(401, "Unauthorized"))
    root = await (await launch(telegram, slack)).serve_http()
    assert await health_once(root, 503) == '{"status": "failing", "failing": ["telegram"]}'
    assert "Unhealthy: telegram" in caplog.text


async def test_a_database_that_does_not_answer_is_unhealthy(telegram, launch, monkeypatch):
    bot = await launch(telegram, KITHBOT_METRICS_TOKEN=TOKEN)
    root = await bot.serve_http()
    bot.sql("ALTER TABLE turns RENAME TO elsewhere")
    assert await health_once(root, 503) == '{"status": "failing", "failing": ["database"]}'
    assert (await scrape(root))["kithbot_healthy database"] == 0
    bot.sql("ALTER TABLE elsewhere RENAME TO turns")
    await health_once(root, 200)


async def test_finished_jobs_are_pruned(on_postgres, bot):
    # The sweep prunes a second after the start, which would race with the count below.
    bot.services.background.start("sweep", asyncio.sleep(0))
    for text in ("one", "two", "three"):
        await bot.ask(1, text)

    async def remembered():
        return len(bot.sql("SELECT 1 FROM dbos.workflow_status WHERE status = 'SUCCESS'"))

    before = await remembered()
    await bot.services.engine.prune()
    # The last job may be recorded only just after it has ended.
    assert before >= 2 and await remembered() <= 1


async def test_a_server_that_cannot_record_its_address_carries_on(bot, monkeypatch, caplog):
    async def away(*_):
        raise OperationalError("", {}, OSError("the database system is starting up"))

    with monkeypatch.context() as outage:
        outage.setattr(meta, "put", away)
        url = await bot.serve_http()
    async with aiohttp.ClientSession() as http, http.get(f"{url}/healthz") as response:
        assert response.status == 200
    assert "Cannot record the server's address" in caplog.text
