"""Adjusts requests to what each provider needs, beyond what litellm does."""

import json
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import litellm
from litellm.responses.bridge_check import responses_api_bridge_check

Json = dict[str, Any]
OLLAMA = "ollama_chat"
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
# Bedrock holds the whole limit against the account's quota while a call runs.
_BEDROCK_OUTPUT_TOKENS = 32_000
_SIGNED_FIELDS = ("thinking_blocks", "reasoning_details")
_REASONING_FIELDS = ("reasoning_content", "provider_specific_fields")
_TOP_LEVEL_FIELDS = ("reasoning_details", "extra_content")
_REMEMBERED_BLOCKS = 20_000
_BAD_BLOCK = re.compile(
    r"signature.{0,40}thinking|thinking.{0,40}signature|bound to a different"
    r"|thinking.{0,40}cannot be modified|must contain thinking",
    re.IGNORECASE,
)
_UNKNOWN_FIELD = re.compile(
    r"(?:reasoning_content|provider_specific_fields).{0,60}(?:unsupported|not (?:permit|allow))"
)
_MISSING_BLOCK = re.compile(r"must start with a thinking block|Expected `thinking`")


def routed(model: str) -> str:
    """Route `ollama/` to litellm's chat endpoint. Its default has no tools, and forces JSON."""
    return re.sub(r"^ollama/", f"{OLLAMA}/", model)


def facts(model: str) -> Json:
    """Return a model's entry in litellm's list, which is empty for an unknown model."""
    model = re.sub(r"/(?:responses|converse)/", "/", routed(model))
    return dict(
        litellm.model_cost.get(model) or litellm.model_cost.get(model.partition("/")[2], {})
    )


def adapted(options: Json) -> Json:
    """Adjust the arguments of `litellm.acompletion` for the model's provider."""
    model = routed(options["model"])
    provider, _, name = model.partition("/") if "/" in model else ("", "", model)
    provider = provider or facts(model).get("litellm_provider", "")
    options = options | {"model": model, "messages": list(map(_as_received, options["messages"]))}
    if "claude" in name.lower():
        options["messages"] = _with_cache_marks(options["messages"], provider)
    if provider == "deepseek" or (provider == "openai" and name.startswith("deepseek-")):
        options |= _for_deepseek(options, is_own_api=provider == "deepseek")
    if provider in ("openai", "azure"):
        options |= _for_openai(provider, name, options["tools"])
    elif provider == OLLAMA:
        options["num_ctx"] = facts(model).get("max_input_tokens")
    elif provider.startswith("bedrock") and (known := facts(model)).get("max_output_tokens"):
        room = known.get("max_input_tokens", 0) // 4 or _BEDROCK_OUTPUT_TOKENS
        options["max_tokens"] = min(known["max_output_tokens"], room, _BEDROCK_OUTPUT_TOKENS)
    elif provider == "bedrock" and "claude" in name.lower():
        options["max_tokens"] = _BEDROCK_OUTPUT_TOKENS
    return options


def _as_received(message: Json) -> Json:
    """Put back the fields that litellm moves aside in an unstreamed reply.

    It puts them under `provider_specific_fields`, where no provider looks for them.
    """
    aside = dict(message.get("provider_specific_fields") or {})
    moved = {name: aside.pop(name) for name in _TOP_LEVEL_FIELDS if name in aside}
    return moved | message | {"provider_specific_fields": aside} if moved else message


def _for_openai(provider: str, name: str, tools: Sequence[Json] | None) -> Json:
    """Return the options that keep OpenAI from storing a request, or making its tools strict."""
    address = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    if _uses_responses_api(provider, name, bool(tools), address):
        # Unless told otherwise, this API keeps each request and makes every argument mandatory.
        lenient = [
            tool | {"function": tool["function"] | {"strict": False}} for tool in tools or ()
        ]
        body: Json = {"store": False}
        if facts(f"{provider}/{name}").get("supports_reasoning", True):
            body["include"] = ["reasoning.encrypted_content"]
        return {"tools": lenient or None, "extra_body": body}
    is_own_api = not address or urlsplit(address).hostname == "api.openai.com"
    # A compatible server may reject a field that it does not know.
    return {"store": False} if provider == "openai" and is_own_api else {}


