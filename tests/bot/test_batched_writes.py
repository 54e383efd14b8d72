"""Work that grows with its input is done in short transactions."""

import asyncio
import json
import re

import numpy as np
import pytest

from bot.features.search import indexer
from bot.model.embeddings import EmbeddingFailure
from context.features.transfer import batches
from context.files import store
from context.files.revisions import OPERATOR
from context.people import agents, owners
from context.search import vectors
from context.storage.scope import Scope
from tests.fakes.workspaces import FILES, folder
from tests.harness import cli

ALICE = ("--user", "telegram:1")
NOTES = {f"memory/note-{name}.md": f"About the {name}.\n" for name in ("fig", "plum", "quince")}


@pytest.fixture
def between(monkeypatch):
    """Gives each file a transaction, and runs one of the listed steps after each."""
    steps = []

    async def step():
        if steps:
            await asyncio.to_thread(steps.pop(0))

    monkeypatch.setattr(batches, "_MOST_FILES", 1)
    monkeypatch.setattr(batches, "let_others_write", step)
    return steps


def actions(*options):
    outcome = cli("import", "workspace", *ALICE, "--json", *options)
    assert outcome.status == 0, outcome.err
    return [each["action"] for each in json.loads(outcome.out)]


def test_a_dry_run_in_batches_says_what_the_import_does(home, between):
    checks = {"memory/heartbeat-state.json": '{"lastChecks": {"weather": "2020-01-01T09:00"}}'}
    source = folder(FILES | checks | {"HEARTBEAT.md": "- Every 2 hours: look at the weather\n"})
    preview = cli("import", source, *ALICE, "--dry-run")
    assert cli("user", "list", "--json").out.strip() == "[]"
    assert "taken over: 1" in preview.out
    assert cli("import", source, *ALICE).out == preview.out


def test_others_write_during_an_import_and_one_undo_takes_it_all_back(home, between):
    folder(NOTES, "workspace")
    written = []
    between.append(lambda: written.append(cli("user", "approve", "telegram:2").status))
    assert actions() == ["added"] * 3 and written == [0]
    assert cli("file", "undo", *ALICE).status == 0
    assert "note-" not in cli("file", "list", *ALICE).out


def test_a_rerun_after_a_failure_does_the_rest_and_indexes_everything(home, between):
    def die():
        raise OSError("The process was killed.")

    between += [lambda: None, die]
    assert cli("import", folder(NOTES, "workspace"), *ALICE).status == 1
    assert actions() == ["unchanged", "unchanged", "added"]
    for name in ("fig", "plum", "quince"):
        assert f"About the {name}" in cli("search", name, *ALICE).out


def test_an_import_does_not_go_on_for_someone_who_was_erased_meanwhile(home, between):
    between.append(lambda: cli("user", "erase", "telegram:1", "--yes"))
    assert "stopped part of the way" in cli("import", folder(NOTES), *ALICE).err
    assert "note-" not in cli("file", "list", *ALICE).out


class Embedder:
    def __init__(self, model):
        self.model = model

    async def prepare(self):
        pass

    async def embed(self, texts, scope):
        if "poison" in texts:
            raise EmbeddingFailure("It was refused.")
        return np.ones((len(texts), 8))


async def remember(db, handle, text):
    async with db.write() as tx:
        person = await owners.find_or_create(tx, owners.Kind.PERSON, handle)
        scope = Scope((await agents.named(tx, None)).id, person.id)
        await store.write(tx, scope, "memory/a.md", text, OPERATOR)


async def test_a_change_of_embedding_model_deletes_vectors_in_batches(db, monkeypatch):
    await remember(db, "local:alice", "one\ntwo\nthree\nfour\nfive\n")
    await indexer.adopt(db, Embedder("old"))
    assert [count async for count in indexer.catch_up(db, Embedder("old"))] == [5]
    seen = []

    async def look():
        async with db.read() as tx:
            seen.append((await vectors.model_in_use(tx), await vectors.count_pending(tx)))

    monkeypatch.setattr(vectors, "_DELETED_AT_ONCE", 2)
    monkeypatch.setattr(indexer, "let_others_write", look)
    await indexer.adopt(db, Embedder("new"))
    await look()
    assert seen == [("", 2), ("", 4), ("new", 5)]


async def test_a_line_that_cannot_be_embedded_holds_up_nobody_elses(db):
    await remember(db, "local:alice", "poison\n")
    await remember(db, "local:bob", "one\ntwo\n")
    embedder, backoff = Embedder("any"), indexer._Backoff()
    await indexer.adopt(db, embedder)
    with pytest.raises(EmbeddingFailure):
        await anext(indexer.catch_up(db, embedder, backoff))
    assert [count async for count in indexer.catch_up(db, embedder, backoff)] == [2]


async def test_linking_moves_notes_without_rewriting_each(launch, telegram, monkeypatch):
    bot, second = await launch(telegram), ("--user", "telegram:2")
    await bot.cli("import", folder(NOTES), *second)
    await bot.cli("file", "put", "memory/note-fig.md", *second, stdin="About the ripe fig.\n")
    await bot.cli("file", "put", "memory/note-plum.md", *ALICE, stdin="My own plum.\n")
    revise, rewritten = store.revise, []

    async def watched(tx, scope, path, *rest):
        rewritten.append(path)
        return await revise(tx, scope, path, *rest)

    monkeypatch.setattr(store, "revise", watched)
    await bot.ask(2, re.search(r"!link \S+", await bot.ask(1, "/link"))[0])
    assert "are linked" in await bot.ask(1, "/yes")
    await bot.drain()
    assert [path for path in rewritten if "note-" in path] == ["memory/note-plum.md"]
    for words in ("ripe fig", "own plum", "the plum", "the quince"):
        assert words in await bot.cli("search", words, *ALICE)
    assert "added" not in await bot.cli("import", folder(NOTES), *ALICE)
    await bot.cli("file", "undo", "memory/note-fig.md", *ALICE)
    assert await bot.file("memory/note-fig.md") is None
