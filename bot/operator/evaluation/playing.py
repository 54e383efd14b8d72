"""Plays one scenario as a newcomer, through intake, the turn loop and delivery."""

import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from adapters.messages import Address, Draft, Incoming, Outgoing, Profile, Room, Sent
from adapters.protocol import native_id
from adapters.terminal.adapter import TerminalAdapter
from adapters.terminal.screen import Screen
from bot.features.removal import actions as removal
from bot.operator.evaluation import judging
from bot.operator.evaluation.judging import Stored
from bot.operator.evaluation.scenarios import Scenario
from bot.operator.evaluation.scratch import ACCOUNT, SetClock
from bot.runtime.engine import Queue
from bot.turns import intake
from bot.turns.services import Services
from bot.turns.sweep import drain
from context.chat import transcript
from context.chat.conversations import Place
from context.chat.turns import State
from context.features.removal import erasure
from context.files.revisions import OPERATOR
from context.operator import costs
from context.people import agents, options, owners
from context.people.owners import Kind, Owner
from context.projects import projects
from context.storage.database import Tx
from context.workspace.workspace import Workspace


class Recorder(TerminalAdapter):
    """A terminal that keeps what the bot sends, and knows nobody's name."""

    def __init__(self) -> None:
        super().__init__(ACCOUNT, None, Screen(), Path())
        self.sent: list[str] = []

    async def send(self, to: Address, message: Outgoing) -> AsyncIterator[Sent]:
        self.sent.append(message.markdown)
        yield Sent("", last=True)

    async def typing(self, to: Address) -> None:
        """Do nothing, since nobody is watching."""

    async def draft(self, to: Address, draft: Draft) -> str:
        """Ignore a draft.

        Replies are streamed as in a real chat, but only the final text is judged.
        """
        return ""

    async def profile(self, person: str) -> Profile:
        return Profile()


@dataclass(frozen=True)
class Step:
    """One message, the tool calls that it led to, and the reply.

    If it `failed`, that is an apology.
    """

    said: str
    calls: list[str]
    reply: str
    seconds: float
    failed: bool


@dataclass(frozen=True)
class Outcome:
    """The result of one scenario, which passed if it has no `problems`.

    `usd` is 0 where the model's price is not known.
    """

    name: str
    problems: list[str]
    transcript: list[Step]
    calls: int
    tokens: int
    usd: float

    @property
    def is_unanswered(self) -> bool:
        """Whether the model could not be used at all, which says nothing of its skill."""
        return not self.calls and any(step.failed for step in self.transcript)


@dataclass(frozen=True)
class Player:
    """Plays scenarios on a running bot, each as a new person who is erased afterwards."""

    services: Services
    recorder: Recorder
    clock: SetClock

    async def play(self, scenario: Scenario) -> Outcome:
        self.clock.set_to(scenario.now)
        async with self.services.db.write() as tx:
            person, audience = await _newcomer(tx, scenario.project)
        steps, before = [], []
        for line in scenario.say:
            before.append(await self._stored(person, audience))
            steps.append(await self._say(line, person, audience))
        after = await self._stored(person, audience)
        problems = list(judging.problems(scenario.expect, before, after, steps[-1].reply))
        problems += ["A turn failed."] * any(step.failed for step in steps)
        async with self.services.db.write() as tx:
            used = await costs.total_ever(tx, audience.id)
            # Otherwise their reminders and notes could fall due in a later scenario.
            await erasure.begin(tx, person)
        await removal.finish(self.services.db, person.id)
        return Outcome(scenario.name, problems, steps, used.calls, used.tokens, used.usd)

    async def _say(self, line: str, person: Owner, audience: Owner) -> Step:
        self.recorder.sent.clear()
        started = time.monotonic()
        message_id, place = uuid.uuid4().hex, Place(ACCOUNT, native_id(audience.handle))
        is_room = audience.kind is Kind.ROOM
        incoming = Incoming(
            message_id,
            Address(**vars(place)),
            person.handle,
            line,
            self.clock.now(),
            room=Room(audience.handle, "team") if is_room else None,
            profile=Profile("Colleague") if is_room else None,
        )
        await intake.receive(self.services, incoming)
        await drain(self.services, Queue.TURNS)
        seconds = round(time.monotonic() - started, 2)
        # The next message should find the note that `new` asks for.
        await drain(self.services, *Queue)
        async with self.services.db.read() as tx:
            stored = await transcript.of_event(tx, transcript.event_key(place, message_id))
        messages = stored.messages if stored else ()
        functions = (call["function"] for message in messages for call in message.tool_calls)
        return Step(
            line,
            [f"{function['name']}({function['arguments']})" for function in functions],
            "\n\n".join(self.recorder.sent),
            seconds,
            bool(stored and stored.turn.state in (State.FAILED, State.REFUSED)),
        )

    async def _stored(self, person: Owner, audience: Owner) -> Stored:
        async with self.services.db.write() as tx:
            now = await owners.by_id(tx, {person.id, audience.id})
            workspace = await Workspace.open(tx, await agents.named(tx, None), now[audience.id])
            return await Stored.read(tx, workspace, now[person.id])


async def _newcomer(tx: Tx, project_name: str) -> tuple[Owner, Owner]:
    """Create a person and their audience, which is themselves or the room of a new project."""
    handle = f"local:{uuid.uuid4().hex[:8]}"
    person = await owners.find_or_create(tx, Kind.PERSON, handle)
    if not project_name:
        return person, person
    room = await owners.find_or_create(tx, Kind.ROOM, handle)
    project = await projects.create(tx, await agents.named(tx, None), room, project_name, OPERATOR)
    # A task is judged as it is handed over, and need not run.
    await options.change(tx, project.id, paused=True)
    return person, room
