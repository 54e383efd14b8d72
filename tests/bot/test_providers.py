"""The real bot, on servers that speak each provider's own protocol."""

import json
import os
from contextlib import AsyncExitStack
from datetime import timedelta

import litellm
import pytest
from aiohttp import web

from bot.model import provider, quirks, suggested
from bot.model.failures import ModelFailure, diagnose
from bot.turns.drafts import Drafter
from context.spending.usage import Payer
from context.storage.scope import Scope
from tests.fakes.model import Calls, Fault, Raw, call
from tests.fakes.providers import (
    THOUGHT,
    Anthropic,
    Bedrock,
    DeepSeek,
    Gemini,
    Ollama,
    OpenAIResponses,
    OpenRouter,
    ask,
    events,
)
from tests.fakes.wire import Fake

EVERY = [Anthropic, OpenAIResponses, Gemini, Ollama, OpenRouter, DeepSeek]
LOOK = call("memory_get", path="SOUL.md")
SCHEMA = {
    "type": "object",
    "properties": {"kind": {"type": "string"}},
    "required": ["kind"],
    "additionalProperties": False,
}


@pytest.fixture
async def start(launch, telegram, monkeypatch):
    async with AsyncExitStack() as stack:

        async def on(kind, *, streamed=True, **variables):
            server = await stack.enter_async_context(kind().serving())
            os.environ.update(server.settings)
            monkeypatch.setattr(Drafter, "is_wanted", streamed)
            return await launch(telegram, **{"KITHBOT_MODEL": server.model} | variables), server

        yield on


both_ways = pytest.mark.parametrize("streamed", [True, False])


@both_ways
@pytest.mark.parametrize("kind", EVERY)
async def test_a_conversation_with_tools_breaks_no_rule(start, kind, streamed):
    bot, server = await start(kind, streamed=streamed)
    two = Calls([("memory_get", {"path": "USER.md"}), ("remember", {"text": "Likes tea"})])
    server.will(LOOK, two, "Tea it is.")
    assert (await bot.ask(1, "I like tea")).startswith("Tea it is.\n\n📝")
    assert server.rejected == []
    assert server.streamed == [streamed] * 3
    assert "Likes tea" in await bot.file(bot.today)
    assert bot.sql("SELECT prompt_tokens, completion_tokens FROM usage") == [(100, 10)] * 3

    server.will(LOOK, "Still tea.")
    assert await bot.ask(1, "and now?") == "Still tea."
    assert server.rejected == []


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (Anthropic, "thinking_blocks"),
        (OpenAIResponses, "encrypted_content"),
        (Gemini, "thought_signatures"),
        (OpenRouter, "SEALED"),
        (DeepSeek, THOUGHT),
    ],
)
async def test_a_final_reply_keeps_what_must_go_back(start, kind, field):
    bot, server = await start(kind)
    for streamed in (True, False):
        reply = await ask(bot, streamed=streamed)
        assert (reply.text, reply.tool_calls) == ("All done.", [])
        assert field in json.dumps(reply.wire)
        server.will("NO_REPLY")
        assert (await ask(bot, streamed=streamed, may_be_silent=True)).wire is None


@pytest.mark.parametrize("kind", EVERY)
async def test_control_text_is_in_neither_the_words_nor_the_wire(start, kind):
    bot, server = await start(kind)
    tools = [tool.schema for tool in bot.services.features.tools if tool.name == "remember"]
    written = '<tool_call>{"name": "remember", "arguments": {"text": "x"}}</tool_call>'
    for streamed in (True, False):
        server.will(f"<think>A PRIVATE aside</think>Write `<think>` there.{written}")
        reply = await ask(bot, streamed=streamed, tools=tools)
        assert reply.text == reply.wire["content"] == "Write `<think>` there."
        assert [each["function"]["name"] for each in reply.tool_calls] == ["remember"]
        assert "PRIVATE" not in json.dumps(reply.wire)


@pytest.mark.parametrize("kind", [Gemini, DeepSeek, Anthropic, OpenAIResponses])
async def test_a_turn_that_another_model_began_can_be_finished(start, model, kind):
    bot, server = await start(
        kind, KITHBOT_MODEL="hosted_vllm/main", KITHBOT_FALLBACK_MODELS=kind.model
    )
    os.environ.update(HOSTED_VLLM_API_BASE=f"{model.url}/v1", HOSTED_VLLM_API_KEY="none")
    model.will("Hello.", LOOK, Fault(404))
    await bot.ask(1, "hello")
    assert await bot.ask(1, "look") == "All done."
    assert server.rejected == []


