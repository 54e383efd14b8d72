"""Turns stored messages into the ones that a provider accepts."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any

from bot.model.gateway import NO_WORDS, WireMessage
from bot.turns.prompt.sections import clipped, without_update_tags
from context.chat.reasoning import is_signed, without_signed_blocks
from context.chat.transcript import Exchange, Message, Role
from context.search.citations import abbreviated

_UNASKED = "(you wrote next, unasked)"
_RESUMED = "(you went back to an earlier request, which had been waiting)"
_STAMP_CHARS = 30
_BOUND_TO = "prompt_digest"
"""Travels with a signed message from `written` to `with_valid_signatures`."""


@dataclass(frozen=True)
class Narrator:
    """Writes messages with their time stamps and, in a room, their speakers' names."""

    zone: tzinfo
    names: Mapping[int, str] | None = None

    def said(self, message: Message) -> str:
        """One message with its stamp. Only stored values are used, so its bytes never change."""
        stamp = f"[{message.sent_at.astimezone(self.zone):%a %Y-%m-%d %H:%M}]"
        if self.names is None:
            return f"{stamp} {message.text}"
        name = "Assistant"
        if message.role is Role.USER:
            name = self.names.get(message.author_id or 0, "Someone")
        # Indented, a line that someone typed cannot pass for another speaker's.
        return f"{stamp} {name}: " + message.text.replace("\n[", "\n [")

    def script(self, exchanges: Sequence[Exchange], message_limit: int) -> str:
        """Several turns as plain text, one message after another."""
        spoken = (message for exchange in exchanges for message in exchange.spoken)
        return "\n".join(clipped(self.said(message), message_limit) for message in spoken)


@dataclass(frozen=True)
class Entry:
    """A message in its place in a request, with the narrator and update that it was sent with."""

    turn_id: int
    step: int
    message: Message
    narrator: Narrator
    update: str = ""

    @property
    def size(self) -> int:
        return self.message.size + len(self.update) + _STAMP_CHARS


def written(entries: Sequence[Entry], model: str) -> list[WireMessage]:
    """Messages in a provider's format. Speakers alternate, since some providers insist on it.

    A reply's provider-specific fields go back only to the model that wrote it.
    """
    wire: list[WireMessage] = []
    call_ids: list[str] = []
    for index, entry in enumerate(entries):
        message = entry.message
        if message.role is Role.TOOL:
            text = _joined(message.text, entry.update)
            wire.append({"role": "tool", "tool_call_id": call_ids.pop(0), "content": text})
        elif message.role is Role.USER:
            said = without_update_tags(entry.narrator.said(message))
            _add_user(wire, _joined(entry.update, abbreviated(message.added_context), said))
        else:
            opens = index == 0 or entries[index - 1].turn_id != entry.turn_id
            if opens and not (message.tool_calls or message.text.strip()):
                continue
            if opens and entry.step:
                _add_user(wire, _RESUMED)
            elif not wire or wire[-1]["role"] == Role.ASSISTANT:
                _add_user(wire, _UNASKED)
            wire.append(reply := _reply(entry, model))
            call_ids = [call["id"] for call in reply.get("tool_calls", ())]
    return wire


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _add_user(wire: list[WireMessage], text: str) -> None:
    if wire and wire[-1]["role"] == Role.TOOL:
        wire.append({"role": "assistant", "content": NO_WORDS})
    wire.append({"role": "user", "content": text})


def _reply(entry: Entry, model: str) -> WireMessage:
    message = entry.message
    own = dict(message.wire) if message.wire and model and message.model == model else {}
    if is_signed(own):
        own[_BOUND_TO] = message.prompt_digest
    if not message.tool_calls:
        return own | {"role": "assistant", "content": message.text or NO_WORDS}
    return own or _portable(message, entry.turn_id * 1000 + entry.step)


def _portable(reply: Message, serial: int) -> WireMessage:
    """A reply with tool calls, in a form that any provider accepts."""
    calls = [
        # Nine letters and digits is the one form of id that every provider takes.
        {"id": f"{(serial + n) % 10**9:09}", "type": "function", "function": _function(call)}
        for n, call in enumerate(reply.tool_calls)
    ]
    return {"role": "assistant", "content": reply.text or None, "tool_calls": calls}


def _function(call: Mapping[str, Any]) -> dict[str, str]:
    return {part: call["function"][part] for part in ("name", "arguments")}


def with_valid_signatures(
    messages: Sequence[WireMessage], tools: Sequence[WireMessage], images: Sequence[str]
) -> list[WireMessage]:
    """Drop signed thinking whose preceding messages have changed, since Claude rejects it."""
    if not any(_BOUND_TO in message for message in messages):
        return list(messages)
    digest, kept = _Digest(messages, tools, images), []
    for message in map(dict, messages):
        is_stale = _BOUND_TO in message and message.pop(_BOUND_TO) != digest.so_far()
        kept.append(without_signed_blocks(message) if is_stale else message)
        digest.add(kept[-1])
    return kept


def digest_of(
    messages: Sequence[WireMessage], tools: Sequence[WireMessage], images: Sequence[str]
) -> str:
    """A hash of a request, to which the signed thinking in its reply is bound."""
    digest = _Digest(messages, tools, images)
    for message in messages:
        digest.add(message)
    return digest.so_far()


class _Digest:
    """A running hash of a request. Its images count with the last message from a person."""

    def __init__(
        self, messages: Sequence[WireMessage], tools: Sequence[WireMessage], images: Sequence[str]
    ) -> None:
        self._hash = hashlib.sha256(json.dumps(tools).encode())
        self._images = images
        self._users_left = sum(message["role"] == Role.USER for message in messages)

    def add(self, message: WireMessage) -> None:
        self._hash.update(json.dumps(message, sort_keys=True).encode())
        if message["role"] == Role.USER:
            self._users_left -= 1
            for image in () if self._users_left else self._images:
                self._hash.update(image.encode())

    def so_far(self) -> str:
        return self._hash.hexdigest()
