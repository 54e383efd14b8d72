"""What a message or a file can become in the search index."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context.files import store
from context.files.revisions import IMPORT, OPERATOR
from context.people import agents, owners
from context.search import index, keywords, lookup
from context.search.terms import PIECE_CHARS
from context.storage.scope import Scope


async def found(bot, query, who=1):
    return await bot.cli("search", query, "--user", bot.platforms[0].person(who))


async def a_scope(db):
    async with db.write() as tx:
        person = await owners.find_or_create(tx, owners.Kind.PERSON, "local:alice")
        return Scope((await agents.named(tx, None)).id, person.id)


async def matching(db, scope, query):
    async with db.read() as tx:
        hits = await lookup.search(tx, [scope], query, tx.now.date())
    return [hit.text for hit in hits if hit.matches]


@given(st.lists(st.tuples(st.text("ab", min_size=1, max_size=400), st.integers(1, 60)), max_size=8))
def test_a_message_keeps_every_word_in_few_rows(runs):
    text = "".join(f"{word}\n" * count for word, count in runs)
    rows = index.message_lines(text)
    assert " ".join(rows).split() == text.split()
    assert len(rows) <= index.MESSAGE_LINES + 1 + 2 * len(text) // PIECE_CHARS
    assert all(len(row) <= PIECE_CHARS for row in rows)


async def test_a_message_of_many_short_lines_is_few_rows_and_is_found(bot):
    await bot.ask(1, "a\n" * 2_040 + "marzipan")
    assert bot.sql("SELECT count(*) FROM lines WHERE text LIKE 'Alice%'")[0][0] < 45
    assert "marzipan" in await found(bot, "marzipan")


async def test_a_long_message_gets_its_keywords_after_it_is_stored(bot):
    await bot.ask(1, "hello")
    await bot.ask(1, "filler words " * 2_000 + "marzipan")
    await bot.drain()
    assert "marzipan" in await found(bot, "marzipan")
    assert not bot.sql("SELECT 1 FROM chores WHERE name = 'keywords'")


async def test_a_conversation_goes_on_past_its_last_position(bot):
    await bot.ask(1, "the first is about quinces")
    [(source,)] = bot.sql("SELECT DISTINCT id >> 24 FROM lines")
    bot.sql(
        "INSERT INTO lines SELECT ?, agent_id, owner_id, turn_id, day, embedded, path, 3, section, "
        "'Alice: filler', '' FROM lines ORDER BY id LIMIT 1",
        ((source + 1) << 24) - 1,
    )
    # The next source is a file's, whose first line used to be in the way.
    assert await bot.ask(1, "the second is about medlars\n" + "more\n" * 20)
    assert await bot.ask(1, "the third is about sloes")
    assert not bot.sql("SELECT 1 FROM lines WHERE id >> 24 = ? AND turn_id > 0", source + 1)
    for word in ("quinces", "medlars", "sloes"):
        assert word in await found(bot, word)
    numbers = [n for (n,) in bot.sql("SELECT number FROM lines WHERE turn_id > 0 ORDER BY id")]
    assert numbers == list(range(1, len(numbers) + 1))


async def test_terms_that_come_late_do_not_bring_back_a_changed_line(db, monkeypatch):
    scope = await a_scope(db)
    async with db.write() as tx:
        await store.write(tx, scope, "memory/a.md", "quince\nmedlar\n", IMPORT)
    assert not await matching(db, scope, "quince")
    read = keywords._next_lines

    async def then_changed(*arguments):
        batch = await read(*arguments)
        monkeypatch.undo()
        async with db.write() as tx:
            await store.write(tx, scope, "memory/a.md", "sloe\nmedlar\n", IMPORT)
        return batch

    monkeypatch.setattr(keywords, "_next_lines", then_changed)
    await keywords.catch_up(db)
    assert not await matching(db, scope, "quince")
    assert sorted(await matching(db, scope, "sloe medlar")) == ["medlar", "sloe"]


@pytest.mark.parametrize("indexed_with", [20, 10_000], ids=["now", "by an earlier release"])
async def test_a_file_of_many_short_lines_is_few_rows(db, monkeypatch, indexed_with):
    scope = await a_scope(db)
    for most, line in ((indexed_with, "a\n" * 600 + "quince"), (20, "medlar")):
        monkeypatch.setattr(index, "FILE_LINES", most)
        async with db.write() as tx:
            await store.append(tx, scope, "memory/a.md", line, OPERATOR)
    await keywords.catch_up(db)
    async with db.read() as tx:
        entries = await index.entries_of(tx, scope, "memory/a.md")
    assert len(entries) == 22
    assert " ".join(entry.text for entry in entries) == "a " * 600 + "quince medlar"
    assert await matching(db, scope, "quince") == [entries[-1].text]
