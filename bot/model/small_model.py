"""Tool calls for a very small, English-speaking model.

Left to choose, such a model either never calls a tool, or answers a question by saving an invented
fact. So the wording of the message picks the tool, and the model fills in its arguments.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bot.model.gateway import NO_WORDS
from bot.prompts import instructions

Json = dict[str, Any]
Chat = list[dict[str, str]]

_WORK = (
    "write|draft|make|list|create|plan|prepare|summari[sz]e|research|find|review|fix|translate"
    "|design|suggest|outline|compare"
)
_ASKING = r"(?:^|[.!,:]\s+|\b(?:please|can you|could you)\s+)"
# A tool, the wording that calls for it, and those of its arguments that the model gets right.
_CUES = (
    (
        "save_profile",
        r"\b(?:(?:i['’]?m|i am|this is) (?-i:[A-Z])|(?:call me|my name(?: is|['’]s)|i live in) \w)",
        ("name", "city", "timezone"),
    ),
    (
        "save_persona",
        r"\b(?:(?:i['’]ll|i will|let['’]s|can i) (?:call|name) you|your name (?:is|will be)) \w"
        r"|\byou(?:['’]re| are) (?-i:[A-Z])",
        ("name",),
    ),
    ("remember", rf"{_ASKING}(?:remember|note that|don['’]t forget|keep in mind)\b", ("text",)),
    ("hand_over", r"\b(?:talk|speak) (?:to|with) (?:a )?(?:real )?(?:human|person|someone)", ()),
    ("delegate", rf"{_ASKING}(?:{_WORK})\b", ("task",)),
)
_STAMP = re.compile(r"^\[\w{3} [\d-]+ [\d:]+\] ", re.MULTILINE)
_SPEAKER = re.compile(r"^.{1,80}?: ")


@dataclass(frozen=True)
class Form:
    """A tool to call, and the request whose answer, held to `schema`, is its arguments.

    Where `arguments` is set, they are known without asking.
    """

    tool: str
    chat: Chat
    schema: Json
    arguments: str = ""


def forms_for(messages: Sequence[Json], tools: Sequence[Json]) -> list[Form]:
    if messages[-1]["role"] != "user":
        return []
    said = _STAMP.split(messages[-1]["content"])[-1]
    offered = {tool["function"]["name"]: tool["function"] for tool in tools}
    return [
        _form(offered[name], fields, said)
        for name, cue, fields in _CUES
        if name in offered and re.search(cue, said, re.IGNORECASE)
    ]


def _form(tool: Json, fields: Sequence[str], said: str) -> Form:
    if not fields:
        return Form(tool["name"], [], {}, "{}")
    if tool["name"] == "delegate":
        # Asked to restate a task, the model turns it into a function's name.
        return Form(tool["name"], [], {}, json.dumps({"task": _SPEAKER.sub("", said)}))
    schema = {
        "type": "object",
        "properties": {field: tool["parameters"]["properties"][field] for field in fields},
        "required": [fields[0]],
        "additionalProperties": False,
    }
    role = instructions("arguments").replace("{tool}", json.dumps(tool | {"parameters": schema}))
    chat = [{"role": "system", "content": role}, {"role": "user", "content": said}]
    return Form(tool["name"], chat, schema)


def in_words(messages: Sequence[Json], *, chatting: bool) -> Chat:
    """The conversation without its tool traffic and time stamps, which the model would imitate."""
    chat = [
        {"role": message["role"], "content": _STAMP.sub("", message["content"])}
        for message in messages
        if message["role"] != "tool" and not message.get("tool_calls")
    ]
    # It would also imitate a turn that ended in silence, so those go whole.
    silent = {i for i, message in enumerate(chat) if message["content"].startswith(NO_WORDS)}
    chat = [message for i, message in enumerate(chat) if not {i, i + 1} & silent]
    if chatting:
        chat[0]["content"] += "\n\n" + instructions("plain_reply")
    return chat
