"""Reads a streamed response, and reassembles it with every field that must go back later."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import Any

import litellm

from bot.model.failures import NotAReply

Json = dict[str, Any]
_BESIDES_TEXT = (
    "tool_calls",
    "reasoning_content",
    "reasoning_items",
    "thinking_blocks",
    "provider_specific_fields",
)


async def collect(stream: Any, messages: Sequence[Json], on_text: Callable[[str], None]) -> Any:
    """Read a stream to its end and return the whole response. `on_text` gets the text so far."""
    chunks, text = [], ""
    async with aclosing(stream):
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
