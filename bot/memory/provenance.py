"""Works out which message a line came from, or that it only repeats what the bot knew."""

import re
from collections.abc import Sequence
from dataclasses import replace

from context.files.revisions import RECAP, Origin
from context.search.words import stems
from context.transcript import Exchange, Role

_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]?")
_REQUEST = re.compile(r"\W*(?:can|could|would|will) you\b", re.IGNORECASE)


def _stated(text: str) -> set[str]:
    """A question tells the bot nothing, unless it is a polite request."""
    sentences = _SENTENCE.findall(text)
    return stems(" ".join(s for s in sentences if s[-1] not in "?？" or _REQUEST.match(s)))


def traced(line: str, exchanges: Sequence[Exchange], fallback: Origin) -> Origin:
    wanted = stems(line)
    told: set[str] = set()
    known: set[str] = set()
    origin, most = fallback, 0
    for exchange in exchanges:
        for message in exchange.messages:
            known |= wanted & stems(message.rider)
            if message.role is not Role.USER:
                known |= wanted & stems(message.text)
                continue
            shared = wanted & _stated(message.text)
            told |= shared
            if shared and len(shared) >= most:
                most = len(shared)
                origin = Origin(
                    fallback.source, message.author_id, exchange.turn.id, message.sent_at
                )
    return replace(origin, source=RECAP) if len(known - told) > len(told) else origin
