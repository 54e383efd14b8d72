"""Adds lines to memory. Each says when it was written and, in a room, at whose word."""

from adapters.markdown.styled import literal
from bot.turns.run import Run
from context.errors import Refusal
from context.files import paths, store
from context.storage.database import Tx

MAX_ENTRY_CHARS = 4_000
_RECEIPT_CHARS = 200


def excerpt(text: str, limit: int = _RECEIPT_CHARS) -> str:
    """The start of some text, on one line."""
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def receipt(action: str, path: str, text: str = "") -> str:
    return f"📝 {action} {literal(path)}" + (f": {literal(excerpt(text))}" if text.strip() else "")


async def add_entry(tx: Tx, run: Run, text: str, *, long_term: bool, source: str) -> str:
    """Append one entry to the right file for this run, and return that file's path."""
    text = "\n  ".join(line.strip() for line in text.splitlines() if line.strip())
    if not text:
        raise Refusal("There is nothing to remember in that.")
    if len(text) > MAX_ENTRY_CHARS:
        raise Refusal(
            f"That is {len(text):,} characters, and one entry can have {MAX_ENTRY_CHARS:,}. "
            "Nothing was saved; please split it."
        )
    workspace = run.workspace
    # When it was said, which after an outage may be another day.
    said_at = workspace.local_time(tx, run.turn.sent_at)
    teller = [] if workspace.is_private else [f"from {run.speaker.label}"]
    if workspace.subagent or long_term:
        path = workspace.projects[0].memory_path if workspace.subagent else paths.MEMORY
        line = f"- {text} ({', '.join([*teller, str(said_at.date())])})"
    else:
        path = paths.daily_note(said_at.date())
        line = " ".join([f"- {said_at:%H:%M} {text}", *(f"({who})" for who in teller)])
    await store.append(tx, workspace.writable(path), path, line, run.origin(source))
    return path
