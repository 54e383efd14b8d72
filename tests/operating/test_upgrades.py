"""What released versions stored in other ways is read as they meant it, on both databases.

Each test adds to the sample of format 0001 what those versions wrote, and then upgrades it.
"""

import json
from datetime import UTC, datetime

import pytest

from context.people import agents, options, owners, state
from context.projects import projects
from context.search.terms import terms_of, tokens
from context.storage.scope import Scope
from tests.bot.test_approvals import orders as orders
from tests.bot.test_removal_reach import holding
from tests.fakes.model import call
from tests.harness import Bot, sql
from tests.operating.test_first_format import SOON_AFTER, put_in_home, put_in_postgres
from tests.operating.test_first_format import old as old

AT = "2026-12-01 12:00:27.000000"
INTERRUPTED = "Error: This call was interrupted, and may or may not have had its effect."
AGENT, ALICE, BOB, ROOM, PROJECT = range(1, 6)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
async def upgrade(request, old, tmp_path, telegram, model):
    """Starts the bot on the sample, as the test has changed it."""
    bot = Bot([telegram])
    bot.clock.move_to(SOON_AFTER)
    # The sample's messages have had these ids.
    for _ in range(10):
        telegram.message(1, "")

    async def start():
        if request.param == "postgres":
            await put_in_postgres(old, request.getfixturevalue("postgres"))
        else:
            put_in_home(old, tmp_path)
        await bot.start(KITHBOT_HEARTBEAT="off")
        # Bob's pending turn carries on.
        await telegram.until(lambda: telegram.texts("2"))
        await bot.drain()
        return bot

    yield start
    await bot.stop()


def insert(database, table, **values):
    places = ", ".join("?" * len(values))
    sql(database, f"INSERT INTO {table} ({', '.join(values)}) VALUES ({places})", *values.values())


def add_message(database, turn_id, step, role, text, **more):
    blank = {"rider": "", "receipt": "", "model": "", "is_outside": 0, "sent_at": AT}
    insert(database, "messages", turn_id=turn_id, step=step, role=role, text=text, **blank | more)


async def test_a_stored_error_becomes_a_failure(old, upgrade):
    stored = [
        ("tool", "Error: There is no such file.", "failed"),
        ("tool", "Error: This call was not made.", "failed"),
        ("tool", f"{INTERRUPTED}  Check before you try it again.", "unknown"),
        ("tool", "error: a line of a log", None),
        ("tool", "The page says Error: 404", None),
        ("tool", "Error:", None),
        ("user", "Error: is what my screen says", None),
        ("assistant", INTERRUPTED, None),
    ]
    for step, (role, text, _) in enumerate(stored, 10):
        add_message(old, 1, step, role, text)
    bot = await upgrade()
    added = "turn_id = 1 AND step >= 10"
    assert (
        bot.sql(f"SELECT role, text, failure FROM messages WHERE {added} ORDER BY step") == stored
    )
    assert not bot.sql(f"SELECT 1 FROM messages WHERE failure IS NOT NULL AND NOT ({added})")


@pytest.mark.parametrize(("result", "asks"), [(INTERRUPTED, True), ("Error: It refused.", False)])
async def test_a_pending_turn_repeats_only_a_call_that_surely_failed(
    old, upgrade, telegram, model, orders, result, asks
):
    """Bob's turn had placed an order, and after the upgrade the model places it again."""
    function = {"name": "order", "arguments": '{"item": "clay"}'}
    wire = {
        "role": "assistant",
        "tool_calls": [{"id": "a", "type": "function", "function": function}],
    }
    add_message(old, 3, 3, "assistant", "", model="openai/main", wire=json.dumps(wire))
    add_message(old, 3, 4, "tool", result)
    rules = {"tools": {"todo": "ask", "order": "allow"}}
    sql(old, "UPDATE owners SET options = ? WHERE id = ?", json.dumps(rules), AGENT)
    model.will(call("order", item="clay"), "Done.")
    await upgrade()
    assert ("may do something twice" in telegram.texts("2")[-1]) == asks
    assert orders == ([] if asks else ["clay"])


async def test_a_rooms_old_lines_are_found_from_its_members_direct_chat(old, upgrade, telegram):
    card = {"name": "Studio", "language": "", "timezone": "", "profiled": 1, "purges": 0}
    insert(old, "owners", id=ROOM, kind="room", created_at=AT, **card)
    insert(old, "identities", kind="room", handle=telegram.room(1), owner_id=ROOM, access="unknown")
    place = {"account": "telegram:4242", "chat": telegram.room_chat(1), "thread": ""}
    progress = {"joined": 0, "history_after": 0, "summary": "", "noted_through": 0}
    insert(old, "conversations", agent_id=AGENT, owner_id=ROOM, **place, **progress)
    line = {"path": "MEMORY.md", "number": 1, "section": "", "text": "- The glaze is celadon"}
    terms = " ".join(tokens(Scope(AGENT, ROOM), terms_of(line["text"], "")))
    insert(old, "lines", id=2**31, agent_id=AGENT, owner_id=ROOM, embedded=0, terms=terms, **line)
    bot = await upgrade()
    telegram.join(1, 1)
    assert "celadon (Studio" in await bot.ask(1, "/search glaze")
    assert "celadon" not in await bot.ask(3, "/search glaze")


