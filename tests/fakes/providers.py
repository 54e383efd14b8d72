"""Servers that speak providers' own protocols, and reject what the real ones are known to.

Each one reasons before every reply, and checks that the reasoning comes back as it should.
"""

import hashlib
import json
import re

from aiohttp import web

from bot.model.gateway import Request
from context.spending.usage import Payer
from context.storage.scope import Scope
from tests.fakes.model import KEY, Calls, order_problem
from tests.fakes.wire import Fake

THOUGHT = "Let me PONDER this."


class Rejection(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Rejection(message)


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def pieces(text):
    return re.findall(r"<[^<>]*>|[^<]{1,6}|<", text or "")


def events(items, *, named=False):
    lines = (
        (f"event: {e['type']}\n" if named else "") + f"data: {json.dumps(e)}\n\n" for e in items
    )
    return web.Response(text="".join(lines), content_type="text/event-stream")


class Provider(Fake):
    """Follows a script of texts, `Calls` and whole HTTP responses."""

    path = model = ""

    def __init__(self):
        super().__init__()
        self.app.router.add_post(self.path, self._handle)
        self.requests, self.rejected, self.streamed, self._script = [], [], [], []

    def will(self, *replies):
        self._script += replies

    def forget_script(self):
        self._script.clear()

    @property
    def last(self):
        return self.requests[-1]

    @property
    def serial(self):
        return len(self.requests)

    def error(self, status, message, headers=None, **more):
        return web.json_response(
            {"error": {"message": message, **more}}, status=status, headers=headers
        )

    async def _handle(self, http):
        self.requests.append(body := await http.json())
        self.streamed.append(bool(body.get("stream")) or "stream" in http.path)
        try:
            self.check(body)
        except Rejection as rejection:
            self.rejected.append(str(rejection))
            return self.error(400, str(rejection))
        reply = self._script.pop(0) if self._script else "All done."
        if isinstance(reply, web.Response):
            return reply
        text, calls = (reply.text, reply.calls) if isinstance(reply, Calls) else (reply, [])
        return self.answer(body, text, calls, self.streamed[-1])


def _as_blocks(content):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]


class Anthropic(Provider):
    """A thinking block's signature is bound to the system prompt, tools and earlier messages."""

    path, model = "/v1/messages", "anthropic/claude-sonnet-5-5"
    must_open_with_thinking = False

    @property
    def settings(self):
        return {"ANTHROPIC_API_BASE": self.url, "ANTHROPIC_API_KEY": KEY}

    def error(self, status, message, headers=None, type="invalid_request_error"):  # noqa: A002
        body = {"type": "error", "error": {"type": type, "message": message}}
        return web.json_response(body, status=status, headers=headers)

    def _signature(self, body, before):
        earlier = [(m["role"], _as_blocks(m["content"])) for m in body["messages"][:before]]
        return digest(_as_blocks(body.get("system", [])), body.get("tools"), earlier, THOUGHT)

    def check(self, body):
        require("max_tokens" in body, "max_tokens: Field required")
        require("temperature" not in body, "`temperature` is deprecated for this model.")
        require(json.dumps(body).count('"cache_control"') <= 4, "A maximum of 4 cache_control")
        require(body["messages"][-1]["role"] == "user", "This model does not support prefill.")
        awaited = []
        for index, message in enumerate(body["messages"]):
            blocks = _as_blocks(message["content"])
            answered = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
            require(answered == awaited, "`tool_use` ids were found without `tool_result` blocks")
            awaited = [b["id"] for b in blocks if b["type"] == "tool_use"]
            for block in blocks:
                require(block.get("text", "x").strip(), "text content blocks must be non-empty")
                if block["type"] == "thinking":
                    require(
                        (block["thinking"], block.get("signature"))
                        == (THOUGHT, self._signature(body, index)),
                        f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation.",
                    )
        kind = body.get("thinking", {}).get("type", "enabled" * self.must_open_with_thinking)
        if kind == "enabled" and answered:
            require(
                body["messages"][-2]["content"][0]["type"] == "thinking",
                "When `thinking` is enabled, a final `assistant` message must start with a "
                "thinking block.",
            )

    def answer(self, body, text, calls, streamed):
        signature = self._signature(body, len(body["messages"]))
        blocks = [{"type": "thinking", "thinking": THOUGHT, "signature": signature}]
        blocks += [{"type": "text", "text": text}] if text else []
        blocks += [
            {"type": "tool_use", "id": f"toolu_{self.serial}_{n}", "name": name, "input": arguments}
            for n, (name, arguments) in enumerate(calls)
        ]
        usage = {"input_tokens": 100, "output_tokens": 10}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        end = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
        if not streamed:
            return web.json_response(head | end | {"content": blocks, "usage": usage})
        sent = [{"type": "message_start", "message": head | {"content": [], "usage": usage}}]
        for index, block in enumerate(blocks):
            start, deltas = self._in_pieces(block)
            sent.append({"type": "content_block_start", "index": index, "content_block": start})
            sent += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
            sent.append({"type": "content_block_stop", "index": index})
        sent += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
        return events(sent, named=True)

    def _in_pieces(self, block):
        if (kind := block["type"]) == "tool_use":
            parts = pieces(json.dumps(block["input"]))
            return block | {"input": {}}, [
                {"type": "input_json_delta", "partial_json": p} for p in parts
            ]
        deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {"type": kind, kind: ""}, deltas


