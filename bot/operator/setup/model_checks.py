"""Tries each model as the bot would use it. The requests hold nobody's words."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from datetime import UTC, date, datetime, timedelta
from importlib.util import find_spec
from typing import Any

from adapters.diagnostics import Diagnostic, failure, ok, warning
from bot.model import embedded, suggested
from bot.model.failures import BAD_KEY, GARBLED, NO_TOOLS, REJECTED, EmptyReply, diagnose
from bot.model.gateway import needs_guiding, transcribers
from bot.model.replies import Reply, reply_of
from bot.runtime.logs import one_line
from bot.settings import Settings
from context.errors import Refusal

_SECONDS = 60
_WARN_AHEAD = timedelta(days=90)
_WORD = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
_TOOL = {
    "type": "function",
    "function": {"name": "confirm", "description": "Confirm a word.", "parameters": _WORD},
}
_ASK_FOR_A_CALL = [
    {"role": "system", "content": "This is a test. Call the tool, then say what it answered."},
    {"role": "user", "content": "Call the confirm tool with the word ready."},
]
_ASK_FOR_JSON = [
    {"role": "system", "content": "This is a test. Answer in JSON."},
    {"role": "user", "content": "Give the word ready."},
]
_GUIDE_IT = "set KITHBOT_GUIDED=on and see how it does with `kithbot eval`."


def models_of(settings: Settings) -> list[str]:
    """Every chat model that the settings name, the main one first."""
    main = settings.model or embedded.DEFAULT_MODEL
    named = [main, *settings.fallback_models, settings.background_model, *settings.models]
    return [model for model in dict.fromkeys(named) if model]


async def check_all(settings: Settings) -> AsyncIterator[Diagnostic]:
    for model in models_of(settings):
        for finding in await check(model, settings):
            yield finding
    for model in transcribers(settings)[:1]:
        for finding in check_end(model, suggested.TRANSCRIPTION_MODEL, datetime.now(UTC).date()):
            yield finding
    yield await _check_embeddings(settings.embeddings)


async def check(model: str, settings: Settings) -> list[Diagnostic]:
    """Try one chat model, and warn if it is being retired. An embedded one is not loaded."""
    if embedded.is_embedded(model):
        return [_check_embedded(model)]
    ending = check_end(model, suggested.CHAT_MODEL, datetime.now(UTC).date())
    return [await _try(model, settings), *ending]


def check_end(model: str, successor: str, today: date) -> list[Diagnostic]:
    """Return a warning if the model's provider has shut it down or soon will."""
    from bot.model import provider

    if not (last_day := provider.last_day(model)) or last_day - today > _WARN_AHEAD:
        return []
    verb = "ended" if last_day < today else "ends"
    fix = f"Choose a newer model, such as {successor}."
    return [warning(f"{model} {verb} on {last_day}, by litellm's list of deprecations.", fix)]


async def _try(model: str, settings: Settings) -> Diagnostic:
    from bot.model import provider

    seconds = settings.model_timeout.total_seconds() if settings.model_timeout else _SECONDS
    is_guided = needs_guiding(model, settings.guided)
    try:
        await provider.prepare(model)
        return await (_try_schema if is_guided else _try_tool)(model, seconds)
    except provider.UnknownModel:
        return failure(
            f"litellm does not know the model {model}.",
            "Write it as PROVIDER/NAME. For an OpenAI-compatible server, that is openai/NAME.",
        )
    except Refusal as refusal:
        return failure(str(refusal), "Correct it in .env.")
    except Exception as error:
        return failure(f"{model} failed: {one_line(error)}", _fix_for(model, error, is_guided))


async def _try_tool(model: str, seconds: float) -> Diagnostic:
    """Check that the model calls a tool and then reads its result."""
    started = time.monotonic()
    reply = await _streamed(model, _ASK_FOR_A_CALL, seconds)
    if not (reply.wire and reply.calls and _confirms(reply.calls[0]["function"])):
        return failure(
            f"{model} answers, but did not call a tool when asked to.",
            f"Choose a model that can call tools, or switch them on in its server, or {_GUIDE_IT}",
        )
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": "Confirmed."}
        for call in reply.calls
    ]
    if (await _streamed(model, [*_ASK_FOR_A_CALL, reply.wire, *results], seconds)).is_empty:
        raise EmptyReply
    return ok(f"{model} called a tool and read its result in {time.monotonic() - started:.1f} s.")


async def _streamed(model: str, messages: list[dict[str, Any]], seconds: float) -> Reply:
    from bot.model import provider

    async with asyncio.timeout(seconds):
        response = await provider.request(model, messages, [_TOOL], (), seconds, lambda _: None)
    return reply_of(response, [_TOOL])


async def _try_schema(model: str, seconds: float) -> Diagnostic:
    """Check that a guided model keeps to a JSON schema."""
    from bot.model import provider

    started, schema = time.monotonic(), _WORD | {"additionalProperties": False}
    async with asyncio.timeout(seconds):
        response = await provider.request(model, _ASK_FOR_JSON, (), (), seconds, None, schema)
    if not _has_word(reply_of(response, is_json=True).text):
        return failure(
            f"{model} answers, but not in the JSON that it was held to.",
            "Guided mode needs a server that takes a JSON schema, as Ollama and llama.cpp do.",
        )
    return ok(f"{model} is guided, and kept to a schema in {time.monotonic() - started:.1f} s.")


def _confirms(function: dict[str, Any]) -> bool:
    return function["name"] == "confirm" and _has_word(function["arguments"])


def _has_word(text: str) -> bool:
    try:
        return isinstance(json.loads(text)["word"], str)
    except (ValueError, LookupError, TypeError):
        return False


def _fix_for(model: str, error: Exception, is_guided: bool) -> str:
    """What the operator should do about a model's error."""
    from bot.model import ollama, provider

    problem = diagnose(error)
    missing = [] if ollama.serves(model) else provider.missing_variables(model)
    # Some providers report a missing key as their own fault.
    if missing and (problem is BAD_KEY or problem.wait is not None):
        return f"Set {' and '.join(missing)}."
    if problem is REJECTED and is_guided:
        return "Check that its server takes a JSON schema, which guided mode needs."
    if problem in (REJECTED, GARBLED, NO_TOOLS):
        return f"Check that the model supports tools. If it does not, {_GUIDE_IT}"
    return f"{problem.for_operator[0].upper()}{problem.for_operator[1:]}."


def _check_embedded(model: str) -> Diagnostic:
    hosted = "Run `kithbot init` to choose a hosted model."
    try:
        embedded.check_machine(model)
    except Refusal as refusal:
        return failure(str(refusal).partition(" Please ")[0], hosted)
    return warning(f"{model} runs inside the bot and is slow to load, so it was not tried.", hosted)


async def _check_embeddings(model: str) -> Diagnostic:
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
