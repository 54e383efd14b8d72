"""Finds and removes a model's reasoning in the fields that its provider adds to a reply."""

import zlib
from typing import Any

Wire = dict[str, Any]
"""An assistant message as the provider returned it."""

_EXTRAS = "provider_specific_fields"
_GEMINI_SIGNATURE = "__thought__"
"""The marker in a tool call's id after which litellm writes Gemini's encrypted reasoning."""


def without_reasoning(wire: Wire | None) -> Wire | None:
    """Reduce a reply to its text and tool calls.

    Returns None if it has no calls, since the stored message has the text already.
    """
    if not wire or not wire.get("tool_calls"):
        return None
    calls = [
        {part: call[part] for part in ("id", "type", "function") if part in call}
        for call in wire["tool_calls"]
    ]
    for call in calls:
        if _GEMINI_SIGNATURE in call["id"]:
            call["id"] = f"{zlib.crc32(call['id'].encode()) % 10**9:09}"
    return {part: wire[part] for part in ("role", "content") if part in wire} | {
        "tool_calls": calls
    }


def without_signed_blocks(wire: Wire) -> Wire:
    """Remove Claude's signed thinking, which is valid only after the request that it answered."""
    kept = {name: value for name, value in wire.items() if name != "thinking_blocks"}
    if isinstance(kept.get(_EXTRAS), dict):
        kept[_EXTRAS] = without_signed_blocks(kept[_EXTRAS])
    # OpenRouter passes the same blocks on under its own name.
    if any(map(_is_claudes, kept.get("reasoning_details") or ())):
        del kept["reasoning_details"]
    return kept


def is_signed(wire: Wire | None) -> bool:
    """Whether a reply carries Claude's signed thinking."""
    return wire is not None and without_signed_blocks(wire) != wire


def _is_claudes(detail: object) -> bool:
    return isinstance(detail, dict) and str(detail.get("format")).startswith("anthropic")
