"""Once a day, has the model propose what the new lines of the daily notes add to MEMORY.md."""

from collections.abc import Sequence

from bot.features.memory import summarising
from bot.features.memory.proposals import Note, apply, parse
from bot.turns.prompt.sections import Section
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.files import distillations, revisions, store
from context.files.distillations import JOB_NAME, NOT_NEWS, Distillation
from context.people import owners
from context.search.words import stems
from context.storage import paths, scheduler
from context.storage.database import Tx
from context.text import excerpt, lines_of

_NOTE_CHARS = 8_000
_MEMORY_CHARS = 8_000
_LINE_CHARS = 1_000
_ASK = "Answer with the JSON object."


async def _distil(services: Services, row_id: int) -> None:
    """Distil one batch of note lines. Discard the result if something was forgotten meanwhile."""
    async with services.db.read() as tx:
        found = await distillations.find(tx, row_id)
    async with services.db.write(*([found.owner_id] if found else [])) as tx:
        before = await distillations.find(tx, row_id)
        notes, through = await _new_notes(tx, before) if before else ([], 0)
        if not before or not notes:
            if before:
                await distillations.advance(tx, before, through)
            await scheduler.finish(tx, JOB_NAME, row_id)
            return
        workspace = await summarising.workspace_of(tx, before.scope)
        file = await store.read(tx, before.scope, paths.MEMORY)
        purges = await owners.purges(tx, before.owner_id)

    memory = _related(file.content if file else "", notes)
    records = [
        Section(
            "memory", "\n".join(f"{n}: {excerpt(line, _LINE_CHARS)}" for n, line in memory.items())
        ),
        Section(
            "notes", "\n".join(f"{n}: ({note.day}) {note.text}" for n, note in enumerate(notes, 1))
        ),
    ]
    proposals = parse(await summarising.ask(services, before.scope, "distillation", records, _ASK))
    async with services.db.write(before.owner_id) as tx:
        unpurged = await owners.purges(tx, before.owner_id) == purges
        if unpurged and await distillations.find(tx, row_id) == before:
            await apply(tx, workspace, proposals, notes, memory)
            await distillations.advance(tx, before, through)


async def _new_notes(tx: Tx, distillation: Distillation) -> tuple[list[Note], int]:
    """Return as many new note lines as fit one request, and the last revision that they cover."""
    notes: list[Note] = []
    through, size = distillation.through, 0
    for revision in await revisions.to_notes(tx, distillation.scope, through):
        if size > _NOTE_CHARS:
            break
        through = revision.id
        day = paths.note_date(revision.path)
        if day and not revision.undone and revision.source not in NOT_NEWS:
            for line in revision.new_lines:
                notes.append(Note.of(excerpt(line, _LINE_CHARS), day, revision))
                size += len(notes[-1].text)
    return sorted(notes, key=lambda note: note.said_at), through


def _related(memory: str, notes: Sequence[Note]) -> dict[int, str]:
    """Choose the memory lines to show, by number: headings, then those most like the notes."""
    wanted = stems(" ".join(note.text for note in notes))
    lines = {n: line.strip() for n, line in enumerate(lines_of(memory), 1) if line.strip()}
    chosen, room = [], _MEMORY_CHARS
    for number in sorted(
        lines, key=lambda n: (lines[n][0] != "#", -len(stems(lines[n]) & wanted), -n)
    ):
        if (room := room - min(len(lines[number]), _LINE_CHARS)) < 0:
            break
        chosen.append(number)
    return {number: lines[number] for number in sorted(chosen)}


DISTIL = scheduled_job(JOB_NAME, _distil)
