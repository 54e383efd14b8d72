"""Runs the embedded model on mistral.rs, as litellm's provider `local`."""

import asyncio
import json
import os
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import litellm

from bot.blocking import in_daemon_thread
from bot.model import embedded
from bot.model.small_model import Chat, Json, forms_for, in_words
from context.errors import Refusal

_REPLY_TOKENS = 300
_USAGE = ("prompt_tokens", "completion_tokens", "total_tokens")


@dataclass
class _Reply:
    """What a reply has besides its words."""

    tool_calls: list[Json] = field(default_factory=list)
    usage: Counter[str] = field(default_factory=Counter)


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
            prefix_cache_n=4,
        )
        self._one_at_a_time = asyncio.Lock()

    async def answer(
        self, messages: Sequence[Json], tools: Sequence[Json], reply: _Reply
    ) -> AsyncIterator[str]:
        """Fill in the reply, yielding each new piece of its words."""
        async with self._one_at_a_time:
            for form in forms_for(messages, tools):
                arguments = form.arguments or "".join(
                    [p async for p in self._write(form.chat, reply, form.schema)]
                )
                function = {"name": form.tool, "arguments": arguments}
                call = {"id": uuid.uuid4().hex[:9], "type": "function", "function": function}
                reply.tool_calls.append(call)
            if not reply.tool_calls:
                async for piece in self._write(in_words(messages, chatting=bool(tools)), reply):
                    yield piece

    async def _write(
        self, chat: Chat, reply: _Reply, schema: Json | None = None
    ) -> AsyncIterator[str]:
        grammar = {"grammar": json.dumps(schema), "grammar_type": "json_schema"} if schema else {}
        request = self._mistralrs.ChatCompletionRequest(
            messages=chat,
            model="default",
            stream=True,
            max_tokens=_REPLY_TOKENS,
            temperature=0.1,
            # Without this it repeats a paragraph until it runs out of tokens.
            frequency_penalty=None if schema else 0.3,
            **grammar,
        )
        chunks = await in_daemon_thread(lambda: self._runner.send_chat_completion_request(request))
        while chunk := await in_daemon_thread(lambda: next(chunks, None)):
            if chunk.usage:
                reply.usage.update({name: getattr(chunk.usage, name) for name in _USAGE})
            yield chunk.choices[0].delta.content or ""


class _Provider(litellm.CustomLLM):  # type: ignore[name-defined, misc]
    def __init__(self) -> None:
        super().__init__()
        self.runtimes: dict[str, _Runtime] = {}

    async def astreaming(
        self, model: str, messages: list[Json], optional_params: Json, **_: object
    ) -> AsyncIterator[Json]:
        reply, tools = _Reply(), optional_params.get("tools", [])
        async for piece in self.runtimes[model].answer(messages, tools, reply):
            yield _chunk(text=piece)
        for index, call in enumerate(reply.tool_calls):
            yield _chunk(tool_use=call | {"index": index})
        reason = "tool_calls" if reply.tool_calls else "stop"
        yield _chunk(is_finished=True, finish_reason=reason, usage=_usage(reply))

    async def acompletion(
        self, model: str, messages: list[Json], optional_params: Json, **_: object
    ) -> Any:
        reply, tools = _Reply(), optional_params.get("tools", [])
        text = "".join([p async for p in self.runtimes[model].answer(messages, tools, reply)])
        choice = {"message": {"content": text, "tool_calls": reply.tool_calls or None}}
        return litellm.ModelResponse(model=model, choices=[choice], usage=_usage(reply))


_provider = _Provider()


async def register(model: str) -> int:
    """Load a model, downloading it if need be, and return how many tokens it can take."""
    name = model.removeprefix(f"{embedded.PROVIDER}/")
    if name not in _provider.runtimes:
        files = await in_daemon_thread(lambda: embedded.obtain(model))
        embedded.say(f"Loading {name}. This can take a minute, and so can the first reply.")
        try:
            _provider.runtimes[name] = await in_daemon_thread(lambda: _Runtime(files))
        except (ValueError, ImportError) as error:
            reason = str(error).partition("\n")[0]
            raise Refusal(f"Could not load {name}: {reason} Change KITHBOT_MODEL.") from error
    litellm.custom_provider_map = [{"provider": embedded.PROVIDER, "custom_handler": _provider}]
    return _provider.runtimes[name].model.context_tokens


def _chunk(**values: object) -> Json:
    return {"text": "", "is_finished": False, "finish_reason": "", "usage": None, **values}


def _usage(reply: _Reply) -> Json:
    return {name: reply.usage[name] for name in _USAGE}
