"""Tool calls for a model whose chat template has none: described in text, and read from text."""

import json
import re
from collections.abc import Sequence
from typing import Any

from bot.prompts import instructions

Json = dict[str, Any]
OPENING, CLOSING = "<tool_call>", "</tool_call>"


def as_plain_chat(messages: Sequence[Json], tools: Sequence[Json]) -> list[dict[str, str]]:
    chat = [_plain(message) for message in messages]
    if tools:
        listing = json.dumps([tool["function"] for tool in tools], ensure_ascii=False)
        chat[0]["content"] += "\n\n" + instructions("tool_calls").replace("{tools}", listing)
    return chat


def _plain(message: Json) -> dict[str, str]:
    text = message.get("content") or ""
    if message["role"] == "tool":
        return {"role": "user", "content": f"<tool_response>{text}</tool_response>"}
    if calls := message.get("tool_calls"):
        listed = [
            {
                "name": call["function"]["name"],
                "arguments": json.loads(call["function"]["arguments"]),
            }
            for call in calls
        ]
        text += f"{OPENING}{json.dumps(listed, ensure_ascii=False)}{CLOSING}"
    return {"role": message["role"], "content": text}


def words_so_far(text: str) -> str:
    """What is safe to show of an unfinished reply: nothing that is, or may become, a call."""
    words = text.partition(OPENING)[0]
    start = words.rfind("<")
    return words[:start] if start >= 0 and OPENING.startswith(words[start:]) else words


def calls_in(text: str) -> list[Json]:
    """The well-formed calls in a finished reply, as functions with JSON arguments."""
    calls = []
    for body in re.findall(f"{OPENING}(.*?)(?:{CLOSING}|$)", text, re.DOTALL):
        try:
            parsed = json.loads(body)
        except ValueError:
            continue
        calls += [
            {"name": str(call["name"]), "arguments": json.dumps(call.get("arguments", {}))}
            for call in (parsed if isinstance(parsed, list) else [parsed])
            if isinstance(call, dict) and "name" in call
        ]
    return calls
