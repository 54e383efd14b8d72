"""Which failures are outages, how long they last, and who is told."""

import os
import socket
from datetime import timedelta

import pytest

from bot.model.failures import ModelFailure
from bot.model.gateway import CallBudget, Request
from context.spending.usage import Payer
from context.storage.scope import Scope
from tests.fakes.model import Fault
from tests.fakes.providers import ask

JSON = {"schema": {"type": "object"}}
NO_CREDIT = Fault(429, "You exceeded your current quota.", "insufficient_quota")


def wait(value, name="Retry-After", **more):
    return Fault(503, headers={name: value, **more})


async def failure(bot):
    with pytest.raises(ModelFailure) as raised:
        await ask(bot, **JSON)
    return raised.value


async def test_only_an_outage_has_a_wait(bot, model):
    dated = wait("Mon, 01 Jan 2001 00:02:00 GMT", Date="Mon, 01 Jan 2001 00:00:00 GMT")
    for reply, calls, seconds in [
        (Fault(500), 3, 0),
        (Fault(529), 3, 0),
        (Fault(429), 3, 0),
        *((wait(nonsense), 3, 0) for nonsense in ("soon", "-5", "nan")),
        (wait("90"), 1, 90),
        (wait("90000", "retry-after-ms"), 1, 90),
        (dated, 1, 120),
        (wait("1e99"), 1, 3600),
        ("", 3, None),
        (Fault(400), 1, None),
        (Fault(404), 1, None),
        (Fault(401), 1, None),
        (NO_CREDIT, 1, None),
    ]:
        model.requests.clear()
        model.otherwise = reply
        asked = (await failure(bot)).retry_after
        assert len(model.requests) == calls, reply
        if seconds is None:
            assert asked is None, reply
        else:
            assert seconds * 0.7 <= asked.total_seconds() <= seconds, reply
        bot.clock.ahead += timedelta(hours=1)


async def test_no_connection_is_an_outage_and_no_key_is_not(bot):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        os.environ["OPENAI_API_BASE"] = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert (await failure(bot)).retry_after == timedelta()
        del os.environ["OPENAI_API_KEY"]
        assert (await failure(bot)).retry_after is None


async def test_a_short_wait_is_sat_out(bot, model):
    def too_early(_):
        model.will(lambda _: "{}" if bot.clock.now() >= allowed_at else Fault(400))
        allowed_at = bot.clock.now() + timedelta(milliseconds=300)
        return wait("300", "retry-after-ms")

    model.will(too_early)
    assert (await ask(bot, **JSON)).text == "{}"


async def test_nobody_calls_a_model_that_asked_for_a_pause(launch, telegram, model):
    bot = await launch(telegram, KITHBOT_FALLBACK_MODELS="openai/spare")
    model.will(wait("600"))
    assert [await bot.ask(who, "hi") for who in (1, 2)] == ["You said: hi"] * 2
    bot.clock.ahead += timedelta(minutes=10)
    await ask(bot, **JSON)
    assert [seen.body["model"] for seen in model.requests] == ["main", "spare", "spare", "main"]


async def test_an_outage_on_a_runs_last_call_is_still_an_outage(bot, model):
    model.will(Fault(503))
    messages = [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}]
    request = Request(lambda *_: messages, Payer(Scope(1, 1), "chat"), **JSON)
    with pytest.raises(ModelFailure) as raised:
        await bot.services.gateway.complete(request, CallBudget(1))
    assert raised.value.retry_after is not None


@pytest.mark.parametrize(
    ("fault", "says", "alert"),
    [(NO_CREDIT, "out of credit", "billing"), (Fault(400, "API key expired."), "API key", "key")],
)
async def test_admins_hear_at_once_and_once_until_it_is_mended(
    launch, telegram, model, fault, says, alert
):
    bot = await launch(telegram, KITHBOT_ADMINS=telegram.person(3))
    for alerts in (1, 2):
        for _ in range(2):
            model.will(fault)
            await bot.ask(1, "KEPT")
            assert says in telegram.texts("1")[-1]
            assert [alert in text for text in telegram.texts("3")] == [True] * alerts
        assert await bot.ask(1, "again") == "You said: again"
        assert "KEPT" in model.last.everything


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "Failed to call a function: insufficient_quota", "tool_use_failed"),
        Fault(500, "error parsing tool call: raw='{'"),
    ],
)
async def test_a_call_that_the_server_could_not_parse_is_asked_for_again(bot, model, fault):
    model.otherwise = fault
    failed = await failure(bot)
    assert (len(model.requests), failed.lasting, failed.retry_after) == (3, False, None)


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "gemma3:4b does not support tools"),
        Fault(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        Fault(500, "tools param requires --jinja flag"),
        Fault(404, "No endpoints found that support tool use."),
    ],
)
async def test_a_model_without_tools_is_blamed_on_the_set_up(bot, model, caplog, fault):
    model.otherwise = fault
    failed = await failure(bot)
    assert (len(model.requests), failed.lasting, failed.retry_after) == (1, False, None)
    assert "KITHBOT_GUIDED" in caplog.text


@pytest.mark.parametrize(
    "fault",
    [
        Fault(500, "image input is not supported - hint: you may need to provide the mmproj"),
        Fault(500, "this model is missing data required for image input"),
        Fault(404, "No endpoints found that support image input"),
    ],
)
async def test_an_image_that_a_server_cannot_take_is_the_requests_fault(bot, model, fault):
    model.otherwise = fault
    failed = await failure(bot)
    assert (failed.lasting, failed.retry_after) == (True, None)


async def test_a_model_that_the_key_may_not_use_is_not_a_bad_key(bot, model):
    model.will(Fault(403, "Project `p` does not have access to model `m`", "model_not_found"))
    assert "API key" not in str(await failure(bot))


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "the request exceeds the available context size, try increasing it"),
        Fault(400, "request (9000 tokens) exceeds the available context size (4096 tokens)"),
        Fault(400, "This model's maximum context length is 4096 tokens."),
        Fault(400, "Trying to keep the first 9000 tokens when context the overflows."),
    ],
)
async def test_a_local_servers_overflow_is_met_with_a_shorter_request(bot, model, fault):
    model.will(fault, "{}")
    assert (await ask(bot, **JSON)).text == "{}"