def data(name, text):
    return f'<data name="{name}">\n{text}\n</data>'


@pytest.mark.parametrize(
    "block",
    [
        data("transcripts/replied to (telegram:3)", "CANARY"),
        data("transcripts/earlier in this thread (telegram:9) (telegram:3) (telegram:8)", "CANARY"),
        data("voice (1).ogg (telegram:3)", "CANARY"),
        data("recalled from memory, perhaps useful", "Carol (telegram:3) said CANARY"),
    ],
    ids=["reply", "thread", "voice note", "recalled"],
)
async def test_a_stored_quotation_is_erased_with_its_speaker(old, upgrade, model, block):
    """Carol meets the bot only after the upgrade."""
    beside = data("terms (draft:2).txt (telegram:33)", "CONTRACT")
    sql(old, "UPDATE messages SET rider = ? WHERE id = 7", f"{block}\n\n{beside}")
    bot = await upgrade()
    assert f"{block}\n\n{beside}" in model.last.said
    assert "quotations" not in holding(bot, "draft:2")
    await bot.ask(3, "/erase")
    assert "Erased" in await bot.ask(3, "/yes")
    assert not holding(bot, "CANARY")
    assert bot.sql("SELECT rider FROM messages WHERE id = 7") == [(beside,)]
    assert ("telegram:3",) not in bot.sql("SELECT handle FROM quotations")


EVERYONES = {"tools": {"web_*": "deny"}}
OWNERS = {"invited_to": [AGENT], "has_handovers": True}
MAILBOX = {"mailbox": "imaps://alice@mail.example/INBOX", "cap": "$5/day"}
ONE_COLUMN = {
    AGENT: EVERYONES
    | {
        "has_knowledge": True,
        "model": "openai/main",
        "personal": ["jobs", "skills"],
        "lock": ["SOUL.md"],
        "access": "open",
        "staff_room": "telegram:-7",
        "raise_after": 2.5,
        "profiles_in_rooms": True,
        "description": "A potter",
        "bots": {"slack": "slack:UPOTTER"},
    },
    ALICE: EVERYONES
    | OWNERS
    | MAILBOX
    | {
        "chosen_model": "openai/other",
        "notes": {str(AGENT): "premium"},
        "staff": True,
        "linked": ["slack:U1"],
        "wrong_codes": ["2026-12-01T11:00:00Z"],
        "erased_at": "2026-11-01T09:30:00Z",
    },
    ROOM: EVERYONES | OWNERS | MAILBOX | {"chosen_model": "openai/other", "support": True},
    ROOM + 2: {"staff": True},
    PROJECT: EVERYONES
    | MAILBOX
    | {
        "paused": True,
        "model": "openai/other",
        "max_steps": 7,
        "max_minutes": 1.5,
        "max_tokens": 9_000,
        "max_usd": 0.5,
        "max_tasks": 2,
        "hear_all": True,
        "published": True,
    },
}
"""Every key that a released version could store for each kind of owner."""


def store_options(old):
    blank = {"name": "", "language": "", "timezone": "", "profiled": 0, "purges": 0}
    for owner_id, kind in ((ROOM, "room"), (PROJECT, "project"), (ROOM + 2, "room")):
        insert(old, "owners", id=owner_id, kind=kind, created_at=AT, **blank)
        if kind == "room":
            handle = f"telegram:-{owner_id}"
            insert(old, "identities", kind=kind, handle=handle, owner_id=owner_id, access="unknown")
    insert(old, "projects", id=PROJECT, agent_id=AGENT, home_id=ROOM, name="kiln")
    for owner_id, values in ONE_COLUMN.items():
        sql(old, "UPDATE owners SET options = ? WHERE id = ?", json.dumps(values), owner_id)


async def as_read(tx):
    """Each owner's options and state together, as the rest of the code gets them."""
    found = {AGENT: await agents.by_id(tx, AGENT)}
    found |= await owners.by_id(tx, ONE_COLUMN) | await projects.by_id(tx, ONE_COLUMN)
    return {
        owner_id: {
            name: value
            for record in (each.options, getattr(each, "state", each.options))
            for name, value in record.model_dump(mode="json", exclude_defaults=True).items()
        }
        for owner_id, each in found.items()
    }


async def test_options_and_state_in_one_column_are_read_whole(old, upgrade):
    store_options(old)
    async with (await upgrade()).services.db.write() as tx:
        assert await as_read(tx) == ONE_COLUMN
        alice = await state.of_owner(tx, ALICE)
        assert alice.notes == {AGENT: "premium"}
        assert alice.erased_at == datetime(2026, 11, 1, 9, 30, tzinfo=UTC)

        expected = {key: values | {"tools": {"todo": "ask"}} for key, values in ONE_COLUMN.items()}
        for owner_id in ONE_COLUMN:
            await options.change(tx, owner_id, tools={"todo": "ask"})
        assert await as_read(tx) == expected

        await state.change_agent(tx, AGENT, description="A baker")
        expected[AGENT]["description"] = "A baker"
        for owner_id in (ALICE, ROOM):
            await state.change_owner(tx, owner_id, has_handovers=False)
            del expected[owner_id]["has_handovers"]
        assert await as_read(tx) == expected
