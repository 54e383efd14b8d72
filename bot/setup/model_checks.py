"""Asks each model for one small thing. The request holds nobody's words."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from importlib.util import find_spec
from typing import Any

from adapters.checkup import Finding, failure, ok, warning
from bot.logs import one_line
from bot.model import embedded
from bot.model.failures import BAD_KEY, diagnose
from bot.settings import Settings
from context.errors import Refusal

_SECONDS = 60
_TOOL = {
    "type": "function",
    "function": {
        "name": "confirm",
        "description": "Confirm a word.",
        "parameters": {
            "type": "object",
            "properties": {"word": {"type": "string"}},
            "required": ["word"],
        },
    },
}
_ASK = [
    {"role": "system", "content": "This is a test of tool calls. Answer only with a tool call."},
    {"role": "user", "content": "Call the confirm tool with the word ready."},
]


def models_of(settings: Settings) -> list[str]:
    main = settings.model or embedded.DEFAULT_MODEL
    named = dict.fromkeys([main, *settings.fallback_models, settings.background_model])
    return [model for model in named if model]


async def check_all(settings: Settings) -> AsyncIterator[Finding]:
    for model in models_of(settings):
        yield await check(model, settings)
    yield await _check_embeddings(settings.embeddings)


async def check(model: str, settings: Settings) -> Finding:
    if embedded.is_embedded(model):
        return _check_embedded(model)
    from bot.model import provider

    seconds = settings.model_timeout.total_seconds() if settings.model_timeout else _SECONDS
    started = time.monotonic()
    try:
        provider.check(model)
        async with asyncio.timeout(seconds):
            response = await provider.request(model, _ASK, [_TOOL], (), seconds, None)
        _, wire = provider.reply_of(response)
    except Refusal:
        return failure(
            f"litellm does not know the model {model}.",
            "Write it as PROVIDER/NAME. For an OpenAI-compatible server, that is openai/NAME.",
        )
    except Exception as error:
        return failure(f"{model} failed: {one_line(error)}", _fix_for(model, error))
    if not (wire and _confirms(wire["tool_calls"][0]["function"])):
        return failure(
            f"{model} answers, but did not call a tool when asked to.",
            "Choose a model that can call tools, or switch tool calls on in its server.",
        )
    return ok(f"{model} called a tool in {time.monotonic() - started:.1f} s.")


def _confirms(function: dict[str, Any]) -> bool:
    return function["name"] == "confirm" and "word" in json.loads(function["arguments"])


def _fix_for(model: str, error: Exception) -> str:
    from bot.model import provider

    problem = diagnose(error)
    # Some providers report a missing key as their own fault.
    if (missing := provider.missing_variables(model)) and (problem is BAD_KEY or problem.retry):
        return f"Set {' and '.join(missing)}."
    return f"{problem.for_operator[0].upper()}{problem.for_operator[1:]}."


def _check_embedded(model: str) -> Finding:
    hosted = "Run `kithbot init` to choose a hosted model."
    try:
        embedded.check_machine(model)
    except Refusal as refusal:
        return failure(str(refusal).partition(" Please ")[0], hosted)
    return warning(f"{model} runs inside the bot and is slow to load, so it was not tried.", hosted)


async def _check_embeddings(model: str) -> Finding:
    fix = "Correct KITHBOT_EMBEDDINGS, or set it to off. Search goes by keywords meanwhile."
    if model == "off":
        return ok("Embeddings are off, so search goes by keywords.")
    if model.partition("/")[0] == embedded.PROVIDER:
        if find_spec("onnxruntime") is None:
            return warning("Local embeddings have no runtime for this machine.", fix)
        return ok("Local embeddings have their runtime. The model is fetched on first use.")
    from bot.model import provider

    try:
        async with asyncio.timeout(_SECONDS):
            size = len((await provider.embed(model, ["ready"])).data[0]["embedding"])
    except Exception as error:
        return failure(f"{model} failed: {one_line(error)}", fix)
    return ok(f"{model} gave a vector of {size} numbers.")
