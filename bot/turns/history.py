"""Turns stored messages into the ones that a provider accepts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from bot.model.gateway import NO_WORDS, WireMessage, size_of
from bot.turns.sections import clipped
from context.transcript import Exchange, Message, Role

_OLD_RESULT_CHARS = 500


@dataclass(frozen=True)
class Narrator:
    """Says when each message was sent and, given names as in a room, by whom."""

    zone: tzinfo
    names: Mapping[int, str] | None = None

    def said(self, message: Message) -> str:
        """Made only of what is stored, so that it is the same bytes in every later prompt."""
        stamp = f"[{message.sent_at.astimezone(self.zone):%a %Y-%m-%d %H:%M}]"
        if self.names is None:
            return f"{stamp} {message.text}"
        name = "Assistant"
        if message.role is Role.USER:
            name = self.names.get(message.author_id or 0, "Someone")
        # Indented, a line that someone typed cannot pass for another speaker's.
        return f"{stamp} {name}: " + message.text.replace("\n[", "\n [")

    def script(self, exchanges: Sequence[Exchange], message_limit: int) -> str:
        spoken = (message for exchange in exchanges for message in exchange.spoken)
        return "\n".join(clipped(self.said(message), message_limit) for message in spoken)


def past_turns(exchanges: Sequence[Exchange], narrator: Narrator, budget: int) -> list[WireMessage]:
    """As many of the latest turns as fit. The cut never falls inside one."""
    kept: list[WireMessage] = []
    limit = budget * 2 // 3
    for exchange in reversed(exchanges):
        turn = one_turn(exchange.turn.id, exchange.messages, narrator, limit=limit)
        if size_of(turn) > limit:
            # Long tool results must not push out everything that was said.
            words = [replace(message, wire=None, rider="") for message in exchange.spoken]
            turn = one_turn(exchange.turn.id, words, narrator, limit=limit)
        budget -= size_of(turn)
        if budget < 0:
            break
        kept = turn + kept
    # Some providers insist that a person speaks first, but a notice may be what they answer.
    if kept and kept[0]["role"] != Role.USER:
        kept.insert(0, {"role": "user", "content": "(you wrote next, unasked)"})
    return _without_double_replies(kept)


def one_turn(
    turn_id: int,
    steps: Sequence[Message],
    narrator: Narrator,
    *,
    model: str | None = None,
    limit: int | None = None,
) -> list[WireMessage]:
    """A provider's own fields go back only to `model`, which is given for the current turn."""
    wire: list[WireMessage] = []
    for index, step in enumerate(steps):
        if step.role is Role.USER:
            text = "\n\n".join(filter(None, [step.rider, _clip(narrator.said(step), limit)]))
            if wire and wire[-1]["role"] == Role.TOOL:
                wire.append({"role": "assistant", "content": NO_WORDS})
            wire.append({"role": "user", "content": text})
        elif step.tool_calls:
            results = steps[index + 1 : index + 1 + len(step.tool_calls)]
            # A turn that was stopped may have calls with no result, which providers reject.
            results = [result for result in results if result.role is Role.TOOL]
            if step.wire and step.model == model:
                reply = dict(step.wire)
            else:
                reply = _portable(step, len(results), turn_id * 1000 + index)
            if results:
                wire.append(reply)
                wire += [
                    {"role": "tool", "tool_call_id": call["id"], "content": _clip(r.text, limit)}
                    for call, r in zip(reply["tool_calls"], results, strict=True)
                ]
        elif step.role is Role.ASSISTANT and (step.text.strip() or wire):
            # Some providers also refuse a person's message straight after a tool's.
            wire.append({"role": "assistant", "content": _clip(step.text, limit) or NO_WORDS})
    if model is None and wire and wire[-1]["role"] == Role.TOOL:
        wire.append({"role": "assistant", "content": NO_WORDS})
    return wire


def shortened(turn: list[WireMessage], budget: int) -> list[WireMessage]:
    """A long task's oldest tool results give way first. The newest stays whole."""
    excess = size_of(turn) - budget
    for message in turn[:-1]:
        if excess > 0 and message["role"] == Role.TOOL:
            excess -= len(message["content"])
            message["content"] = clipped(message["content"], _OLD_RESULT_CHARS)
            excess += len(message["content"])
    return turn


def _clip(text: str, limit: int | None) -> str:
    return text if limit is None else clipped(text, limit)


def _portable(reply: Message, answered: int, serial: int) -> dict[str, Any]:
    calls = [
        # Nine letters and digits is the one form of id that every provider takes.
        {"id": f"{(serial + n) % 10**9:09}", "type": "function", "function": _function(call)}
        for n, call in enumerate(reply.tool_calls[:answered])
    ]
    return {"role": "assistant", "content": reply.text or None, "tool_calls": calls}


def _function(call: Mapping[str, Any]) -> dict[str, str]:
    return {part: call["function"][part] for part in ("name", "arguments")}


def _without_double_replies(messages: Sequence[WireMessage]) -> list[WireMessage]:
    """A report follows the bot's own reply, and some providers need speakers to alternate."""
    merged: list[WireMessage] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] == Role.ASSISTANT:
            text = "\n\n".join(filter(None, [merged.pop()["content"], message["content"]]))
            message = message | {"content": text}
        merged.append(message)
    return merged
