"""What `doctor` and `init` find out about a model."""

import os
from datetime import date

import pytest

from adapters.diagnostics import Verdict
from bot.model import suggested
from bot.operator.setup import env_file, model_checks
from bot.settings import Settings
from tests.fakes import providers
from tests.fakes.model import Fault, call

CONFIRM = call("confirm", word="ready")


async def troubles(**variables):
    found = model_checks.check_all(Settings.parse(os.environ | variables))
    return [f"{each.text} {each.fix}" async for each in found if each.verdict is not Verdict.OK]


@pytest.mark.parametrize(
    "kind", ["Anthropic", "OpenAIResponses", "Gemini", "Ollama", "OpenRouter", "DeepSeek"]
)
async def test_a_tool_call_makes_a_streamed_round_trip(kind):
    async with getattr(providers, kind)().serving() as server:
        os.environ.update(server.settings)
        server.will(CONFIRM)
        assert await troubles(KITHBOT_MODEL=server.model) == []
    assert (server.streamed, server.rejected) == ([True, True], [])
    assert "Confirmed." in str(server.last)


@pytest.mark.parametrize("second", [Fault(400, "bad history"), ""])
async def test_a_model_that_cannot_take_the_result_fails(model, second):
    model.will(CONFIRM, second)
    (trouble,) = await troubles()
    assert trouble.startswith("openai/main failed")


@pytest.mark.parametrize("reply", ["ready", Fault(400, "no tools"), "<tool_call>{oops"])
async def test_a_model_that_cannot_call_tools_is_pointed_to_guided_mode(model, reply):
    model.will(reply)
    (trouble,) = await troubles()
    assert "KITHBOT_GUIDED=on" in trouble and "`kithbot eval`" in trouble


async def test_a_guided_model_is_held_to_a_schema_instead(model):
    model.will('<think>Hm.</think>{"word": "ready"}', "ready")
    assert await troubles(KITHBOT_GUIDED="on") == []
    assert "not in the JSON" in (await troubles(KITHBOT_GUIDED="openai/main"))[0]
    assert all("response_format" in seen.body and not seen.tools for seen in model.requests)


@pytest.mark.parametrize(
    "name", ["MODEL", "FALLBACK_MODELS", "BACKGROUND_MODEL", "MODELS", "TRANSCRIPTION_MODEL"]
)
async def test_a_model_that_has_ended_is_named_wherever_it_is_set(model, name):
    model.otherwise = CONFIRM
    (trouble,) = await troubles(**{f"KITHBOT_{name}": "openai/gpt-5-mini"})
    assert "openai/gpt-5-mini end" in trouble and "2026-12-11" in trouble


def test_the_warning_starts_ninety_days_ahead():
    def warnings(today):
        return [each.text for each in model_checks.check_end("openai/whisper-1", "x", today)]

    assert warnings(date(2026, 11, 27)) == []
    assert "ends on 2027-02-26" in warnings(date(2026, 11, 28))[0]
    assert "ended on 2027-02-26" in warnings(date(2027, 2, 27))[0]


async def test_init_suggests_a_model_and_asks_for_ollamas_address(run):
    async with providers.Ollama().serving() as server:
        server.will(CONFIRM)
        outcome = await run("init", stdin=f"{server.model}\n{server.url}\n\nn\n")
    assert suggested.CHAT_MODEL in outcome.err
    assert env_file.read() == {"KITHBOT_MODEL": server.model, "OLLAMA_API_BASE": server.url}
