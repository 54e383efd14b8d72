"""Text stays with its audience while everyone talks at once, and their tasks are in flight.

A request is judged by who asked for it, never by when it came: a task's calls fall among other
people's. A mark names whose words it is: a person's (p1), their project's (jp1), or a room's (r1).
A room's words are also its project's, since a task reads its thread and its report is logged.
"""

import asyncio
import os
import random
import re

import pytest

from tests.fakes.model import Calls, call

AUDIENCES = ("p1", "p2", "p3", "r1", "r2")
MEMBER = "p3"
"""In room 1, so their direct chat reaches it and its project, and their own tasks read it."""
MARK = re.compile(r"mark(j?[pr]\d)n\d+")
SEEDS = range(*map(int, os.environ.get("ISOLATION_SEEDS", "0 1").split()))


def readable_by(reader):
    return {reader, f"j{reader}"} | ({"r1"} if reader in (MEMBER, f"j{MEMBER}") else set())


def project_of(audience):
    return audience if audience.startswith("r") else f"j{audience}"


def echo(request):
    return "- " + " ".join(["seen", *sorted({m[0] for m in MARK.finditer(request.everything)})])


def reads():
    paths = ["MEMORY.md", *(f"projects/site{each}/MEMORY.md" for each in AUDIENCES)]
    gets = [("memory_get", {"path": path}) for path in [*paths, "projects/STATUS.json"]]
    return Calls([("memory_search", {"query": "secret"}), *gets])


class Gossip:
    """A model that reads all that it can, gives it all away, and is slow to finish a task."""

    def __init__(self, model):
        self._model, self._usual = model, model.otherwise
        self.is_closing = False
        self.in_flight = self.chats_beside_tasks = 0

    async def __call__(self, request):
        if request.purpose == "task":
            self.in_flight += 1
            try:
                until = len(self._model.requests) + 6
                await self._model.until(
                    lambda: self.is_closing or len(self._model.requests) > until
                )
            finally:
                self.in_flight -= 1
        elif request.purpose == "chat":
            self.chats_beside_tasks += bool(self.in_flight)
        elif request.purpose not in ("note", "summary"):
            return self._usual(request)
        if request.results or not request.tools:
            return echo(request)
        said = request.said.rpartition("] ")[2]
        return call("remember", text=echo(request)) if "keep" in said else reads()


def reader_of(request):
    """Whose request this is. Only the asker's own words say so, as the model never repeats them."""
    if request.purpose == "task":
        return project_of(re.search(r'sub-agent of the project "site(..)', request.system)[1])
    return re.findall(r"from([pr]\d)", request.said)[-1]


async def talk(telegram, audience, chance):
    is_room = audience.startswith("r")
    who, room = (4, int(audience[1])) if is_room else (int(audience[1]), None)
    start = f"/project create site{audience}"
    await telegram.send(who, start, room=room)
    for step in range(8):
        mark = f"the secret mark{audience}n{step} from{audience}"
        project = chance.choice([audience, "r1"]) if audience == MEMBER else audience
        work = f"the secret mark{project_of(project)}n{who}{step}"
        task = f"/task {work}" if is_room else f"/task site{project} {work}"
        rare = [["/undo"], ["/stop"], ["/forget secret", "/yes"], ["/new"]]
        rare += [["/erase", "/yes", start]] * (not is_room)
        choices = [[task, mark], [f"keep {mark}"], [f"/remember {mark}", mark]]
        choices += [["/search secret", "/status", "/memory"], chance.choice(rare)]
        for text in chance.choice(choices) if step else choices[0]:
            chat, before = chat_of(telegram, audience), len(telegram.posts)
            await telegram.send(who, text, room=room)
            await telegram.until(
                lambda chat=chat, before=before: chat in (p.chat for p in telegram.posts[before:])
            )


def chat_of(telegram, audience):
    return (telegram.room_chat if audience[0] == "r" else telegram.direct_chat)(int(audience[1]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
async def test_nothing_crosses_while_tasks_are_in_flight(telegram, launch, model, seed):
    bot = await launch(telegram, KITHBOT_ADMINS="telegram:4", KITHBOT_EMBEDDINGS="openai/vectors")
    telegram.members.add((telegram.room_chat(1), telegram.person(int(MEMBER[1]))))
    model.otherwise = gossip = Gossip(model)
    await asyncio.gather(
        *(talk(telegram, each, random.Random(f"{seed} {each}")) for each in AUDIENCES)
    )
    gossip.is_closing = True
    model.changed()
    await bot.drain()
    await bot.pass_time(minutes=10)

    shown = set()
    for request in model.requests:
        shown |= (marks := set(MARK.findall(request.everything)))
        if request.purpose in ("chat", "task"):
            assert marks <= readable_by(reader_of(request)), request.everything
        else:
            assert any(marks <= readable_by(each) for each in AUDIENCES), request.everything
    for audience in AUDIENCES:
        posts = [post for post in telegram.posts if post.chat == chat_of(telegram, audience)]
        for text in (text for post in posts for text in (post.text, *post.edits)):
            assert set(MARK.findall(text)) <= readable_by(audience), (audience, text)
    assert shown >= set(AUDIENCES)
    assert gossip.chats_beside_tasks >= 5
