"""Erasure goes by authorship, lists what is left, takes rooms, and outlasts an interruption."""

import asyncio
import shlex

import pytest

from bot.turns.sweep import sweep
from context.features.removal import erasure
from context.files import store
from context.files.revisions import OPERATOR
from context.people import owners
from tests.bot.test_removal_reach import erase, holding
from tests.fakes.model import call
from tests.fakes.telegram import error

PROJECT = ("projects/site/MEMORY.md", "--project", "site")


@pytest.fixture
async def bot(telegram, launch):
    return await launch(telegram, KITHBOT_ADMINS="telegram:3")


def in_room(bot):
    return "--room", bot.platforms[0].room(1)


async def test_her_lines_leave_a_rooms_memory_and_every_copy(bot, model):
    await bot.ask(2, "/remember Bees swarm in May", room=1)
    await bot.ask(1, "/remember CANARY lives here", room=1)
    model.will(call("memory_get", path="MEMORY.md"), "Read.")
    await bot.ask(2, "what is saved?", room=1)
    before = await bot.file("MEMORY.md", *in_room(bot))
    await bot.ask(3, f"/edit MEMORY.md@2\n- First\n{before}- Last", room=1)
    await erase(bot, 1)
    assert not holding(bot, "CANARY")
    assert not holding(bot, "Alice")
    bobs = before.splitlines()[0]
    assert await bot.file("MEMORY.md", *in_room(bot)) == f"- First\n{bobs}\n- Last\n"


@pytest.mark.slow
async def test_a_line_that_she_had_saved_goes_even_if_it_was_traced_to_someone_else(bot, model):
    await bot.ask(2, "The launch slipped again.", room=1)
    model.will(call("remember", text="CANARY: the launch slipped", long_term=True), "Saved.")
    await bot.ask(1, "note that", room=1)
    await erase(bot, 1)
    assert not holding(bot, "CANARY")


@pytest.mark.slow
async def test_her_tasks_and_todos_leave_a_shared_project(bot, model):
    await bot.ask(1, "/project create Site", room=1)
    model.will(call("todo", text="CANARY first", priority=1), "Added.")
    await bot.ask(1, "add it", room=1)
    model.will("Done.", "Done.", "Done.", "It is CANARY now.", purpose="task")
    await bot.ask(1, "/task Write about CANARY", room=1)
    await bot.ask(2, "/task Paint the shed", room=1)
    model.will(call("todo", text="CANARY first", done=True), "Ticked.")
    await bot.ask(2, "tick it", room=1)
    await bot.ask(2, "/task #1 And shorter", room=1)
    await bot.ask(1, "/task #2 Make it CANARY yellow", room=1)
    await erase(bot, 1)
    assert not holding(bot, "CANARY")
    left = await bot.file(*PROJECT)
    assert left.startswith("# site\n\n## What it is\n")
    assert "done: Paint the shed" in left
    assert bot.sql("SELECT id FROM tasks") == [(2,)]
    model.will("Second coat on.", purpose="task")
    assert "Second coat on." in await bot.ask(2, "/task #2 Once more", room=1)


@pytest.mark.slow
async def test_a_project_line_leaves_a_members_direct_chat(bot, telegram, model):
    await bot.ask(1, "/project create Site", room=1)
    model.will(call("write_file", path="projects/site/canary.md", content="CANARY"), "Wrote.")
    await bot.ask(1, "write it", room=1)
    telegram.members.add((telegram.room_chat(1), telegram.person(2)))
    model.will(call("memory_get", path="projects/site/canary.md"), "Read.")
    await bot.ask(2, "read it")
    assert "CANARY" in model.last.results[0]
    await erase(bot, 1)
    assert not holding(bot, "CANARY")
    assert not holding(bot, "canary")


@pytest.mark.slow
async def test_the_operator_is_shown_what_still_names_her_and_can_remove_it(bot, caplog):
    await bot.ask(1, "hello", room=1)
    await bot.ask(2, "/remember Alice owes me lunch", room=1)
    await bot.ask(2, "/remember Figs are ripe", room=1)
    await bot.ask(2, "/remember PRIVATE: I distrust Alice")
    said = await bot.cli("user", "erase", "telegram:1", "--yes")
    assert "Alice owes me lunch" in said
    assert "PRIVATE" not in said
    await bot.cli(*shlex.split(said.rpartition("kithbot ")[2]), "--yes")
    assert not holding(bot, "owes me lunch")
    assert "Figs are ripe" in await bot.file("MEMORY.md", *in_room(bot))
    assert holding(bot, "PRIVATE")
    assert not {"audit", "owners", "chores", "outbox"} & set(holding(bot, "Alice"))
    assert "Alice" not in caplog.text


@pytest.mark.slow
async def test_she_is_told_only_of_rooms_that_she_is_still_in(bot, telegram):
    for room, count in [(1, 1), (2, 2)]:
        await bot.ask(1, "hello", room=room)
        for number in range(count):
            await bot.ask(2, f"Alice is late {number}", room=room, mention=False)
    telegram.members.add((telegram.room_chat(1), telegram.person(1)))
    await bot.ask(1, "/erase")
    said = await bot.ask(1, "/yes")
    assert ": 1" in said
    assert ": 2" not in said
    assert "forget NAME" in said
    assert "Alice" not in said


