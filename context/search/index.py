"""Keeps the search index in step with files and conversations, in the same transaction.

A line's id is made of its source (a file or a conversation) and then its position there, so
neighbouring lines have neighbouring ids.
"""

from datetime import date, datetime

import sqlalchemy as sa

from context.chat.conversations import Conversation
from context.search.passages import Entry, passages
from context.search.terms import passage_terms, pieces, terms_of, tokens
from context.storage import paths
from context.storage.database import Tx
from context.storage.prepared import Prepared
from context.storage.schema import lines, turns, vectors
from context.storage.scope import Scope
from context.text import headings, lines_of, shared_start

POSITION_BITS = 24
ASSISTANT = "Assistant"
_FIRST_POSITION = 16
"""The position of a source's first line. The gap keeps two sources from being neighbours."""
_LAST_LINE = Prepared(
    sa.select(*lines.c["id", "day", "number"])
    .where(lines.c.id >= sa.bindparam("start"), lines.c.id < sa.bindparam("stop"))
    .order_by(lines.c.id.desc())
    .limit(1)
)


def _ids_of(source: int) -> range:
    """Return the line ids of a source: twice a file's id, or twice a conversation's plus one."""
    return range((source << POSITION_BITS) + _FIRST_POSITION, (source + 1) << POSITION_BITS)


def _within(ids: range) -> sa.ColumnElement[bool]:
    return lines.c.id.between(ids.start, ids.stop - 1)


def _entries(content: str) -> list[Entry]:
    rows = lines_of(content)
    titles = {h.index: h.title if h.level > 1 else "" for h in headings(rows)}
    entries, section = [], ""
    for index, row in enumerate(rows):
        section = titles.get(index, section)
        under = "" if index in titles else section
        entries += [Entry(index + 1, piece, under) for piece in pieces(row)]
    return entries


def _row(
    scope: Scope, path: str, day: date | None, line_id: int, entry: Entry
) -> dict[str, object]:
    read = passage_terms if paths.is_knowledge(path) else terms_of
    terms = " ".join(tokens(scope, read(entry.text, entry.section)))
    return {**vars(scope), **vars(entry), "id": line_id, "path": path, "day": day, "terms": terms}


async def update_file(
    tx: Tx, scope: Scope, file_id: int, path: str, before: str, after: str
) -> None:
    """Index a file again from its first changed line on. Unchanged text keeps its vector."""
    old, new = map(passages if paths.is_knowledge(path) else _entries, (before, after))
    kept = shared_start(old, new)
    ids = _ids_of(2 * file_id)[kept:]
    known: dict[tuple[str, str], bytes] = {}
    if kept < len(old):
        stored = sa.select(lines.c.text, lines.c.section, vectors.c.vector).join(vectors)
        known = {
            (row.text, row.section): row.vector for row in await tx.all(stored.where(_within(ids)))
        }
        await tx.change(lines.delete().where(_within(ids)))
    rows, carried = [], []
    for line_id, entry in zip(ids, new[kept:], strict=False):
        vector = known.get((entry.text, entry.section))
        day = paths.note_date(path) or paths.date_in(entry.text)
        rows.append(_row(scope, path, day, line_id, entry) | {"embedded": bool(vector)})
        carried += [{**vars(scope), "line_id": line_id, "vector": vector}] if vector else []
    await tx.insert_all(lines, rows)
    await tx.insert_all(vectors, carried)


async def entries_of(tx: Tx, scope: Scope, path: str) -> list[Entry]:
    """List what the index holds for a file, in order."""
    query = sa.select(*lines.c["number", "text", "section"]).filter_by(**vars(scope), path=path)
    return [Entry(*row) for row in await tx.all(query.order_by(lines.c.id))]


async def add_message(
    tx: Tx, conversation: Conversation, turn_id: int, speaker: str, text: str, local_time: datetime
) -> None:
    """Add what someone said to that day's transcript of the conversation."""
    said = [f"{speaker}: {piece}" for line in lines_of(text) for piece in pieces(line)]
    if not said:
        return
    ids = _ids_of(2 * conversation.id + 1)
    last = await tx.first(_LAST_LINE, {"start": ids.start, "stop": ids.stop})
    # A late message, or a change of time zone, must not reopen an earlier day.
    day = max(local_time.date(), last.day if last else date.min)
    first_id = last.id + 1 if last else ids.start
    first_number = last.number + 1 if last and last.day == day else 1
    path = paths.transcript(conversation.id, day)
    rows = [
        _row(conversation.scope, path, day, first_id + n, Entry(first_number + n, line))
        | {"turn_id": turn_id}
        for n, line in enumerate(said)
    ]
    await tx.insert_all(lines, rows)


async def replace_message(
    tx: Tx, conversation: Conversation, turn_id: int, speaker: str, text: str
) -> None:
    """Index a message's new text in place of the old. Extra lines go at the transcript's end."""
    theirs = lines.c.turn_id == turn_id, ~lines.c.text.startswith(f"{ASSISTANT}: ")
    old = sorted(await tx.all(lines.delete().where(*theirs).returning(lines)))
    if not old:
        return
    new = [piece for line in lines_of(text) for piece in pieces(line)]
    rows = [
        _row(conversation.scope, row.path, row.day, row.id, Entry(row.number, f"{speaker}: {said}"))
        | {"turn_id": turn_id}
        for row, said in zip(old, new, strict=False)
    ]
    await tx.insert_all(lines, rows)
    that_day = datetime.combine(old[0].day, datetime.min.time())
    await add_message(tx, conversation, turn_id, speaker, "\n".join(new[len(old) :]), that_day)


async def rename_speaker(tx: Tx, speaker_id: int, old: str, new: str) -> None:
    """Change a speaker's name in their transcript lines.

    Slack says who someone is only after their first messages have been stored.
    """
    theirs = sa.select(turns.c.id).where(turns.c.speaker_id == speaker_id)
    named = lines.c.text.startswith(f"{old}: ", autoescape=True)
    rows = []
    for row in await tx.all(
        lines.delete().where(lines.c.turn_id.in_(theirs), named).returning(lines)
    ):
        entry = Entry(row.number, new + row.text[len(old) :])
        scope = Scope(row.agent_id, row.owner_id)
        rows.append(_row(scope, row.path, row.day, row.id, entry) | {"turn_id": row.turn_id})
    await tx.insert_all(lines, rows)


async def transcripts(tx: Tx, scope: Scope, path: str | None = None) -> dict[str, str]:
    """Return a scope's transcripts by path, or just one.

    A removed line is left blank, so that references to later lines stay right.
    """
    query = sa.select(lines.c.path, lines.c.number, lines.c.text).filter_by(**vars(scope))
    if path is not None:
        query = query.where(lines.c.day == paths.date_in(path), lines.c.path == path)
    found: dict[str, list[str]] = {}
    for row in await tx.all(query.where(lines.c.turn_id.is_not(None)).order_by(lines.c.id)):
        rows = found.setdefault(row.path, [])
        rows += ["\n"] * (row.number - 1 - len(rows)) + [f"{row.text}\n"]
    return {name: "".join(rows) for name, rows in found.items()}