@both_ways
@pytest.mark.parametrize(
    ("kind", "field"), [(DeepSeek, THOUGHT), (Anthropic, THOUGHT), (OpenAIResponses, "rs_1")]
)
async def test_reasoning_goes_back_in_the_next_turn(start, kind, field, streamed):
    bot, server = await start(kind, streamed=streamed)
    await bot.ask(1, "one")
    await bot.ask(1, "two")
    assert field in json.dumps(server.last)
    assert server.rejected == []


async def remember_then_approve(start):
    bot, server = await start(Anthropic)
    await bot.cli("tool", "set", "write_file", "ask")
    write = call("write_file", path="SOUL.md", content="Be brief.")
    server.will(call("remember", text="Likes tea"), write, LOOK, "Both done.")
    assert "May I use" in await bot.ask(1, "I like tea, and be brief")
    assert "Both done." in await bot.ask(1, "/yes")
    return server


async def test_claude_finishes_a_turn_with_a_memory_and_an_approval(start):
    assert len((await remember_then_approve(start)).rejected) <= 1


async def test_a_memory_and_an_approval_leave_claudes_signatures_valid(start):
    assert (await remember_then_approve(start)).rejected == []


async def test_blocks_that_claude_rejects_stay_out_and_later_ones_go_back(start):
    bot, server = await start(Anthropic)
    unbound = "messages.1.content.0: Invalid `signature` in `thinking` block."
    server.will(LOOK, server.error(400, unbound), call("memory_get", path="USER.md"), "Read.")
    assert await bot.ask(1, "look") == "Read."
    assert [json.dumps(body).count(THOUGHT) for body in server.requests] == [0, 1, 0, 1]
    assert server.rejected == []


async def test_thinking_is_turned_off_where_a_call_must_open_with_it(start):
    bot, server = await start(Anthropic, KITHBOT_MODEL="anthropic/claude-haiku-4-5")
    server.must_open_with_thinking = True
    server.will(LOOK, server.error(400, "Invalid `signature` in `thinking` block"), "Read.")
    assert await bot.ask(1, "look") == "Read."
    assert server.last["thinking"] == {"type": "disabled"}


async def test_claudes_cache_mark_follows_tool_results(start):
    bot, server = await start(Anthropic)
    server.will(LOOK, call("memory_get", path="USER.md"))
    await bot.ask(1, "look")
    for body in server.requests:
        assert "cache_control" in body["system"][-1]
        assert "cache_control" in body["messages"][-1]["content"][-1]
    assert server.last["messages"][-1]["content"][-1]["type"] == "tool_result"


@both_ways
async def test_openai_keeps_nothing_and_leaves_arguments_optional(start, streamed):
    bot, server = await start(OpenAIResponses, streamed=streamed)
    server.will(LOOK)
    await bot.ask(1, "look")
    assert server.last["store"] is False
    assert {tool["strict"] for tool in server.last["tools"]} == {False}
    assert "reasoning" in [item.get("type") for item in server.last["input"]]


def test_openais_rules_apply_at_its_own_address_only():
    options = {"model": suggested.CHAT_MODEL, "messages": []}
    with_tools = options | {"tools": [{"type": "function", "function": {"name": "f"}}]}
    assert quirks.adapted(with_tools)["extra_body"]["store"] is False
    assert quirks.adapted(with_tools)["tools"][0]["function"]["strict"] is False
    assert quirks.adapted(options | {"tools": None})["store"] is False
    os.environ["OPENAI_API_BASE"] = "http://127.0.0.1:1/v1"
    assert quirks.adapted(with_tools) == with_tools


@pytest.mark.parametrize(
    ("prefix", "trained", "chosen", "window"),
    [
        ("ollama", 131_072, "", 32_000),
        ("ollama_chat", 4096, "", 4096),
        ("ollama", 40_960, "6000", 6000),
    ],
)
async def test_ollama_is_asked_for_the_window_that_is_filled(
    start, monkeypatch, prefix, trained, chosen, window
):
    monkeypatch.setattr(Ollama, "trained_tokens", trained)
    os.environ["OLLAMA_CONTEXT_LENGTH"] = chosen
    bot, server = await start(Ollama, KITHBOT_MODEL=f"{prefix}/qwen3:8b")
    for _ in range(3):
        assert await bot.ask(1, "some filler " * 600) == "All done."
    assert {body["options"]["num_ctx"] for body in server.requests} == {window}
    assert bot.services.gateway.capacity == window * 2.5
    assert server.rejected == []


