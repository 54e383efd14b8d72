"""Adds, lists and removes documents. Each is a Markdown file in its agent's own scope."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

import sqlalchemy as sa

from context.errors import Refusal
from context.features.knowledge.converting import is_readable
from context.files import store
from context.files.revisions import OPERATOR
from context.people.agents import Agent
from context.secrets import credentials
from context.storage import paths
from context.storage.database import Tx
from context.storage.schema import document_sources, files
from context.storage.scope import in_scopes
from context.text import excerpt, printable

ANSWERS = "staff-answers.md"
"""The name of the document that collects the answers that staff have saved."""
_NAME_CHARS = 180
_IN_REFERENCES = str.maketrans("[]#\\", "()_/")
_HEADING_OR_FENCE = re.compile(r"^ {0,3}(?=#|```|~~~)", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    """A document in a knowledge base.

    `source` is the operator's file that it was last read from.
    """

    name: str
    path: str
    characters: int
    updated_at: datetime
    source: str | None


@dataclass(frozen=True)
class Added:
    """The result of adding a document. `notice` says so if a credential was removed from it."""

    name: str
    action: Literal["added", "updated", "unchanged"]
    notice: str


def absolute(path: Path) -> Path:
    """Make a path absolute without following links, so that it reads as the operator knows it."""
    return Path(os.path.normpath(path.absolute()))


def path_of(name: str) -> str:
    """Return where a document is stored: `guide.pdf` is kept as `knowledge/guide.pdf.md`."""
    name = printable(name.translate(_IN_REFERENCES))
    if len(name) > _NAME_CHARS:
        raise Refusal(f"{excerpt(name, 60)} has a name of over {_NAME_CHARS} characters.")
    return paths.clean(paths.KNOWLEDGE + (name if name.lower().endswith(".md") else f"{name}.md"))


def name_of(path: str) -> str:
    """Return the name of the document that is stored at a path. It reverses `path_of`."""
    name = path.removeprefix(paths.KNOWLEDGE)
    return name[:-3] if is_readable(name[:-3]) and not name[:-3].lower().endswith(".md") else name


async def add(tx: Tx, agent: Agent, name: str, markdown: str, source: str | None = None) -> Added:
    """Store a document, replacing any of the same name.

    Convert it to Markdown first, outside the transaction, since that is slow.
    """
    scope, path = agent.scope, path_of(name)
    name, screened = name_of(path), credentials.screen(markdown)
    before = await store.read(tx, scope, path)
    file = await store.write(tx, scope, path, screened.text, OPERATOR)
    await tx.upsert(document_sources, {"file_id": file.id}, source=source)
    if file == before:
        return Added(name, "unchanged", screened.notice)
    return Added(name, "updated" if before else "added", screened.notice)


async def add_answer(tx: Tx, agent: Agent, question: str, answer: str) -> Added:
    """Save a staff answer as a section of `ANSWERS`, replacing any to the same question."""
    if not question.strip() or not answer.strip():
        raise Refusal("Both a question and its answer are needed.")
    known = await store.read(tx, agent.scope, path_of(ANSWERS))
    title = f"## {excerpt(credentials.screen(question).text)}\n"
    sections = re.split(r"(?m)^(?=## )", known.content if known else "")
    kept = [each for each in sections if not each.casefold().startswith(title.casefold())]
    # Headings and fences are indented, so that they cannot end the section or swallow the next.
    body = _HEADING_OR_FENCE.sub("    ", "\n".join(answer.strip().splitlines()))
    text = "\n\n".join(filter(None, ["".join(kept).rstrip(), f"{title}\n{body}\n"]))
    return await add(tx, agent, ANSWERS, text)


async def listing(tx: Tx, agent: Agent) -> list[Document]:
    """List an agent's documents in order of path."""
    query = sa.select(
        files.c.path, sa.func.length(files.c.content), files.c.updated_at, document_sources.c.source
    ).outerjoin_from(files, document_sources)
    query = query.where(in_scopes(files, agent.scope), store.IS_DOCUMENT)
    return [Document(name_of(row.path), *row) for row in await tx.all(query.order_by(files.c.path))]


async def named(tx: Tx, agent: Agent, name: str) -> list[Document]:
    """Find a document or a folder of them, or raise a `Refusal`."""
    if meant := _matching(name, await listing(tx, agent)):
        return meant
    raise Refusal(f"{agent.key} has no document {name!r}. See `kithbot knowledge list`.")


async def remove(tx: Tx, agent: Agent, document: Document) -> None:
    """Remove a document. Its revisions are kept."""
    await store.delete(tx, agent.scope, document.path, OPERATOR)


def _matching(given: str, known: Sequence[Document]) -> list[Document]:
    """Find the documents that an operator means: by name, else by folder, else by source path."""
    name = unicodedata.normalize("NFC", given).translate(_IN_REFERENCES).rstrip("/")
    on_disk = absolute(Path(given))
    return (
        [each for each in known if name in (each.name, each.path)]
        or [each for each in known if each.name.startswith(f"{name}/")]
        or [each for each in known if name and Path(each.source or "").is_relative_to(on_disk)]
    )