@lru_cache
def _uses_responses_api(provider: str, name: str, has_tools: bool, address: str | None) -> bool:
    """Whether litellm will call that API. It reads the address itself, from the environment."""
    tools = [{"type": "function", "function": {}}] if has_tools else None
    return responses_api_bridge_check(name, provider, tools=tools)[0].get("mode") == "responses"


def _for_deepseek(options: Json, *, is_own_api: bool) -> Json:
    """Return DeepSeek's options. It needs non-empty reasoning on every reply, even another's."""
    messages = [
        message | {"reasoning_content": message.get("reasoning_content") or " "}
        if message["role"] == "assistant"
        else message
        for message in options["messages"]
    ]
    if not (is_own_api and "response_format" in options):
        return {"messages": messages}
    # It can be held to JSON, but not to a schema.
    schema = json.dumps(options["response_format"]["json_schema"]["schema"])
    asked = f"{messages[0]['content']}\n\nAnswer in JSON that fits this schema: {schema}"
    messages[0] = messages[0] | {"content": asked}
    return {"messages": messages, "response_format": {"type": "json_object"}}


def _with_cache_marks(messages: Sequence[Json], provider: str) -> list[Json]:
    """Mark where Claude should cache up to. Other providers cache a prefix unasked."""
    marked = list(messages)
    last_user = max(i for i, message in enumerate(marked) if message["role"] == "user")
    for index in {0, last_user, len(marked) - 1}:
        message = marked[index]
        if message["role"] == "tool" and provider != "openai":
            # Mark the message and not a block, so that its content keeps its form later.
            marked[index] = message | _CACHE_MARK
        elif content := message["content"]:
            *rest, last = blocks_of(content)
            marked[index] = message | {"content": [*rest, last | _CACHE_MARK]}
    return marked


def blocks_of(content: str | list[Json]) -> list[Json]:
    """Return a message's content as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class Rejections:
    """Remembers what providers have rejected in a request, so that later requests leave it out."""

    def __init__(self) -> None:
        self._fixed_temperature: set[str] = set()
        self._takes_no_reasoning: set[str] = set()
        self._blocks: dict[int, None] = {}

    def avoided(self, options: Json) -> Json:
        """Return the request without whatever has been rejected before."""
        options = dict(options)
        if options["model"] in self._fixed_temperature:
            options.pop("temperature", None)
        if options["model"] in self._takes_no_reasoning:
            options["messages"] = [
                {name: value for name, value in message.items() if name not in _REASONING_FIELDS}
                for message in options["messages"]
            ]
        if self._blocks:
            options["messages"] = [
                _unsigned(message) if _signature(message) in self._blocks else message
                for message in options["messages"]
            ]
        return options

    def amended(self, options: Json, error: Exception) -> Json | None:
        """Return the request without what this error objects to, or None if nothing can go."""
        if getattr(error, "status_code", 0) not in (400, 422):
            return None
        if "temperature" in options and "temperature" in str(error):
            self._fixed_temperature.add(options["model"])
        elif _UNKNOWN_FIELD.search(str(error)):
            self._takes_no_reasoning.add(options["model"])
        elif _MISSING_BLOCK.search(str(error)) and "thinking" not in options:
            # Where a proxy has turned on thinking of the kind that must open every tool call.
            unsigned = [_unsigned(message) for message in options["messages"]]
            return options | {"messages": unsigned, "thinking": {"type": "disabled"}}
        elif _BAD_BLOCK.search(str(error)):
            # They stay out for good, since the next block is bound to a prompt without them.
            signatures = [*self._blocks, *filter(None, map(_signature, options["messages"]))]
            self._blocks = dict.fromkeys(signatures[-_REMEMBERED_BLOCKS:])
        return amended if (amended := self.avoided(options)) != options else None


def _signature(message: Json) -> int | None:
    fields = (message.get("provider_specific_fields") or {}) | message
    signed = [fields[name] for name in _SIGNED_FIELDS if fields.get(name)]
    return hash(json.dumps(signed, sort_keys=True)) if signed else None


def _unsigned(message: Json) -> Json:
    return {
        name: _unsigned(value) if name == "provider_specific_fields" and value else value
        for name, value in message.items()
        if name not in _SIGNED_FIELDS
    }
