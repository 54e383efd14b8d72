"""Runs the embedded model on mistral.rs, as litellm's provider `local`."""

import asyncio
import os
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

import litellm

from bot.model import embedded
from bot.model.prompted_tools import OPENING, Json, as_plain_chat, calls_in, words_so_far
from context.errors import Refusal

T = TypeVar("T")

_REPLY_TOKENS = 400
_SMALL_WEIGHT_BYTES = 5_000_000_000
_NOT_A_CALL = r"[^<\[\s][\s\S]*"


@dataclass(frozen=True)
class _Progress:
    text: str
    usage: Any = None


class _Runtime:
    def __init__(self, model: embedded.LocalModel) -> None:
        os.environ.setdefault("RUST_LOG", "off")
        import mistralrs

        self.model = model
        self._mistralrs: Any = mistralrs
        self._runner = self._mistralrs.Runner(
            self._mistralrs.Which.Plain(model_id=str(model.folder)),
            in_situ_quant="Q4K",
            token_source="none",
            max_seqs=1,
            # Each cached prefix holds hundreds of megabytes.
            prefix_cache_n=2,
        )
        self._one_at_a_time = asyncio.Lock()

    async def generate(
        self, messages: Sequence[Json], tools: Sequence[Json]
    ) -> AsyncIterator[_Progress]:
        """The reply so far, each time it grows."""
        chat = as_plain_chat(messages, tools)
        async with self._one_at_a_time:
            for words_only in (self._should_just_talk(messages), True):
                text, usage = "", None
                chunks = await _in_background(lambda: self._start(chat, words_only))  # noqa: B023
                while chunk := await _in_background(lambda: next(chunks, None)):  # noqa: B023
                    text += chunk.choices[0].delta.content or ""
                    usage = chunk.usage or usage
                    yield _Progress(text, usage)
                # A botched call gets a second try, in words.
                if words_only or calls_in(text) or text.partition(OPENING)[0].strip():
                    return

    def _should_just_talk(self, messages: Sequence[Json]) -> bool:
        """Given tools, a small model saves a question as a fact, and saves it again when done."""
        last = messages[-1]
        asked = last["role"] == "tool" or last["content"].rstrip().endswith(("?", "？"))
        return asked and self.model.weight_bytes < _SMALL_WEIGHT_BYTES

    def _start(self, chat: list[dict[str, str]], words_only: bool) -> Iterator[Any]:
        grammar = {"grammar": _NOT_A_CALL, "grammar_type": "regex"} if words_only else {}
        request = self._mistralrs.ChatCompletionRequest(
            messages=chat,
            model="default",
            stream=True,
            max_tokens=_REPLY_TOKENS,
            temperature=0.2,
            **grammar,
        )
        chunks: Iterator[Any] = self._runner.send_chat_completion_request(request)
        return chunks


class _Provider(litellm.CustomLLM):  # type: ignore[name-defined, misc]
    def __init__(self) -> None:
        super().__init__()
        self.runtimes: dict[str, _Runtime] = {}

    async def astreaming(
        self, model: str, messages: list[Json], optional_params: Json, **_: object
    ) -> AsyncIterator[Json]:
        shown, last = "", _Progress("")
        async for last in self.runtimes[model].generate(messages, optional_params.get("tools", [])):
            words = words_so_far(last.text)
            if words.strip() and len(words) > len(shown):
                yield _chunk(text=words[len(shown) :])
                shown = words
        calls = _tool_calls(last.text)
        for index, call in enumerate(calls):
            yield _chunk(tool_use=call | {"index": index})
        reason = "tool_calls" if calls else "stop"
        yield _chunk(is_finished=True, finish_reason=reason, usage=_usage(last))

    async def acompletion(
        self, model: str, messages: list[Json], optional_params: Json, **_: object
    ) -> Any:
        steps = self.runtimes[model].generate(messages, optional_params.get("tools", []))
        last = [_Progress(""), *[step async for step in steps]][-1]
        message = {"content": words_so_far(last.text), "tool_calls": _tool_calls(last.text) or None}
        return litellm.ModelResponse(
            model=model, choices=[{"message": message}], usage=_usage(last)
        )


_provider = _Provider()


async def register(model: str) -> int:
    """Load a model, downloading it if need be, and return how many tokens it can take."""
    name = model.removeprefix(f"{embedded.PROVIDER}/")
    if name not in _provider.runtimes:
        files = await _in_background(lambda: embedded.obtain(model))
        embedded.say(f"Loading {name}. This can take a minute, and so can the first reply.")
        try:
            _provider.runtimes[name] = await _in_background(lambda: _Runtime(files))
        except (ValueError, ImportError) as error:
            reason = str(error).partition("\n")[0]
            raise Refusal(f"Could not load {name}: {reason} Change KITHBOT_MODEL.") from error
    litellm.custom_provider_map = [{"provider": embedded.PROVIDER, "custom_handler": _provider}]
    return _provider.runtimes[name].model.context_tokens


async def _in_background(work: Callable[[], T]) -> T:
    """In a daemon thread: a pool would hold up Ctrl-C until a download or a reply had finished."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


def _chunk(**values: object) -> Json:
    return {"text": "", "is_finished": False, "finish_reason": "", "usage": None, **values}


def _tool_calls(text: str) -> list[Json]:
    return [
        {"id": uuid.uuid4().hex[:9], "type": "function", "function": function}
        for function in calls_in(text)
    ]


def _usage(progress: _Progress) -> Json:
    counts = ("prompt_tokens", "completion_tokens", "total_tokens")
    return {name: getattr(progress.usage, name, 0) for name in counts}