@pytest.mark.parametrize(
    "way", ["here", *(pytest.param(w, marks=pytest.mark.slow) for w in ("afar", "cli"))]
)
async def test_a_room_is_erased(bot, telegram, way):
    await bot.ask(1, "/remember CANARY", room=1)
    await bot.ask(2, "/project create Site", room=1)
    await bot.ask(1, "/remember KEPT", room=2)
    if way == "cli":
        assert "Erased" in await bot.cli("user", "erase", telegram.room(1), "--yes")
    else:
        where, target = ({"room": 1}, "room") if way == "here" else ({}, telegram.room(1))
        assert "Only an admin" in await bot.ask(1, f"/erase {target}", **where)
        assert "for everyone" in await bot.ask(3, f"/erase {target}", **where)
        assert holding(bot, "CANARY")
        assert "Erased" in await bot.ask(3, "/yes", **where)
    assert not holding(bot, "CANARY")
    assert not bot.sql("SELECT id FROM projects")
    assert holding(bot, "KEPT")
    assert bot.sql("SELECT subject FROM audit WHERE action = 'erased'") == [(telegram.room(1),)]
    assert "hi" in await bot.ask(1, "hi", room=1)


@pytest.mark.slow
async def test_an_admin_who_names_no_room_erases_nothing(bot):
    for target in ("room", "telegram:1", "telegram:-404"):
        assert "no room that I know" in await bot.ask(3, f"/erase {target}")


@pytest.mark.slow
async def test_an_erasure_is_finished_after_an_interruption_at_any_step(bot, monkeypatch):
    """Each attempt gets one more transaction than the last, and is then cut off."""
    monkeypatch.setattr(erasure, "ROWS_AT_ONCE", 1)
    for who, text in [(1, "CANARY one"), (2, "KEPT"), (1, "CANARY two")]:
        await bot.ask(who, f"/remember {text}", room=1)
    await bot.ask(1, "/remember CANARY three")
    db, current = bot.services.db, erasure._current
    async with db.write() as tx:
        await erasure.begin(tx, await owners.find(tx, owners.Kind.PERSON, "telegram:1"))
        await tx.change(erasure.schema.scheduled_jobs.delete())
        alice = await owners.find(tx, owners.Kind.PERSON, "telegram:1")
    for allowed in range(3, 9):
        steps = iter(range(allowed))

        async def cut_off(tx, owner, steps=steps):
            if next(steps, None) is None:
                raise asyncio.CancelledError
            return await current(tx, owner)

        with monkeypatch.context() as patch, pytest.raises(asyncio.CancelledError):
            patch.setattr(erasure, "_current", cut_off)
            await erasure.remove_all(db, alice)
    async with db.write() as tx:
        await erasure.scheduler.plan(tx, erasure.JOB_NAME, alice.id, "", tx.now)
    await bot.start()
    await bot.drain()
    assert not holding(bot, "CANARY")
    assert "KEPT" in await bot.file("MEMORY.md", *in_room(bot))


@pytest.mark.slow
async def test_her_tasks_progress_that_could_not_be_posted_goes(bot, telegram, model):
    await bot.ask(2, "/project create Site", room=1)
    telegram.fail("editMessageText", error(429, "Too Many Requests", retry_after=300))
    await bot.ask(1, "/task CANARY", room=1)
    assert "outbox" in holding(bot, "CANARY")
    await erase(bot, 1)
    assert not holding(bot, "CANARY")


@pytest.mark.slow
async def test_a_long_erasure_keeps_its_persons_messages_and_nobody_else_waiting(
    bot, telegram, monkeypatch
):
    remove_all, go_on = erasure.remove_all, asyncio.Event()

    async def slowly(db, owner):
        await go_on.wait()
        await remove_all(db, owner)

    monkeypatch.setattr(erasure, "remove_all", slowly)
    await bot.ask(1, "/erase")
    await telegram.send(1, "/yes")
    await telegram.send(1, "waiting")
    for number in range(8):
        await telegram.send(2, f"number {number}")
        await telegram.post_with(f"You said: number {number}")
        await sweep(bot.services)
    assert "You said: waiting" not in telegram.texts()
    go_on.set()
    await telegram.post_with("You said: waiting")


async def test_a_message_sent_during_an_erasure_is_answered_afresh(bot, telegram, model):
    await bot.ask(1, "/remember CANARY")
    await bot.ask(1, "/erase")
    await telegram.send(1, "/yes")
    await telegram.send(1, "hello")
    await telegram.post_with("You said: hello")
    await telegram.post_with("Erased")
    assert "CANARY" not in model.last.everything
    assert holding(bot, "hello")


async def test_a_rooms_line_leaves_a_shared_project_that_changes_during_its_erasure(
    bot, telegram, model, monkeypatch
):
    """The room's turns are what lead to the line, so they must outlast it."""
    await bot.ask(2, "/project create Site", room=2)
    await bot.cli("project", "bind", "site", "--room", telegram.room(1))
    model.will(call("todo", text="CANARY"), "Added.")
    await bot.ask(1, "add it", room=1)
    assert "CANARY" in await bot.file(*PROJECT)
    read_aside, changes = erasure.read_aside, ["- KEPT\n"]

    async def overtaken(db, find):
        found = await read_aside(db, find)
        if changes:
            async with db.write() as tx:
                await store.append(tx, found.file.scope, found.file.path, changes.pop(), OPERATOR)
        return found

    monkeypatch.setattr(erasure, "read_aside", overtaken)
    await bot.ask(3, "/erase room", room=1)
    assert "Erased" in await bot.ask(3, "/yes", room=1)
    assert not holding(bot, "CANARY")
    assert "KEPT" in await bot.file(*PROJECT)


async def test_a_search_that_found_her_words_loses_its_query_too(bot, model):
    await bot.ask(1, "CANARY lives here", room=1, mention=False)
    model.will(call("memory_search", query="CANARY"), "Found.")
    await bot.ask(2, "look that up", room=1)
    await erase(bot, 1)
    assert not holding(bot, "CANARY")
    assert holding(bot, "look that up")