async def test_bedrock_is_given_an_output_limit(start):
    bot, server = await start(Bedrock)
    assert (await ask(bot)).text == "All done."
    assert server.last["inferenceConfig"]["maxTokens"] == 32_000


@pytest.mark.parametrize("kind", EVERY)
async def test_a_schema_reaches_each_provider_in_a_form_that_it_takes(start, kind):
    bot, server = await start(kind)
    answer = '{"kind": "<think>NO_REPLY</think>"}'
    server.will(answer)
    assert (await ask(bot, schema=SCHEMA)).text == answer
    assert server.rejected == []
    assert "kind" in json.dumps(server.last)
    if kind is Ollama:
        assert (server.last["format"], server.last["options"]["temperature"]) == (SCHEMA, 0)


async def test_a_temperature_that_is_refused_is_left_out_from_then_on(bot, model):
    model.will(Fault(400, "Unsupported value: 'temperature' does not support 0"), "{}", "{}")
    assert [(await ask(bot, schema=SCHEMA)).text for _ in range(2)] == ["{}", "{}"]
    assert [seen.body.get("temperature") for seen in model.requests] == [0, None, None]


async def test_a_server_that_rejects_its_own_reasoning_is_not_sent_it_again(bot, model):
    function = {"name": "memory_get", "arguments": '{"path": "SOUL.md"}'}
    calls = [{"id": "a", "type": "function", "function": function}]
    message = {"role": "assistant", "content": None, "reasoning_content": THOUGHT}
    look = Raw({"message": message | {"tool_calls": calls}, "finish_reason": "tool_calls"})
    model.will(look, Fault(400, "property 'reasoning_content' is unsupported"), look, "Read.")
    assert await bot.ask(1, "look") == "Read."
    assert [THOUGHT in seen.everything for seen in model.requests] == [False, True, False, False]


async def test_a_provider_inside_the_bot_gets_the_schema_and_its_bugs_are_no_outage(monkeypatch):
    given = {}

    class Inside(litellm.CustomLLM):
        async def acompletion(self, messages, optional_params, **_):
            if messages[0]["content"] == "bug":
                raise KeyError("bug")
            given.update(optional_params)
            return litellm.ModelResponse(choices=[{"message": {"content": "{}"}}])

    handlers = [{"provider": "local", "custom_handler": Inside()}]
    monkeypatch.setattr(litellm, "custom_provider_map", handlers)
    await provider.request("local/x", [{"role": "user", "content": "u"}], (), (), 60, None, SCHEMA)
    assert (given["response_format"]["json_schema"]["schema"], given["temperature"]) == (SCHEMA, 0)

    with pytest.raises(litellm.APIConnectionError) as raised:
        await provider.request("local/x", [{"role": "user", "content": "bug"}], (), (), 60, None)
    assert diagnose(raised.value).wait is None


async def failure_of(bot, server, make_response, streamed):
    server.will(*(make_response() for _ in range(3)))
    before = len(server.requests)
    with pytest.raises(ModelFailure) as raised:
        await ask(bot, streamed=streamed)
    server.forget_script()
    return raised.value, len(server.requests) - before


