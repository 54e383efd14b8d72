"""Writers that lock only their owners, on Postgres, and a writer whose commit fails."""

import asyncio
import os
import random
import resource
from contextlib import AsyncExitStack

import pytest
import sqlalchemy as sa

from context.chat import conversations, turns
from context.chat.conversations import Place
from context.clock import Clock
from context.files import store
from context.files.revisions import Origin
from context.people import agents, owners, state
from context.people.owners import Kind
from context.spending import usage
from context.storage import meta, schema
from context.storage.database import OUTAGES, Database
from context.storage.locks import Locks, WriteQueue
from context.storage.scope import Scope


@pytest.fixture
async def processes(on_postgres):
    """Three connections to one database, which share nothing else."""
    opened = [Database(os.environ["KITHBOT_DATABASE_URL"], Clock()) for _ in range(3)]
    yield opened
    for each in opened:
        await each.close()


async def person(db, handle):
    """A person's conversation."""
    async with db.write(handles=[handle]) as tx:
        owner = await owners.find_or_create(tx, Kind.PERSON, handle)
        agent = (await agents.everyone(tx))[0]
        return await conversations.find_or_create(tx, agent.id, owner.id, Place("bot", handle))


async def has_to_wait(db, writing):
    """Whether a transaction waits for a lock in the database, rather than going through."""

    async def write():
        async with writing:
            pass

    task = asyncio.create_task(write())
    while not task.done():
        async with db.read() as tx:
            if await tx.first(sa.text("SELECT 1 FROM pg_locks WHERE NOT granted")):
                return task
    return task.result()


async def test_a_writer_holds_up_only_its_own_owner_however_that_is_named(processes):
    one, other, _ = processes
    ada, bob = await person(one, "local:ada"), await person(one, "local:o'b%s")

    def ways(db, whose):
        return [
            db.write(whose.owner_id),
            db.write(handles=[whose.chat]),
            db.write(conversation_id=whose.id),
        ]

    for holding in range(3):
        for asking in range(4):
            async with ways(one, ada)[holding]:
                for db in (one, other):
                    for writing in ways(db, bob):
                        assert not await has_to_wait(db, writing)
                waiting = await has_to_wait(other, [*ways(other, ada), other.write()][asking])
                assert waiting
            await waiting


async def test_an_exclusive_writer_holds_up_everyone(processes):
    one, other, _ = processes
    async with one.write():
        waiting = await has_to_wait(other, other.write(handles=["local:new"]))
        assert waiting
    await waiting


async def test_no_turn_can_still_appear_below_the_settled_id(processes):
    one, other, _ = processes
    slow, quick = await person(one, "local:slow"), await person(one, "local:quick")
    async with one.write(slow.owner_id) as tx:
        await turns.create(tx, slow, turns.TurnKind.CHAT, turns.State.DONE)
        async with other.write(quick.owner_id) as beside:
            later = await turns.create(beside, quick, turns.TurnKind.CHAT, turns.State.DONE)
        asking = asyncio.create_task(turns.settled_id(other, [slow.owner_id, quick.owner_id]))
        while not await tx.first(sa.text("SELECT 1 FROM pg_locks WHERE NOT granted")):
            assert not asking.done()
    assert await asking == later.id


