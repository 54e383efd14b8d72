"""Checks what the model proposes for MEMORY.md, and applies what passes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from pydantic import BaseModel, ValidationError

from context.errors import Refusal
from context.files import revisions, store
from context.files.revisions import Origin, Revision
from context.search.words import share_found, stems
from context.storage import paths
from context.storage.database import Tx
from context.text import BULLET, excerpt, lines_of, with_line_under
from context.workspace.workspace import Workspace

_GROUNDED = 0.5
_SAME_SUBJECT = 0.5
_TEXT_CHARS = 500
_SECTION_CHARS = 60
_STAMP = re.compile(r"\s*\((?:from [^()]*, )?\d{4}-\d\d-\d\d\)$")


@dataclass(frozen=True)
class Note:
    """A line of a daily note, with when and by whom it was said."""

    text: str
    day: date
    said_at: datetime
    origin: Origin

    @classmethod
    def of(cls, text: str, day: date, revision: Revision) -> "Note":
        # A line added today to an old note is as old as that note, in whichever zone.
        said_at = min(revision.said_at, datetime.combine(day, time.max, UTC) + timedelta(hours=12))
        origin = Origin("distil", revision.author_id, revision.turn_id, said_at, revision.writer_id)
        return cls(text, day, said_at, origin)


class _Change(BaseModel):
    """One proposed line. `note` numbers its source, and `line` the memory line that it corrects."""

    note: int
    text: str
    section: str | None = None
    line: int | None = None


class Proposals(BaseModel):
    """The model's answer: lines to add to MEMORY.md, and lines to correct."""

    add: list[_Change] = []
    correct: list[_Change] = []


def parse(reply: str) -> Proposals:
    """Read the JSON object in the model's reply, or refuse."""
    try:
        proposals = Proposals.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValidationError:
        proposals = Proposals()
    if not proposals.model_fields_set:
        raise Refusal("the model's proposals were not the JSON asked for")
    return proposals


async def apply(
    tx: Tx,
    workspace: Workspace,
    proposals: Proposals,
    notes: Sequence[Note],
    shown: Mapping[int, str],
) -> None:
    """Apply the proposals that their notes support, as one revision each.

    `shown` has the memory lines as the model saw them, by number.
    """

    def oldest_first(changes: Sequence[_Change]) -> list[tuple[_Change, Note]]:
        ordered = sorted(changes, key=lambda change: change.note)
        return [
            (change, notes[change.note - 1]) for change in ordered if 0 < change.note <= len(notes)
        ]

    memory = _Memory(tx, workspace)
    for change, note in reversed(oldest_first(proposals.correct)):
        if change.line and change.line in shown:
            await memory.correct(shown[change.line], _plain(change.text), note)
    for change, note in oldest_first(proposals.add):
        section = excerpt((change.section or "").strip("# "), _SECTION_CHARS) or "Notes"
        await memory.add(section, _plain(change.text), note)


def _plain(text: str) -> str:
    """Strip the bullet and date that the model may have copied into a line."""
    return _STAMP.sub("", BULLET.sub("", excerpt(text, _TEXT_CHARS), count=1))


@dataclass(frozen=True)
class _Memory:
    """Edits MEMORY.md, skipping any change that is unsupported, repeated or out of date."""

    tx: Tx
    workspace: Workspace

    async def correct(self, old: str, text: str, note: Note) -> None:
        lines = lines_of(await self._content())
        position = next((i for i, line in enumerate(lines) if line.strip() == old), None)
        from_note = (stems(text) - stems(old)) & stems(note.text)
        grounded = from_note and share_found(text, stems(f"{old} {note.text}")) >= _GROUNDED
        if position is None or old[0] == "#" or not grounded or await self._is_newer(old, note):
            return
        lines[position] = f"- {text} ({note.day})\n"
        await self._write("".join(lines), note)

    async def add(self, section: str, text: str, note: Note) -> None:
        name = stems(self.workspace.owner.name)
        if share_found(text, stems(note.text) | name) < _GROUNDED or not (
            meant := stems(text) - name
        ):
            return
        content = await self._content()
        for line in lines_of(content):
            share = len(meant & stems(line)) / len(meant)
            if share == 1 or (share >= _SAME_SUBJECT and await self._is_newer(line.strip(), note)):
                return
        await self._write(with_line_under(content, section, f"- {text} ({note.day})"), note)

    async def _is_newer(self, line: str, note: Note) -> bool:
        """Whether a memory line was said later than the note."""
        revision = await revisions.that_added(self.tx, self.workspace.scope, paths.MEMORY, line)
        # Telegram stamps whole seconds, so the turn breaks a tie.
        stated = (note.said_at, note.origin.turn_id or 0)
        # A date that has yet to come is from a wrong clock, and would keep the line for good.
        if revision is None or revision.said_at > self.tx.now + timedelta(days=1):
            return False
        return (revision.said_at, revision.turn_id or 0) > stated

    async def _content(self) -> str:
        file = await store.read(self.tx, self.workspace.scope, paths.MEMORY)
        return file.content if file else ""

    async def _write(self, content: str, note: Note) -> None:
        await store.write(self.tx, self.workspace.scope, paths.MEMORY, content, note.origin)
