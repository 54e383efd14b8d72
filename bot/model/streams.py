"""Reads a streamed response, and reassembles it with every field that must go back later."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any

import litellm
from pydantic import BaseModel

from bot.model.failures import NotAReply

Json = dict[str, Any]
_BESIDES_TEXT = (
    "tool_calls",
    "reasoning_content",
    "reasoning_items",
    "thinking_blocks",
    "provider_specific_fields",
)
_TEXTS = ("content", "reasoning_content", "reasoning")
_CHUNKS_AT_ONCE = 16
_ENVELOPE = {
    *("id", "created", "model", "object", "choices"),
    *("system_fingerprint", "service_tier", "obfuscation", "provider"),
}
"""The fields that every chunk of a stream repeats, or that only pad it."""


async def collect(stream: Any, messages: Sequence[Json], on_text: Callable[[str], None]) -> Any:
    """Read a stream to its end and return the whole response. `on_text` gets the text so far."""
    chunks, text = [], ""
    merged = _merged(stream._anext_upstream_chunk, lambda held: on_text(text + held))
    stream._anext_upstream_chunk = merged.__anext__

    async def build_here() -> Any:
        return stream._build_complete_streaming_response()

    # A trip to a thread would cost more than joining the few chunks that are left.
    stream._async_build_complete_streaming_response = build_here
    async with aclosing(stream), aclosing(merged):
        if _is_web_page(stream):
            raise NotAReply
        async for chunk in stream:
            chunks.append(chunk)
            if chunk.choices and (piece := chunk.choices[0].delta.content):
                text += piece
                on_text(text)
            # litellm's own total comes last. Past it, it prices the call again for its loggers.
            elif stream.sent_stream_usage:
                break
    choices = [chunk.choices[0] for chunk in chunks if chunk.choices]
    deltas = [choice.delta for choice in choices]
    has_more = any(getattr(delta, name, None) for delta in deltas for name in _BESIDES_TEXT)
    # litellm makes up an ending for a body that held no events at all.
    if not (choices and (text or has_more or stream.received_finish_reason)):
        raise NotAReply
    if (used := getattr(chunks[-1], "usage", None)) and not has_more:
        # litellm prices a stream as it ends. Plain text skips its builder, which would repeat that.
        reason = next(filter(None, (choice.finish_reason for choice in reversed(choices))), "stop")
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": reason}
        built: Any = litellm.ModelResponse(choices=[choice], usage=used)
    else:
        built = litellm.stream_chunk_builder(chunks, messages=list(messages))
    _restore(built.choices[0].message, deltas)
    return built


async def _merged(
    read: Callable[[], Awaitable[Any]], on_held: Callable[[str], None]
) -> AsyncGenerator[Any]:
    """Read the provider's chunks, and make one of each run that has nothing but text.

    litellm spends far longer on a chunk than it takes to read one. `on_held` is given the words
    that are being held back from it, so that a draft does not wait for them.
    """
    held: Any = None
    held_name = last = ""
    for count in itertools.count(1):
        # Reading chunks that have already arrived never waits, and would hold up everyone else.
        if count % _CHUNKS_AT_ONCE == 0:
            await asyncio.sleep(0)
        try:
            chunk = await read()
        except Exception as error:
            if held is not None:
                yield held
            if isinstance(error, StopAsyncIteration):
                return
            raise
        name, piece = _only_text(chunk)
        # Repeats stay apart, since litellm counts them to stop a model that is stuck.
        if held is not None and name == held_name and piece != last:
            delta = held.choices[0].delta
            setattr(delta, name, (getattr(delta, name) or "") + piece)
        else:
            if held is not None:
                yield held
            held, held_name = chunk if name else None, name
        last = piece
        if not name:
            yield chunk
        elif name == "content" and piece:
            on_held(held.choices[0].delta.content)


def _only_text(chunk: Any) -> tuple[str, str]:
    """Return the name and value of a chunk's text, or no name if it has anything else."""
    choices = chunk.choices if isinstance(chunk, BaseModel) and hasattr(chunk, "choices") else None
    if not choices or len(choices) > 1 or _filled(chunk) - _ENVELOPE:
        return "", ""
    choice = choices[0]
    if _filled(choice) != {"delta"} or not isinstance(choice.delta, BaseModel):
        return "", ""
    name, *others = _filled(choice.delta) - {"role"} or ["content"]
    piece = getattr(choice.delta, name, None) or ""
    return (name, piece) if name in _TEXTS and isinstance(piece, str) and not others else ("", "")


def _filled(model: BaseModel) -> set[str]:
    return {name for name, value in (vars(model) | (model.model_extra or {})).items() if value}


def _is_web_page(stream: Any) -> bool:
    """Whether the server sent HTML. For the Responses API, the headers are on an inner stream."""
    inner = getattr(stream.completion_stream, "streaming_response", None)
    headers = getattr(inner, "_hidden_params", stream._hidden_params).get("additional_headers")
    return str((headers or {}).get("llm_provider-content-type")).startswith("text/html")


def _restore(message: Any, deltas: Sequence[Any]) -> None:
    """Put back the fields that litellm's stream builder drops, such as signatures."""
    parts = [part for delta in deltas for part in delta.tool_calls or ()]
    extras = {part.id: part.model_extra for part in parts if part.id and part.model_extra}
    for call in message.tool_calls or ():
        for name, value in extras.get(call.id, {}).items():
            setattr(call, name, value)
    for delta in deltas:
        if extra := getattr(delta, "extra_content", None):
            message.extra_content = extra
    pieces = [p for delta in deltas for p in getattr(delta, "reasoning_details", None) or ()]
    if pieces:
        message.reasoning_details = _joined(pieces)


def _joined(pieces: Sequence[Json]) -> list[Json]:
    """Join OpenRouter's reasoning blocks, whose text comes in pieces and signature in the last."""
    blocks: list[Json] = []
    for piece in pieces:
        words = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(
            piece.get("type", "")
        )
        last = blocks[-1] if blocks else {}
        is_same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if words and is_same and not last.get("signature"):
            text = (last.get(words) or "") + (piece.get(words) or "")
            last |= {name: value for name, value in piece.items() if value} | {words: text}
        else:
            blocks.append(dict(piece))
    return blocks
