"""Our shortcuts lean on litellm's private names, so their results are held to litellm's own."""

import asyncio
import os
import random

import litellm
import pytest
from litellm.litellm_core_utils import litellm_logging

from bot.model import provider, streams, unlogged
from tests.fakes.model import Calls
from tests.fakes.providers import (
    Anthropic,
    DeepSeek,
    Gemini,
    Ollama,
    OpenAIResponses,
    OpenRouter,
    Provider,
    events,
)

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Tea?"}]
TOOLS = [{"type": "function", "function": {"name": "brew", "parameters": {"type": "object"}}}]
USED = {
    "prompt_tokens": 100,
    "completion_tokens": 10,
    "total_tokens": 110,
    "prompt_tokens_details": {"cached_tokens": 64},
}
CITED = {"url": "https://example.com", "title": "Tea", "start_index": 0, "end_index": 1}


class Compatible(Provider):
    path, model = "/v1/chat/completions", "openai/gpt-4o"

    @property
    def settings(self):
        return {"OPENAI_API_BASE": f"{self.url}/v1", "OPENAI_API_KEY": "sk-test"}

    def check(self, body):
        pass


def stream_of(*deltas, **usage):
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    chunks.append({"choices": [], "usage": USED | usage})
    head = {"id": "reply", "created": 1, "model": "gpt-4o", "object": "chat.completion.chunk"}
    return events(head | chunk for chunk in chunks)


async def answer(server, reply, on_text):
    os.environ.update(server.settings)
    server.requests.clear()
    server.will(reply)
    await provider.prepare(server.model)
    response = await provider.request(server.model, ASKED, TOOLS, (), 30, on_text)
    message = response.choices[0].message.model_dump(exclude_none=True)
    for call in message.get("tool_calls", ()):
        # Where a provider gives no id, litellm makes one up.
        del call["id"]
    used = provider.usage_of(server.model, response)
    return server.last, message, response.choices[0].finish_reason, used


def without_shortcuts(patch):
    patch.setattr(unlogged, "acompletion", litellm.acompletion)
    patch.setattr(streams, "_only_text", lambda chunk: ("", ""))


def counted(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(name) or real(*a, **k))
    return calls


def test_what_is_overridden_is_there_to_override():
    ours = {
        name for name in vars(unlogged._Unlogged) if not name.startswith(("__", "_skip", "_abc"))
    }
    assert ours <= set(dir(litellm_logging.Logging))
    assert {"_anext_upstream_chunk", "_async_build_complete_streaming_response"} <= set(
        dir(litellm.CustomStreamWrapper)
    )


@pytest.mark.parametrize("on_text", [None, len], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", [Anthropic, OpenAIResponses, Gemini, Ollama, OpenRouter, DeepSeek])
async def test_the_request_the_reply_and_its_cost_are_litellms_own(kind, on_text, monkeypatch):
    replies = ["Green tea, steeped for two minutes.", Calls([("brew", {"leaf": "green"})])]
    async with kind().serving() as server:
        ours = [await answer(server, reply, on_text) for reply in replies]
        without_shortcuts(monkeypatch)
        assert ours == [await answer(server, reply, on_text) for reply in replies]
    assert all(used.cost_usd for *_, used in ours) or kind in (Ollama, OpenRouter)


async def test_a_cost_that_the_provider_reports_is_kept():
    async with OpenRouter().serving() as server:
        *_, used = await answer(
            server, stream_of({"content": "Te"}, {"content": "a"}, cost=0.25), len
        )
    assert used.cost_usd == 0.25


async def test_any_mixture_of_chunks_comes_to_the_same(monkeypatch):
    kinds = [
        *({"content": text} for text in ("", " ", "tea", "tea", "é\n", None)),
        {"reasoning_content": "hm"},
        {"reasoning": "so"},
        {"role": "assistant"},
        {"content": "both", "reasoning_content": "at once"},
        {"content": "[1]", "annotations": [{"type": "url_citation", "url_citation": CITED}]},
        {"content": "signed", "extra_content": {"google": {"thought_signature": "abc"}}},
    ]
    async with Compatible().serving() as server:
        for seed in range(12):
            deltas = [*random.Random(seed).choices(kinds, k=10), {"content": "."}]
            shown = []
            ours = await answer(server, stream_of(*deltas), shown.append)
            with monkeypatch.context() as patch:
                without_shortcuts(patch)
                expected = []
                assert ours == await answer(server, stream_of(*deltas), expected.append), seed
            assert list(dict.fromkeys(shown)) == expected, seed


async def test_a_long_reply_costs_litellm_few_chunks_and_one_pricing(monkeypatch):
    chunks = counted(monkeypatch, litellm.CustomStreamWrapper, "chunk_creator")
    pricings = counted(monkeypatch, litellm, "response_cost_calculator")
    words, shown = [f"{n} " for n in range(200)], []
    async with Compatible().serving() as server:
        reply = stream_of(*({"content": word} for word in words))
        _, message, _, used = await answer(server, reply, shown.append)
    assert message["content"] == shown[-1] == "".join(words)
    assert len(set(shown)) == len(words)
    assert (len(chunks), len(pricings)) == (3, 1)
    assert used.cached_tokens == 64
    assert used.cost_usd


async def test_a_reply_that_arrives_all_at_once_lets_other_tasks_run():
    unshared, most = [], 0

    def show(text):
        nonlocal most
        unshared.append(text)
        most = max(most, len(unshared))
        asyncio.get_running_loop().call_soon(unshared.clear)

    async with Compatible().serving() as server:
        await answer(server, stream_of(*({"content": f"{n} "} for n in range(500))), show)
    assert most < 40


async def test_a_model_that_repeats_one_chunk_is_still_stopped():
    async with Compatible().serving() as server:
        with pytest.raises(Exception, match="repeating the same chunk"):
            await answer(server, stream_of(*[{"content": "again "}] * 120), len)


async def test_no_record_is_built_for_loggers_even_of_a_failure(monkeypatch):
    records = counted(monkeypatch, litellm_logging, "get_standard_logging_object_payload")
    async with DeepSeek().serving() as server:
        await answer(server, "Tea.", None)
        with pytest.raises(litellm.RateLimitError):
            await answer(server, server.error(429, "Slow down"), None)
        assert records == []
        without_shortcuts(monkeypatch)
        with pytest.raises(litellm.RateLimitError):
            await answer(server, server.error(429, "Slow down"), None)
        assert records
