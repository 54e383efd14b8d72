"""Registers the embedded model as litellm's provider `local`. It is guided, so has no tools."""

from typing import Any

import litellm

from bot.model import embedded
from bot.model.embedded_runtimes import CONTEXT_TOKENS, Json, LlamaCpp, MistralRs, Runtime, TooLong
from bot.runtime.blocking import in_daemon_thread
from context.errors import Refusal

_REPLY_TOKENS = 300
# Without the penalty, a small model repeats a paragraph until it runs out of tokens.
_IN_WORDS = {"temperature": 0.1, "frequency_penalty": 0.3}


class _Provider(litellm.CustomLLM):  # type: ignore[name-defined, misc]
    """A litellm provider that passes each request to a loaded runtime."""

    def __init__(self) -> None:
        super().__init__()
        self.runtimes: dict[str, Runtime] = {}

    async def acompletion(
        self, model: str, messages: list[Json], optional_params: Json, **_: object
    ) -> Any:
        shape = optional_params.get("response_format")
        request = {
            "messages": [{"role": m["role"], "content": _as_text(m["content"])} for m in messages],
            "max_tokens": _REPLY_TOKENS,
            **({"response_format": shape, "temperature": 0} if shape else _IN_WORDS),
        }
        try:
            answer = await self.runtimes[model].complete(request)
        except TooLong:
            raise litellm.exceptions.ContextWindowExceededError(
                "too long", model, embedded.PROVIDER
            ) from None
        return litellm.ModelResponse(model=model, choices=answer["choices"], usage=answer["usage"])


_provider = _Provider()


def _as_text(content: str) -> str:
    """Disarm special tokens, or a runtime would take a typed `<|im_end|>` for the turn's end."""
    return content.replace("<|", "<\u200b|")


async def register(model: str) -> int:
    """Load a model, downloading it if need be, and return how many tokens it can take."""
    name = model.removeprefix(f"{embedded.PROVIDER}/")
    if name not in _provider.runtimes:
        try:
            path = await in_daemon_thread(lambda: embedded.obtain(model))
            embedded.say(f"Loading {name}. The first reply can take a minute or two.")
            runtime = MistralRs if path.is_dir() else LlamaCpp
            _provider.runtimes[name] = await in_daemon_thread(lambda: runtime(path))
        except (ValueError, LookupError, RuntimeError, ImportError, OSError) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise Refusal(f"Could not load {name}: {reason}. Check KITHBOT_MODEL.") from error
    litellm.custom_provider_map = [{"provider": embedded.PROVIDER, "custom_handler": _provider}]
    return CONTEXT_TOKENS