class OpenAIResponses(Provider):
    """litellm takes this route unasked only at OpenAI's own address, hence the model's prefix."""

    path, model = "/v1/responses", "openai/responses/gpt-6-luna"

    @property
    def settings(self):
        return {"OPENAI_API_BASE": f"{self.url}/v1", "OPENAI_API_KEY": KEY}

    def check(self, body):
        require("temperature" not in body, "Unsupported parameter: 'temperature'")
        kinds = [item.get("type") for item in body["input"]]
        for item, following in zip(body["input"], [*kinds[1:], None], strict=True):
            if item.get("type") == "reasoning":
                require(
                    body.get("store", True) or item.get("encrypted_content") == digest(item["id"]),
                    "Items are not persisted when `store` is set to false.",
                )
                require(following in ("message", "function_call"), "reasoning without its item")
        called, answered = (
            [item["call_id"] for item in body["input"] if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        require(called == answered, "No tool output found for function call")

    def answer(self, body, text, calls, streamed):
        reasoning = {"type": "reasoning", "id": f"rs_{self.serial}", "summary": []}
        if "reasoning.encrypted_content" in body.get("include", ()):
            reasoning["encrypted_content"] = digest(reasoning["id"])
        output = [reasoning]
        if text:
            part = {"type": "output_text", "text": text, "annotations": []}
            message = {"type": "message", "id": f"msg_{self.serial}", "role": "assistant"}
            output.append(message | {"status": "completed", "content": [part]})
        for n, (name, arguments) in enumerate(calls):
            ids = {"id": f"fc_{self.serial}_{n}", "call_id": f"call_{self.serial}_{n}"}
            function = {"name": name, "arguments": json.dumps(arguments), "status": "completed"}
            output.append({"type": "function_call"} | ids | function)
        whole = {
            "id": f"resp_{self.serial}",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "completed",
            "output": output,
            "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
        }
        if not streamed:
            return web.json_response(whole)
        begun = whole | {"status": "in_progress", "output": [], "usage": None}
        sent = [{"type": "response.created", "response": begun}]
        for index, item in enumerate(output):
            sent += [event | {"output_index": index} for event in self._in_pieces(item, text)]
        sent.append({"type": "response.completed", "response": whole})
        return events([e | {"sequence_number": n} for n, e in enumerate(sent)], named=True)

    def _in_pieces(self, item, text):
        empty, kind, words = {
            "reasoning": ({}, "", ""),
            "message": ({"content": []}, "output_text", text),
            "function_call": ({"arguments": ""}, "function_call_arguments", item.get("arguments")),
        }[item["type"]]
        yield {"type": "response.output_item.added", "item": item | empty}
        for piece in pieces(words):
            place = {"item_id": item["id"], "content_index": 0}
            yield {"type": f"response.{kind}.delta", "delta": piece} | place
        yield {"type": "response.output_item.done", "item": item}


class Gemini(Provider):
    """Each step of the current turn must bring back the signature of its first call."""

    path, model = "/{path:.*[gG]enerateContent}", "gemini/gemini-3.8-flash"
    _UNCHECKED = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="

    @property
    def settings(self):
        return {"GEMINI_API_BASE": self.url, "GEMINI_API_KEY": KEY}

    def error(self, status, message, headers=None, **more):
        name = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED"}.get(status, "UNAVAILABLE")
        error = {"code": status, "message": message, "status": name, **more}
        return web.json_response({"error": error}, status=status, headers=headers)

    def check(self, body):
        contents = body["contents"]
        spoken = (
            index
            for index, content in enumerate(contents)
            if content["role"] == "user" and any("text" in part for part in content["parts"])
        )
        issued = {self._UNCHECKED, *map(digest, range(self.serial))}
        for content in contents[max(spoken) :]:
            calls = [p for p in content["parts"] if p.keys() & {"function_call", "functionCall"}]
            require(
                not calls or calls[0].get("thoughtSignature") in issued,
                "Function call is missing a thought_signature in functionCall parts.",
            )

    def answer(self, body, text, calls, streamed):
        parts = [{"text": piece} for piece in (pieces(text) if streamed else [text]) if piece]
        called = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls]
        # When streaming, a text's signature comes last, in a part with no words.
        parts += called or [{"text": ""}] * (streamed or not parts)
        (called[0] if called else parts[-1])["thoughtSignature"] = digest(self.serial)
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}

        def response(some, **more):
            candidate = {"content": {"role": "model", "parts": some}, "index": 0, **more}
            return {"candidates": [candidate], "usageMetadata": usage, "responseId": "r"}

        if not streamed:
            return web.json_response(response(parts, finishReason="STOP"))
        return events(
            [*(response([p]) for p in parts[:-1]), response(parts[-1:], finishReason="STOP")]
        )


