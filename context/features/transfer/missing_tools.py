"""Finds the OpenClaw tools that a file of instructions names, and that do not exist here."""

import re

INSTEAD = {
    "read": "memory_get",
    "write": "write_file",
    "edit": "edit_file",
    "apply_patch": "edit_file",
    "cron": "remind",
    "sessions_spawn": "delegate",
    "subagents": "delegate",
    "sessions_history": "memory_search",
    "browser": "web_fetch",
    **dict.fromkeys(("exec", "bash", "process", "code_execution", "web_search", "x_search"), ""),
    **dict.fromkeys(("sessions_list", "sessions_send", "sessions_yield", "session_status"), ""),
    **dict.fromkeys(("message", "gateway", "nodes", "canvas", "agents_list"), ""),
    **dict.fromkeys(("image", "image_generate", "tts", "heartbeat_respond"), ""),
}
"""Each with the nearest of our own tools, if there is one."""

_JARGON = ("exec", "cron", "tts")


def _pattern(name: str) -> re.Pattern[str]:
    """A name that is also an ordinary word counts only as code, as a call, or before "tool"."""
    if "_" in name or name in _JARGON:
        return re.compile(rf"\b{name}\b", re.IGNORECASE)
    return re.compile(rf"`{name}`|\b{name}(?:\((?!s\))|\** tool\b)", re.IGNORECASE)


_PATTERNS = {name: _pattern(name) for name in INSTEAD}


def notice(text: str) -> str:
    """Empty if it names none."""
    named = [
        name + f" (nearest: {INSTEAD[name]})" * bool(INSTEAD[name])
        for name, pattern in _PATTERNS.items()
        if pattern.search(text)
    ]
    return f"It names tools that do not exist here: {', '.join(named)}." if named else ""
