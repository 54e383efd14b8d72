"""The `search` command, and `why`, which shows where a remembered line came from."""

from adapters.markdown.styled import literal
from bot.features.knowledge.sources import label
from bot.features.search.finder import finder_of
from bot.features.team.quoting import Quoter
from bot.turns.commands import command
from bot.turns.run import Run
from context.chat import transcript
from context.files import revisions
from context.people import owners
from context.search.documents import together
from context.search.lookup import Hit
from context.storage.database import Tx
from context.text import BULLET, excerpt

_RESULTS = 8
_PASSAGES = 5
_RESULT_CHARS = 3_000
_EXPLAINED = 3
_QUOTED_CHARS = 400
_HOW = {
    "command": "saved by command",
    "summary": "noted from a conversation",
    "distil": "distilled from a daily note",
    "task": "logged after a task",
    revisions.RECAP: "noted from what I said myself",
    revisions.OPERATOR.source: "written by the operator",
    revisions.IMPORT.source: "imported",
    "plugin": "saved by a plugin",
    revisions.TEMPLATE.source: "copied from a template",
}


@command("TEXT")
async def search(run: Run, argument: str) -> str:
    """Search memory, notes and past conversations"""
    found = await finder_of(run.services).find_all(run.workspace, argument)
    memory = [hit for hit in found.memory if hit.matches][:_RESULTS]
    best = together(memory, found.passages[:_PASSAGES], _RESULT_CHARS)
    lines = [f"- {_quoted(hit)}" for hit in best]
    ids = [hit.id for hit in found.elsewhere if hit.matches][:_RESULTS]
    quoter = await Quoter.of(run, ids, ids)
    for line in filter(None, map(quoter.lines.get, ids)):
        place, link = literal(quoter.source(line)), quoter.links.get(line.id)
        lines.append(f"- {_shortened(line.text)} ({f'[{place}]({link})' if link else place})")
    return "\n".join(lines) or "I found nothing on that."


@command("TEXT")
async def why(run: Run, argument: str) -> str:
    """Show when, and from which message, I learned something"""
    hits = await finder_of(run.services).find(run.workspace, argument)
    hits = [hit for hit in hits if hit.matches and not hit.is_assistants][:_RESULTS]
    hits = [hit for hit in hits if hit.relevant] or hits[:1]
    # Prefer lines saved in files. Use the transcript only if there are none.
    hits = [hit for hit in hits if not hit.turn_id] or hits
    async with run.services.db.read() as tx:
        answers = [f"{_quoted(hit)}\n{await _source(tx, run, hit)}" for hit in hits[:_EXPLAINED]]
    return "\n\n".join(answers) or "I have nothing on that."


def _shortened(line: str) -> str:
    return literal(excerpt(BULLET.sub("", line, count=1), _QUOTED_CHARS))


def _quoted(hit: Hit) -> str:
    place = label(hit.path, hit.section) if hit.is_passage else f"{hit.path}#L{hit.line}"
    return f"{_shortened(hit.text)} ({literal(place)})"


async def _source(tx: Tx, run: Run, hit: Hit) -> str:
    """Say when and how a line was saved and, if the audience may see it, from which message."""
    if hit.turn_id:
        return f"That was said on {hit.day}, and I have it from the transcript."
    revision = await revisions.that_added(tx, hit.scope, hit.path, hit.text)
    if revision is None:
        return "I have no record of where that came from."
    local = run.workspace.local_time
    day = local(tx, revision.created_at).date()
    how = f"It was {_HOW.get(revision.source, 'saved by me')} on {day}"
    # A project's line may come from another room, whose messages are not this audience's to see.
    message = await transcript.opening(tx, revision.turn_id or 0, run.workspace.owner.id)
    if message is None:
        return f"{how}."
    author = (await owners.by_id(tx, [message.author_id or 0])).get(message.author_id or 0)
    who = "your" if author == run.speaker else f"{literal(author.label)}'s" if author else "this"
    when = f"{local(tx, message.sent_at):%Y-%m-%d %H:%M}"
    return (
        f"{how}, from {who} message of {when}:\n> {literal(excerpt(message.text, _QUOTED_CHARS))}"
    )