@pytest.mark.parametrize("kind", EVERY)
async def test_each_providers_wait_is_passed_on(start, kind):
    bot, server = await start(kind)
    told = {"headers": {"Retry-After": "40"}}
    if kind is Gemini:
        told = {"details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "40s"}]}
    message = "You exceeded your current quota, please check your plan and billing details."
    for streamed in (True, False):
        failure, calls = await failure_of(
            bot, server, lambda: server.error(429, message, **told), streamed
        )
        assert timedelta(seconds=20) < failure.retry_after <= timedelta(seconds=40)
        assert calls == 1
        bot.clock.ahead += timedelta(seconds=40)


@pytest.mark.parametrize("kind", EVERY)
async def test_each_providers_statuses_mean_the_same(start, kind):
    bot, server = await start(kind)
    meanings = {400: "rejected that", 404: "set up right", 401: "API key", 503: "get an answer"}
    for streamed in (True, False):
        for status, says in meanings.items():
            failure, _ = await failure_of(
                bot, server, lambda s=status: server.error(s, "no"), streamed
            )
            assert says in str(failure), (streamed, status)
            assert (failure.retry_after is not None) == (status == 503)


@pytest.mark.parametrize("kind", [Anthropic, Ollama, OpenRouter])
async def test_an_error_inside_a_stream_is_an_outage(start, kind):
    bot, server = await start(kind)
    error = {"type": "overloaded_error", "code": 502, "message": "Overloaded"}

    def broken():
        if kind is Ollama:
            return server.error(200, "the runner stopped")
        return events([{"type": "error", "error": error}], named=kind is Anthropic)

    assert (await failure_of(bot, server, broken, True))[0].retry_after is not None


async def test_a_window_that_does_not_fit_in_memory_is_no_outage(start, caplog):
    bot, server = await start(Ollama)
    message = "model requires more system memory (9 GiB) than is available (6 GiB)"
    failure, _ = await failure_of(bot, server, lambda: server.error(500, message), True)
    assert failure.retry_after is None
    assert "OLLAMA_CONTEXT_LENGTH" in caplog.text


@pytest.mark.parametrize("kind", EVERY)
async def test_a_web_page_points_to_the_address_unless_it_tells_of_an_outage(start, kind, caplog):
    bot, server = await start(kind)
    for streamed in (True, False):
        for status in (200, 403, 502):
            caplog.clear()
            page = {"text": "<!DOCTYPE html>\n<html>Hi</html>", "content_type": "text/html"}
            failure, _ = await failure_of(
                bot, server, lambda s=status, p=page: web.Response(status=s, **p), streamed
            )
            assert (failure.retry_after is not None) == (status == 502), (streamed, status)
            assert not failure.lasting
            assert status == 502 or "provider's address" in caplog.text


@pytest.mark.parametrize(
    ("kind", "status", "message", "more", "says"),
    [
        (Anthropic, 400, "Your credit balance is too low to access the API.", {}, "out of credit"),
        (Gemini, 400, "API key expired. Please renew the API key.", {}, "API key"),
        (OpenAIResponses, 429, "Over quota.", {"code": "insufficient_quota"}, "out of credit"),
        (OpenRouter, 402, "This request requires more credits", {}, "out of credit"),
        (DeepSeek, 402, "Insufficient Balance", {}, "out of credit"),
    ],
)
async def test_an_accounts_trouble_is_named(start, kind, status, message, more, says):
    bot, server = await start(kind)
    for streamed in (True, False):
        failure, calls = await failure_of(
            bot, server, lambda: server.error(status, message, **more), streamed
        )
        assert says in str(failure)
        assert (calls, failure.lasting, failure.retry_after) == (1, False, None)


@pytest.mark.parametrize("model", [suggested.CHAT_MODEL, suggested.TRANSCRIPTION_MODEL])
def test_a_model_that_we_name_is_listed_and_has_no_end_in_sight(model):
    known = quirks.facts(model)
    assert known["litellm_provider"] == model.partition("/")[0]
    assert provider.last_day(model) is None
    if model == suggested.CHAT_MODEL:
        assert known["supports_function_calling"]
    else:
        assert "/v1/audio/transcriptions" in known["supported_endpoints"]


async def test_a_compatible_server_that_knows_only_whisper_still_hears(bot, model):
    payer = Payer(Scope(1, 1), "transcription")
    default = suggested.TRANSCRIPTION_MODEL.removeprefix("openai/")
    for unknown in (set(), {default}):
        model.unknown_models = unknown
        assert await bot.services.gateway.transcribe("a.ogg", "audio/ogg", b"hi", payer) == "hi"
    assert model.transcribers == [default, default, "whisper-1"]


@pytest.mark.parametrize("status", [403, 500])
async def test_whisper_is_tried_however_the_default_is_refused(bot, status):
    async def transcribe(http):
        if (await http.post())["model"] == "whisper-1":
            return web.json_response({"text": "hi"})
        error = {"message": "Project does not have access to model" if status == 403 else "No."}
        return web.json_response({"error": error}, status=status, headers={"retry-after-ms": "1"})

    server, payer = Fake(), Payer(Scope(1, 1), "transcription")
    server.app.router.add_post("/v1/audio/transcriptions", transcribe)
    async with server.serving():
        os.environ["OPENAI_API_BASE"] = f"{server.url}/v1"
        assert await bot.services.gateway.transcribe("a.ogg", "audio/ogg", b"hi", payer) == "hi"
