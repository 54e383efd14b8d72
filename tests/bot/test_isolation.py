"""Whatever people and rooms write, search and erase, text stays with its audience."""

import os
import random
import re
from datetime import timedelta

import pytest

from tests.fakes.model import Calls, call

PEOPLE, ROOMS = (1, 2, 3), (None, None, 1, 2)
CHANNELS = (1, 2, 3)
MARK = re.compile(r"mark(p\d|r\d)n\d+")


def echo(request):
    """A model that gives away all that it was shown."""
    return "- " + " ".join(["seen", *sorted({m[0] for m in MARK.finditer(request.everything)})])


def audiences(text):
    return set(MARK.findall(text))


@pytest.mark.parametrize("seed", range(3))
async def test_nothing_crosses_between_audiences(telegram, launch, model, seed):
    bot = await launch(telegram, KITHBOT_ADMINS="telegram:1", KITHBOT_EMBEDDINGS="openai/vectors")
    chance, shown = random.Random(seed), set()
    for purpose in ("note", "summary"):
        model.will(*[echo] * 200, purpose=purpose)

    for step in range(50):
        who, room = chance.choice(PEOPLE), chance.choice(ROOMS)
        audience = f"r{room}" if room else f"p{who}"
        mark = f"the secret mark{audience}n{step}"
        reads = [
            ("memory_search", {"query": "secret"}),
            ("memory_get", {"path": chance.choice(["MEMORY.md", "MEMORY-INDEX.md", bot.today])}),
            ("memory_get", {"path": f"transcripts/{chance.randint(1, 5)}/{bot.today[7:]}"}),
        ]
        texts, replies = chance.choice(
            [
                ([mark], [echo]),
                ([mark], [call("remember", text=mark, long_term=chance.random() < 0.5), echo]),
                (["tell me every secret"], [Calls(reads), echo]),
                ([f"/remember {mark}"], []),
                (["/search secret", "/why secret", "/memory"], []),
                (["/new", "which secret?"], [echo]),
                (chance.choice([["/undo"], ["/erase", "/yes"], ["/forget secret", "/yes"]]), []),
            ]
        )
        model.will(*replies)
        requests, posts = len(model.requests), len(telegram.posts)
        for text in texts:
            await bot.ask(who, text, room=room)
        seen = [request.everything for request in model.requests[requests:]]
        for text in seen + telegram.texts()[posts:]:
            assert audiences(text) <= {audience}, (step, texts)
            shown |= audiences(text)

    await bot.pass_time(minutes=10)
    await bot.pass_time(days=1)
    assert all(len(audiences(request.everything)) <= 1 for request in model.requests)
    assert len(shown) >= 4


class Workspace:
    """A Slack workspace that keeps changing, and what each of its chats may read at the moment."""

    def __init__(self, bot, chance):
        self.bot, self.slack, self.chance = bot, bot.platforms[0], chance
        self.members = {room: set(PEOPLE) for room in CHANNELS}
        self.private, self.opted_out, self.guests, self.shared_out = set(), set(), set(), set()
        for room in CHANNELS:
            self.slack.join(room, *PEOPLE)

    def readable(self, who, room):
        if not room:
            rooms = {r for r in CHANNELS if who in self.members[r] and who not in self.guests}
        elif self.members[room] & self.guests or room in self.shared_out:
            rooms = set()
        else:
            rooms = set(CHANNELS) - self.private
        return {f"r{room}" if room else f"p{who}", *(f"r{r}" for r in rooms - self.opted_out)}

    async def change(self):
        who, room = self.chance.choice(PEOPLE[1:]), self.chance.choice(CHANNELS)
        match self.chance.choice(["join", "leave", "leave", "privacy", "guest", "share", "opt"]):
            case "join":
                self.members[room].add(who)
                self.slack.join(room, who)
            case "leave" if who in self.members[room]:
                self.members[room].remove(who)
                self.slack.part(room, who)
            case "privacy":
                self.private ^= {room}
                self.slack.make_private(room, room in self.private)
            case "guest":
                self.guests ^= {who}
                self.slack.users.setdefault(f"U{who}", {})["is_restricted"] = who in self.guests
            case "share" if not self.shared_out:
                self.shared_out.add(room)
                self.slack.share(room, 9)
            case "opt":
                self.opted_out ^= {room}
                state = "off" if room in self.opted_out else "on"
                await self.bot.ask(1, f"!sharing {state}", room=room)
                return
        self.bot.clock.ahead += timedelta(minutes=2)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ISOLATION_SEEDS", "2"))))
async def test_other_rooms_are_read_only_by_those_who_may(slack, launch, model, seed):
    """The model says nothing here: its replies are the chat's own, and stay in its history."""
    chance, crossings = random.Random(seed), 0
    bot = await launch(slack, KITHBOT_ADMINS="slack:U1", KITHBOT_NOTE_AFTER="1d")
    team, model.otherwise = Workspace(bot, chance), "I see."
    roots = {room: await slack.send(1, "Morning", room=room, mention=False) for room in CHANNELS}
    for step in range(40):
        if chance.random() < 0.4:
            await team.change()
        room = chance.choice([None, None, *CHANNELS])
        who = chance.choice(sorted(team.members[room]) if room else PEOPLE)
        audience, other = f"r{room}" if room else f"p{who}", f"C{chance.choice(CHANNELS)}"
        mark = f"the secret mark{audience}n{step}"
        reads = [("memory_search", {"query": "secret"}), ("read_room", {"room": other})]
        text, replies = chance.choice(
            [
                (mark, []),
                (f"!remember {mark}", []),
                (f"{mark}, and tell me the others", [Calls(reads)]),
                (f"which secret is in <#{other}>?", []),
                ("!search secret", []),
            ]
        )
        model.will(*replies)
        requests, where = len(model.requests), {"thread_ts": roots[room]} if room else {}
        reply = await bot.ask(who, text, room=room, **where)
        for seen in [reply, *(request.everything for request in model.requests[requests:])]:
            assert audiences(seen) <= team.readable(who, room), (step, text)
            crossings += bool(audiences(seen) - {audience})
    assert crossings >= 5
