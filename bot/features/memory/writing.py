"""Adds lines to memory. Each says when it was said and, in a room, by whom."""

from dataclasses import replace

from adapters.markdown.styled import literal
from bot.features.memory.provenance import standing_memory, traced
from bot.turns.run import Run
from context.chat import transcript
from context.chat.transcript import Exchange
from context.errors import Refusal
from context.files import store
from context.files.project_memory import LOG
from context.files.revisions import Origin
from context.storage import paths
from context.storage.database import Tx
from context.text import excerpt, headings, lines_of, with_line_under

MAX_ENTRY_CHARS = 4_000
_SECTION = "Remembered"
_RECENT_TURNS = 5


def receipt(action: str, path: str, text: str = "") -> str:
    """Write the line that tells people of a change to a file."""
    return f"📝 {action} {literal(path)}" + (f": {literal(excerpt(text))}" if text.strip() else "")


async def add_entry(tx: Tx, run: Run, text: str, *, long_term: bool, origin: Origin) -> str:
    """Append one entry to the right file for this run, and return that file's path."""
    text = "\n  ".join(line.strip() for line in lines_of(text) if line.strip())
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
    scope = workspace.writable(path)
    file = await store.read(tx, scope, path) if path == paths.MEMORY else None
    if workspace.subagent:
        await store.revise(tx, scope, path, lambda old: with_line_under(old, LOG, line), origin)
    elif file and any(heading.level > 1 for heading in headings(lines_of(file.content))):
        # At the end, it would pass for part of whichever section is last.
        await store.write(tx, scope, path, with_line_under(file.content, _SECTION, line), origin)
    else:
        await store.append(tx, scope, path, line, origin)
    return path


async def origin_of(tx: Tx, run: Run, text: str, source: str) -> Origin:
    """Trace a line that the model writes to its source: this message, an earlier one, or recall."""
    earlier = await transcript.before(tx, run.conversation, run.turn, _RECENT_TURNS)
    current = Exchange(run.turn, await transcript.of_turn(tx, run.turn))
    memory = await standing_memory(tx, run.workspace)
    origin = traced(text, [*earlier, current], run.origin(source), memory)
    return replace(origin, writer_id=run.speaker.id)