class Ollama(Provider):
    """The real one cuts a prompt that overflows without saying so. This one objects."""

    path, model = "/api/chat", "ollama/qwen3:8b"
    trained_tokens = 40_960

    def __init__(self):
        super().__init__()
        self.app.router.add_post("/api/show", self._show)

    @property
    def settings(self):
        return {"OLLAMA_API_BASE": self.url}

    def error(self, status, message, headers=None):
        return web.json_response({"error": message}, status=status, headers=headers)

    async def _show(self, _):
        sizes = {"qwen3.context_length": self.trained_tokens}
        return web.json_response({"model_info": sizes, "capabilities": ["completion", "tools"]})

    def check(self, body):
        window = min(body["options"].get("num_ctx") or 4096, self.trained_tokens)
        require(len(json.dumps([body["messages"], body.get("tools")])) / 4 <= window, "overflow")
        for call in (c for message in body["messages"] for c in message.get("tool_calls", ())):
            require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal string")

    def answer(self, body, text, calls, streamed):
        if body.get("format") == "json":
            text = json.dumps({"response": text})
        called = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
        tools = {"tool_calls": called} if called else {}
        end = {"done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 10}

        def line(**fields):
            message = {"role": "assistant", "content": ""} | fields
            return {"model": body["model"], "message": message, "done": False}

        if not streamed:
            return web.json_response(line(content=text or "", thinking=THOUGHT, **tools) | end)
        lines = [line(thinking=THOUGHT), *(line(content=piece) for piece in pieces(text))]
        lines += [line(**tools), line() | end]
        text = "".join(f"{json.dumps(each)}\n" for each in lines)
        return web.Response(text=text, content_type="application/x-ndjson")


class _ChatCompletions(Provider):
    path = "/v1/chat/completions"

    def answer(self, body, text, calls, streamed):
        called = [
            {
                "id": f"call_{self.serial}_{n}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for n, (name, arguments) in enumerate(calls)
        ]
        head = {"id": "reply", "created": 1, "model": body["model"]}
        usage = {"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}}
        end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        if not streamed:
            message = {"role": "assistant", "content": text, "tool_calls": called or None}
            choices = [end | {"message": message | self.reasoning()}]
            return web.json_response(
                head | usage | {"object": "chat.completion", "choices": choices}
            )
        deltas = [*self.reasoning_in_pieces(), *({"content": piece} for piece in pieces(text))]
        deltas += [{"tool_calls": [{"index": n} | call]} for n, call in enumerate(called)]
        chunks = [{"choices": [{"index": 0, "delta": {"role": "assistant"} | d}]} for d in deltas]
        chunks.append({"choices": [end | {"delta": {}}]} | usage)
        return events(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks)


class DeepSeek(_ChatCompletions):
    model = "deepseek/deepseek-v4-flash"

    @property
    def settings(self):
        return {"DEEPSEEK_API_BASE": f"{self.url}/v1", "DEEPSEEK_API_KEY": KEY}

    def check(self, body):
        require(not (problem := order_problem(body["messages"])), problem)
        require(
            all(m.get("reasoning_content") for m in body["messages"] if m["role"] == "assistant"),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        )
        if shape := body.get("response_format"):
            require(shape["type"] == "json_object", "This response_format type is unavailable now")
            require("json" in str(body["messages"]).lower(), "Prompt must contain the word 'json'")

    def reasoning(self):
        return {"reasoning_content": THOUGHT}

    def reasoning_in_pieces(self):
        return [{"reasoning_content": piece} for piece in pieces(THOUGHT)]


class OpenRouter(_ChatCompletions):
    model = "openrouter/google/gemini-3.8-flash"
    _TEXT = (("type", "reasoning.text"), ("index", 0))
    DETAILS = (
        dict(_TEXT, text=THOUGHT, signature="SIGNED"),
        {"type": "reasoning.encrypted", "index": 0, "data": "SEALED"},
    )

    @property
    def settings(self):
        return {"OPENROUTER_API_BASE": f"{self.url}/v1", "OPENROUTER_API_KEY": KEY}

    def check(self, body):
        messages = body["messages"]
        require(not (problem := order_problem(messages)), problem)
        start = max(index for index, message in enumerate(messages) if message["role"] == "user")
        for message in messages[start:]:
            require(
                not message.get("tool_calls")
                or message.get("reasoning_details") == [*self.DETAILS],
                "Gemini models require OpenRouter reasoning details to be preserved.",
            )

    def reasoning(self):
        return {"reasoning": THOUGHT, "reasoning_details": self.DETAILS}

    def reasoning_in_pieces(self):
        words = [
            {"reasoning": piece, "reasoning_details": [dict(self._TEXT, text=piece)]}
            for piece in pieces(THOUGHT)
        ]
        rest = dict(self._TEXT, signature="SIGNED"), self.DETAILS[1]
        return [*words, *({"reasoning_details": [each]} for each in rest)]


class Bedrock(Provider):
    """Converse, unstreamed, with no tools."""

    path, model = "/model/{name}/converse", "bedrock/us.anthropic.claude-sonnet-5-5"

    @property
    def settings(self):
        return {
            "AWS_BEDROCK_RUNTIME_ENDPOINT": self.url,
            "AWS_REGION_NAME": "us-east-1",
            "AWS_ACCESS_KEY_ID": "fake",
            "AWS_SECRET_ACCESS_KEY": "fake",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def check(self, body):
        limit = body["inferenceConfig"].get("maxTokens", 4096)
        require(limit <= 128_000, "The maximum tokens you requested exceeds the model limit")

    def answer(self, body, text, calls, streamed):
        message = {"role": "assistant", "content": [{"text": text}]}
        usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
        return web.json_response(
            {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
        )


async def ask(bot, *, streamed=False, purpose="chat", **fields):
    """One small request, straight to the gateway."""
    messages = [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}]
    request = Request(lambda *_: messages, Payer(Scope(1, 1), purpose), **fields)
    return await bot.services.gateway.complete(request, on_text=[].append if streamed else None)
