"""Finds and removes the lines that match a phrase, wherever one audience's words are kept."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from context.chat.transcript import Role
from context.chat.turns import TurnKind, audiences_of
from context.features.removal import copies
from context.features.removal.phrase import Phrase
from context.features.transfer import originals
from context.files import store
from context.files.revisions import FORGET, TEMPLATE, Origin
from context.files.store import File
from context.storage.database import Row, Tx
from context.storage.schema import (
    conversations,
    files,
    lines,
    messages,
    outbox,
    reminders,
    revisions,
    turns,
)
from context.storage.scope import in_scopes
from context.workspace.workspace import Workspace

GONE = "[forgotten]"
_MESSAGE_TEXTS = ("text", "added_context", "receipt")


@dataclass(frozen=True)
class Match:
    """A line that would be forgotten, and a description of where it is."""

    where: str
    line: str


@dataclass(frozen=True)
class _Records:
    """Everything stored for one audience that may hold its words."""

    files: Sequence[File]
    revisions: Sequence[Row]
    conversations: Sequence[Row]
    messages: Sequence[Row]
    reminders: Sequence[Row]
    imported_jobs: Sequence[str]


async def _records(tx: Tx, workspace: Workspace) -> _Records:
    changes = sa.select(*revisions.c["id", "removed", "added"]).join(files)
    changes = changes.where(in_scopes(files, *workspace.scopes))
    theirs = in_scopes(conversations, workspace.scope)
    said = sa.select(messages, turns.c.kind).select_from(messages.join(turns).join(conversations))
    jobs = await originals.of_jobs(tx, workspace.scope)
    return _Records(
        [file for file in await store.load(tx, *workspace.scopes) if not file.follows_template],
        await tx.all(changes.where(revisions.c.source != TEMPLATE.source)),
        await tx.all(sa.select(*conversations.c["id", "summary"]).where(theirs)),
        await tx.all(said.where(theirs).order_by(messages.c.id)),
        await tx.all(
            sa.select(*reminders.c["id", "text"]).where(in_scopes(reminders, workspace.scope))
        ),
        list(_strings(json.loads(jobs))) if jobs else [],
    )


async def find(tx: Tx, workspace: Workspace, phrase: Phrase) -> list[Match]:
    """List each distinct matching line. Commands are left out, since the request itself is one."""
    records = await _records(tx, workspace)
    spoken = [m for m in records.messages if m.kind != TurnKind.COMMAND and m.role != Role.TOOL]
    texts = [(file.path, file.content) for file in records.files]
    texts += [(f"said {workspace.local_time(tx, m.sent_at):%Y-%m-%d}", m.text) for m in spoken]
    texts += [("an attached file", m.added_context) for m in spoken if m.media]
    texts += [("a reminder", row.text) for row in records.reminders]
    texts += [("an imported job", text) for text in records.imported_jobs]
    texts += [("a summary", row.summary) for row in records.conversations]
    texts += [("an old version", text) for row in records.revisions for text in row[1:]]
    found: dict[str, Match] = {}
    for where, text in texts:
        for line in phrase.lines_in(text):
            found.setdefault(line.strip(), Match(where, line.strip()))
    return list(found.values())


async def remove(tx: Tx, workspace: Workspace, phrase: Phrase, author_id: int | None) -> None:
    """Take the matching lines out of files, history, messages, reminders and the outbox."""
    records = await _records(tx, workspace)
    for file in records.files:
        if phrase.lines_in(file.content):
            await store.revise(
                tx, file.scope, file.path, phrase.taken_from, Origin(FORGET, author_id)
            )
    await originals.drop_outdated(tx, workspace.scopes)
    if any(map(phrase.lines_in, records.imported_jobs)):
        await originals.drop_jobs(tx, workspace.scope)
    for table, rows, columns in (
        (revisions, records.revisions, ("removed", "added")),
        (conversations, records.conversations, ("summary",)),
    ):
        for row in rows:
            if values := _without(phrase, row, columns):
                await tx.update(table, row.id, **values)
    for message in records.messages:
        await _clean_message(tx, phrase, message)
    gone = [row.id for row in records.reminders if phrase.lines_in(row.text)]
    await tx.change(reminders.delete().where(reminders.c.id.in_(gone)))
    await _drop_outgoing(tx, workspace, phrase)
    said_in = {
        row.turn_id
        for row in records.messages
        if row.kind == TurnKind.TASK and phrase.lines_in(row.text)
    }
    affected = {workspace.owner.id, *(scope.owner_id for scope in workspace.scopes)}
    if workspace.is_private and workspace.agent.options.profiles_in_rooms:
        # Rooms were shown their profile, and reasoning about it outlasts the prefix that had it.
        affected |= await audiences_of(tx, workspace.owner.id)
    await copies.remove(tx, affected | await copies.projects_of(tx, said_in))


def _without(phrase: Phrase, row: Row, columns: Sequence[str]) -> dict[str, Any]:
    """Return the new text of each of these columns that has a matching line."""
    texts = {column: getattr(row, column) for column in columns}
    return {name: phrase.taken_from(text) for name, text in texts.items() if phrase.lines_in(text)}


async def _clean_message(tx: Tx, phrase: Phrase, message: Row) -> None:
    """Remove a phrase from a message's texts, index lines, file names and tool calls."""
    values = _without(phrase, message, _MESSAGE_TEXTS)
    if "text" in values:
        values["text"] = values["text"].strip() or GONE
        # A long line is indexed in pieces, which need not match by themselves.
        gone = "\n".join(phrase.lines_in(message.text))
        indexed = sa.select(*lines.c["id", "text"]).where(lines.c.turn_id == message.turn_id)
        ids = [row.id for row in await tx.all(indexed) if row.text.partition(": ")[2] in gone]
        await tx.change(lines.delete().where(lines.c.id.in_(ids)))
    if any(phrase.is_in(each["name"]) for each in message.media or ()):
        values["media"] = [each for each in message.media if not phrase.is_in(each["name"])] or None
    if message.wire and any(map(phrase.lines_in, _strings(message.wire))):
        # The calls stay, or their results would have nothing to answer.
        calls = [
            {"id": call["id"], "function": {"name": call["function"]["name"], "arguments": "{}"}}
            for call in message.wire.get("tool_calls", ())
        ]
        values |= {"wire": {"tool_calls": calls}, "model": ""} if calls else {"wire": None}
    if values:
        await tx.update(messages, message.id, **values)


def _strings(value: object) -> Iterator[str]:
    """Yield every value in some JSON as text, decoding the arguments of tool calls."""
    if isinstance(value, dict):
        if "name" in value and isinstance(value.get("arguments"), str):
            # One call may carry another's arguments, which nothing has checked.
            with suppress(ValueError, RecursionError):
                value = {"arguments": json.loads(value["arguments"])}
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _strings(item)
    else:
        yield str(value)


async def _drop_outgoing(tx: Tx, workspace: Workspace, phrase: Phrase) -> None:
    """Delete the undelivered outbox messages that match or have a file.

    A file may be an export, which could hold anything.
    """
    query = sa.select(*outbox.c["id", "text", "file_name"]).where(
        outbox.c.owner_id == workspace.owner.id, outbox.c.state.in_(["pending", "failed"])
    )
    ids = [row.id for row in await tx.all(query) if row.file_name or phrase.lines_in(row.text)]
    await tx.change(outbox.delete().where(outbox.c.id.in_(ids)))