async def test_racing_writers_lose_no_update(processes):
    """Each reads and then writes: a person's file and state, a shared file, and the totals."""
    chance, handles = random.Random(1), [f"local:p{n}" for n in range(4)]
    shared = (await person(processes[0], "local:shared")).scope
    used = usage.Usage("m", 1, 0, 1, None)

    async def work(db, handle, number, way):
        conversation = await person(db, handle)
        scope = conversation.scope
        writing = {
            "id": lambda: db.write(scope.owner_id),
            "handle": lambda: db.write(handles=[handle]),
            "conversation": lambda: db.write(conversation_id=conversation.id),
            "exclusive": db.write,
        }[way]()
        async with writing as tx:
            chats = (await owners.find(tx, Kind.PERSON, handle)).state.unreachable_chats
            await state.change_owner(tx, scope.owner_id, unreachable_chats=[*chats, ("a", number)])
            for each in (scope, shared):
                await store.append(tx, each, "MEMORY.md", f"- {number}", Origin("operator"))
            await usage.record(tx, usage.Payer(scope, "chat"), used)

    ways = ["id", "handle", "conversation"] * 3 + ["exclusive"]
    plan = [
        (chance.choice(processes), chance.choice(handles), str(n), chance.choice(ways))
        for n in range(80)
    ]
    await asyncio.gather(*(work(*each) for each in plan))

    async def remembered(tx, scope):
        lines = (await store.read(tx, scope, "MEMORY.md")).content.splitlines()
        return sorted(line.removeprefix("- ") for line in lines)

    async with processes[0].read() as tx:
        assert len(await owners.everyone(tx)) == len(handles) + 1
        assert await remembered(tx, shared) == sorted(each[2] for each in plan)
        for handle in handles:
            theirs = sorted(number for _, whose, number, _ in plan if whose == handle)
            owner = await owners.find(tx, Kind.PERSON, handle)
            assert sorted(chat for _, chat in owner.state.unreachable_chats) == theirs
            assert await remembered(tx, Scope(shared.agent_id, owner.id)) == theirs
        totals = await usage.totals(tx, [usage.DEPLOYMENT])
        assert [total.spent.tokens for total in totals] == [2 * len(plan)] * 2


async def test_a_write_after_the_server_has_dropped_its_connections_goes_through(processes):
    one, other, _ = processes
    ada = await person(one, "local:ada")
    async with other.read() as tx:
        rest = "datname = current_database() AND pid != pg_backend_pid()"
        await tx.all(
            sa.text(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {rest}")
        )
    async with one.write(ada.owner_id) as tx:
        await meta.put(tx, "after", "yes")
    async with other.read() as tx:
        assert await meta.get(tx, "after") == "yes"


async def test_one_owners_or_chats_writers_start_in_order_and_an_exclusive_one_alone():
    chance, queue = random.Random(1), WriteQueue()
    wanted = [
        frozenset(chance.sample(range(6), chance.choice([0, 1, 1, 1, 2]))) for _ in range(200)
    ]
    chats = [chance.choice(["", "a", "b"]) for _ in wanted]
    ended, running, most_at_once = set(), set(), 0

    async def write(number):
        nonlocal most_at_once
        mine = wanted[number]
        try:
            async with queue.wait_for(Locks(mine, chat=chats[number])):
                for earlier, theirs in enumerate(wanted[:number]):
                    is_same_chat = chats[number] and chats[number] == chats[earlier]
                    assert earlier in ended or not (mine & theirs or is_same_chat)
                assert all(mine and wanted[other] for other in running)
                running.add(number)
                most_at_once = max(most_at_once, len(running))
                for _ in range(chance.randrange(4)):
                    await asyncio.sleep(0)
        finally:
            running.discard(number)
            ended.add(number)

    tasks = [asyncio.create_task(write(number)) for number in range(len(wanted))]
    await asyncio.sleep(0)
    for task in chance.sample(tasks, 30):
        task.cancel()
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert not [each for each in outcomes if isinstance(each, Exception)]
    assert most_at_once > 1


async def test_an_exclusive_writer_does_not_put_everyone_behind_one_persons_backlog():
    queue, started = WriteQueue(), []

    async def write(name, *owner_ids):
        async with queue.wait_for(Locks(owner_ids)):
            started.append(name)
            await asyncio.sleep(0)

    flood = [write("flood", 1) for _ in range(100)]
    await asyncio.gather(*flood, write("exclusive"), write("bystander", 2))
    assert started[:3] == ["flood", "exclusive", "bystander"]


@pytest.mark.sqlite
@pytest.mark.parametrize("with_savepoint", [False, True])
async def test_writing_goes_on_after_a_commit_met_a_full_disk(db, with_savepoint):
    async def put(key):
        async with db.write() as tx, AsyncExitStack() as stack:
            if with_savepoint:
                await stack.enter_async_context(tx.savepoint())
            await tx.change(schema.meta.insert().values(key=key, value="x"))

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        with pytest.raises(OUTAGES):
            await put("during")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    await put("after")
    async with db.read() as tx:
        assert (await meta.get(tx, "during"), await meta.get(tx, "after")) == (None, "x")
