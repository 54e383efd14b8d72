"""Adapts to Ollama: chooses its context window, and stops litellm from editing its stream."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
import litellm

from bot.model.quirks import OLLAMA, Json, routed
from context.errors import Refusal

ADDRESS = "http://localhost:11434"
_WINDOW_TOKENS = 32_000
_SECONDS = 5


def serves(model: str) -> bool:
    """Whether Ollama serves this model."""
    return routed(model).startswith(f"{OLLAMA}/")


async def introduce(model: str) -> None:
    """Register a model with litellm, with the window that requests will ask for and fill.

    Ollama's default is 4,096 tokens, and it silently cuts what does not fit.
    """
    wanted = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip() or str(_WINDOW_TOKENS)
    if not (wanted.isdecimal() and int(wanted)):
        raise Refusal("OLLAMA_CONTEXT_LENGTH is not valid: write a number of tokens.")
    trained, abilities = await _model_details(model.partition("/")[2])
    litellm.model_cost[routed(model)] = {
        "litellm_provider": OLLAMA,
        "mode": "chat",
        "input_cost_per_token": 0,
        "output_cost_per_token": 0,
        "max_input_tokens": min([int(wanted), *trained]),
        "supports_vision": abilities is None or "vision" in abilities,
    }


async def _model_details(name: str) -> tuple[list[int], list[str] | None]:
    """Ask the server for a model's trained window and its capabilities. Either may be missing."""
    address = (os.environ.get("OLLAMA_API_BASE") or ADDRESS).rstrip("/")
    key = os.environ.get("OLLAMA_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # If the server is in trouble, the first request says so.
    with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError):
        async with httpx.AsyncClient(timeout=_SECONDS, headers=headers) as client:
            shown = (await client.post(f"{address}/api/show", json={"model": name})).json()
        sizes = dict(shown["model_info"]).items()
        trained = [int(size) for field, size in sizes if field.endswith(".context_length")]
        return [max(trained)] if trained else [], shown.get("capabilities")
    return [], None


def keep_text_whole(stream: Any) -> None:
    """Keep the `<think>` tags in a stream. litellm would delete them, and leave the reasoning."""
    parse: Callable[[Json], Any] = stream.completion_stream.chunk_parser

    def parse_verbatim(chunk: Json) -> Any:
        if "error" in chunk:
            # litellm would call this a bad request.
            raise ConnectionError(f"Ollama broke off: {chunk['error']}")
        content = chunk.get("message", {}).pop("content", None)
        parsed = parse(chunk)
        parsed.choices[0].delta.content = content or None
        return parsed

    stream.completion_stream.chunk_parser = parse_verbatim
