"""Whatever happens, a request starts with the one before unless there is a cause to rebuild."""

import random
from datetime import UTC, datetime
from itertools import count, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.turns import drafts
from bot.turns.prompt.history import Entry, Narrator
from bot.turns.prompt.shortening import fitted, size_of_entries
from context.chat.transcript import Message, Role
from tests.fakes.signing import grows, signatures_in, signed

ADMIN = 1
ZONES = {"Porto": "Europe/Lisbon", "Tokyo": "Asia/Tokyo", "Lima": "America/Lima"}


class Talk:
    """One conversation on Slack. Each event is a method, and each word in it is unique."""

    def __init__(self, bot, model, seed, in_room):
        self.bot, self.model, self.slack = bot, model, bot.platforms[0]
        self.random = random.Random(seed)
        self.words = (f"w{number:03}x" for number in count())
        self.room = {"room": 1} if in_room else {}
        self.where = dict(self.room)
        self.saved, self.overheard, self.gone = [], [], []
        self.denied = self.is_waiting = self.may_rebuild = False
        self.checked = self.grown = 0

    async def say(self, text, *replies, who=None):
        self.model.will(*replies)
        who = who or (self.random.choice([1, 2, 3]) if self.room else ADMIN)
        return await self.bot.ask(who, text, **self.where)

    def check(self):
        requests = self.model.seen()
        for index in range(self.checked, len(requests)):
            request = requests[index]
            assert all(signatures_in(request))
            assert not [word for word in self.gone if word in request.everything]
            assert not (self.denied and "web_fetch" in request.tools)
            if index and not self.may_rebuild:
                earlier = requests[index - 1].messages
                assert request.messages[: len(earlier)] == earlier
                assert grows(requests[index - 1], request)
                self.grown += 1
            self.may_rebuild = False
        self.checked = len(requests)

    async def chat(self):
        await self.say("Hello", signed())

    async def remember(self):
        self.saved.append(word := next(self.words))
        fact = signed("remember", f"So, {word}", text=word, long_term=self.random.random() < 0.5)
        await self.say(f"Keep {word}", fact, signed())

    async def remember_command(self):
        self.saved.append(word := next(self.words))
        await self.say(f"!remember {word}")

    async def move(self):
        city = self.random.choice(list(ZONES))
        profile = signed("save_profile", name="Alice", city=city, timezone=ZONES[city])
        await self.say(f"I am Alice, in {city}", profile, signed())

    async def rename(self):
        await self.say("Be new", signed("save_persona", name=next(self.words)), signed())

    async def approval(self):
        """One event asks, and a later one answers."""
        if self.is_waiting:
            await self.say(self.random.choice(["!yes", "!no"]), signed(), who=ADMIN)
        else:
            await self.say("List it", signed("todo", text=next(self.words)), who=ADMIN)
        self.is_waiting = not self.is_waiting

    async def aside(self):
        """In this thread or another, and not to the bot."""
        if self.room:
            word, where = next(self.words), self.random.choice([self.room, self.where])
            said = await self.slack.send(2, f"<@U3> {word}", mention=False, **where)
            await self.bot.drain()
            self.overheard.append((word, said))

    async def note(self):
        self.model.will(f"- Note {next(self.words)}", purpose="note")
        await self.bot.pass_time(minutes=6)

    async def restart(self):
        await self.bot.start(**self.settings)

    async def forget(self):
        if self.saved and not self.is_waiting:
            await self.say(f"!forget {(word := self.saved.pop(0))}", who=ADMIN)
            assert "Forgotten" in await self.say("!yes", who=ADMIN)
            self.gone.append(word)
            self.may_rebuild = True

    async def delete(self):
        if self.overheard:
            word, said = self.overheard.pop()
            await self.slack.delete(2, said, room=1)
            await self.bot.drain()
            self.gone.append(word)
            self.may_rebuild = True

    async def revoke(self):
        self.denied, self.may_rebuild = not self.denied, True
        await self.bot.cli("tool", "set", "web_fetch", "deny" if self.denied else "default")

    async def new(self):
        if not self.is_waiting:
            await self.say("!new", who=ADMIN)
            self.may_rebuild = True

    async def pause(self):
        if not self.is_waiting:
            await self.bot.pass_time(hours=7)
            self.may_rebuild = True


ADDITIONS = [Talk.chat, Talk.remember, Talk.remember_command, Talk.move, Talk.rename]
ADDITIONS += [Talk.approval, Talk.approval, Talk.aside, Talk.aside, Talk.note]
RARE = [Talk.restart, Talk.forget, Talk.forget, Talk.delete, Talk.revoke, Talk.new, Talk.pause]


@pytest.mark.parametrize("in_room", [False, True])
@pytest.mark.parametrize("seed", range(3))
async def test_a_random_conversation(launch, slack, model, monkeypatch, seed, in_room):
    # The fake model streams only words and calls.
    monkeypatch.setattr(drafts, "_MOST_AT_ONCE", 0)
    settings = {"KITHBOT_ADMINS": slack.person(ADMIN), "KITHBOT_HEARTBEAT": "off"}
    talk = Talk(bot := await launch(slack, **settings), model, seed, in_room)
    talk.settings = settings
    await bot.cli("tool", "set", "todo", "ask")
    root = await slack.send(ADMIN, "Hello", **talk.room)
    await bot.drain()
    talk.where |= {"thread_ts": root} if in_room else {}
    talk.check()
    for event in talk.random.choices(ADDITIONS * 3 + RARE, k=36):
        await event(talk)
        talk.check()
    assert talk.grown >= 10


NOW = datetime(2030, 1, 1, tzinfo=UTC)
CALL = {"tool_calls": [{"id": "a", "function": {"name": "read", "arguments": "{}"}}]}


def entries_of(turns):
    """Each turn is the size of its message, then of each tool's result. Each brings an update."""
    for turn_id, (asked, results) in enumerate(turns):
        steps = [Message(Role.USER, "q" * asked, NOW)]
        for size in results:
            steps += [
                Message(Role.ASSISTANT, "", NOW, wire=CALL),
                Message(Role.TOOL, "r" * size, NOW),
            ]
        for step, message in enumerate([*steps, Message(Role.ASSISTANT, "Done.", NOW)]):
            yield Entry(turn_id, step, message, Narrator(UTC), f"<{turn_id}>" * (step == 0))


SIZES = st.integers(1, 3_000)


@given(st.lists(st.tuples(SIZES, st.lists(SIZES, max_size=12)), min_size=1, max_size=25))
def test_shortening_is_rare_fits_and_loses_no_update(turns):
    entries, budget = list(entries_of(turns)), 30_000
    ends = [n + 1 for n, entry in enumerate(entries) if entry.message.role is not Role.ASSISTANT]
    requests = [fitted(entries[:end], budget) for end in ends]
    cuts = sum(second[: len(first)] != first for first, second in pairwise(requests))
    assert cuts <= size_of_entries(entries) // (budget // 8)
    assert max(map(size_of_entries, requests)) <= budget
    updates = "".join(entry.update for entry in requests[-1])
    assert all(f"<{turn_id}>" in updates for turn_id in range(len(turns)))
