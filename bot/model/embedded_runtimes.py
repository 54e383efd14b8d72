"""The runtimes that can run an embedded model: llama.cpp and mistral.rs."""

import asyncio
import json
import os
import secrets
from pathlib import Path
from typing import Any, Protocol

import aiohttp
import psutil

from bot.runtime.blocking import in_daemon_thread

Json = dict[str, Any]

CONTEXT_TOKENS = 4_096
"""Reading this much takes minutes on a small machine, so more would be of no use."""
_CACHE_MIB = 512
_TOKENS_AT_ONCE = 64


class TooLong(Exception):
    """The request does not fit the model's window."""


class Runtime(Protocol):
    """A loaded model."""

    async def complete(self, request: Json) -> Json:
        """Answer a request. Both are bodies in the form of OpenAI's chat API."""


class LlamaCpp:
    """llama.cpp's server, in this process. It listens on loopback, and only we have its key."""

    def __init__(self, file: Path) -> None:
        import xllamacpp

        self._key = secrets.token_hex()
        params = xllamacpp.CommonParams()
        params.model.path = str(file)
        params.api_keys = [self._key]
        params.ui = params.endpoint_slots = False
        params.verbosity = 0
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
        # Two at a time, in small batches, so that a note being written does not hold up a reply.
        params.n_parallel, params.n_batch = 2, _TOKENS_AT_ONCE
        params.n_ctx = params.n_parallel * CONTEXT_TOKENS
        params.kv_unified = params.cache_idle_slots = False
        params.cache_ram_mib = _CACHE_MIB
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self._server = xllamacpp.Server(params)

    async def complete(self, request: Json) -> Json:
        """Send the request over HTTP, so that cancelling closes the connection and stops it."""
        url = f"{self._server.listening_address}/v1/chat/completions"
        body = request | {"chat_template_kwargs": {"enable_thinking": False}}
        async with aiohttp.request(
            "POST",
            url,
            json=body,
            headers={"Authorization": f"Bearer {self._key}"},
            timeout=aiohttp.ClientTimeout(),
        ) as response:
            answer: Json = await response.json()
        if answer.get("error", {}).get("type") == "exceed_context_size_error":
            raise TooLong
        response.raise_for_status()
        return answer


def _cores() -> int:
    """Count the usable physical cores. More threads than that would be far slower."""
    physical = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        return min(physical, len(os.sched_getaffinity(0)))
    return physical


class MistralRs:
    """Runs a folder of weights other than SmolLM3's, quantising them at every start."""

    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("RUST_LOG", "off")
        import mistralrs

        self._mistralrs: Any = mistralrs
        self._runner = self._mistralrs.Runner(
            self._mistralrs.Which.Plain(model_id=str(folder)),
            in_situ_quant="Q4K",
            token_source="none",
            max_seqs=1,
            # Each cached prefix holds hundreds of megabytes.
            prefix_cache_n=4,
        )
        self._one_at_a_time = asyncio.Lock()

    async def complete(self, request: Json) -> Json:
        options = dict(request)
        if shape := options.pop("response_format", None):
            schema = json.dumps(shape["json_schema"]["schema"])
            options |= {"grammar": schema, "grammar_type": "json_schema"}
        # Streamed, so that dropping the stream stops it.
        asked = self._mistralrs.ChatCompletionRequest(
            model="default", stream=True, enable_thinking=False, **options
        )
        text, reason, usage = "", "stop", {}
        async with self._one_at_a_time:
            chunks = await in_daemon_thread(
                lambda: self._runner.send_chat_completion_request(asked)
            )
            while chunk := await in_daemon_thread(lambda: next(chunks, None)):
                text += chunk.choices[0].delta.content or ""
                reason = chunk.choices[0].finish_reason or reason
                if chunk.usage:
                    names = ("prompt_tokens", "completion_tokens", "total_tokens")
                    usage = {name: getattr(chunk.usage, name) for name in names}
        choice = {"message": {"content": text}, "finish_reason": reason}
        return {"choices": [choice], "usage": usage}
