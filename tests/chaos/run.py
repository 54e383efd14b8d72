"""A chaos run: people talk to real processes while faults and heavy inputs come and go."""

import asyncio
import itertools
import math
import random
from contextlib import suppress

from tests.chaos.chats import PATIENCE_SECONDS, Chats, marks_in
from tests.chaos.faults import Faults
from tests.chaos.journal import Journal
from tests.chaos.processes import Processes
from tests.chaos.report import Report, Span
from tests.fakes.model import Fault, text_of

_ROOMS = 5
_CALM_SHARE = 0.4
"""No fault falls in the last part of a run, which shows whether memory grows."""
_HASTY_SHARE = 0.3
_LATE_COPY_SECONDS = 6


class Chaos:
    """Odd people use Telegram and even ones Slack. One in ten speaks in a room.

    The logs go in `folder`. `padding` has what the model adds to its reply to a message's mark.
    """

    def __init__(self, telegram, slack, model, folder, *, seed, postgres=None, lease_seconds=10):
        self.platforms = (slack, telegram)
        self.folder = folder
        self.journal = Journal(folder / "log")
        self.report = Report()
        self.chats = Chats(self.journal)
        self.padding = {}
        self._model = model
        self._usual_answer = model.otherwise
        self._postgres = postgres
        self._random = random.Random(seed)
        common = {"KITHBOT_NOTE_AFTER": "1d", "KITHBOT_WORKER_LEASE": f"{lease_seconds}s"}
        self._settings = {"a": common | telegram.settings | slack.settings}
        if postgres:
            self._settings |= {"b": self._settings["a"], "tokenless": common}
        self.processes = Processes(self._settings, self.journal, self.report)
        self._faults = Faults(
            self.platforms,
            self.processes,
            postgres,
            lease_seconds,
            random.Random(seed),
            self.journal,
            self.report,
        )
        self._progress = asyncio.Event()
        self._last_call = math.inf

    async def run(self, people, messages, faults, *, at_once=40, heavy=(), seconds=math.inf):
        """Talk until all is said, or for `seconds`, and wait for the answers that are still due.

        `heavy` are functions that each send a heavy input. They are spread over the run.
        """
        self._model.otherwise = self._answer
        self._last_call = self.journal.now() + seconds
        self.report.faults.append(Span("start", self.journal.now(), self.journal.now()))
        watchers = [*map(self.chats.watch, self.platforms), self.processes.watch_usage()]
        watchers += map(self.processes.supervise, self._settings)
        try:
            async with asyncio.TaskGroup() as group:
                watching = [group.create_task(each) for each in watchers]
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds + PATIENCE_SECONDS):
                        await self._play(people, messages, faults, at_once, heavy)
                await asyncio.sleep(_LATE_COPY_SECONDS)
                for task in watching:
                    task.cancel()
        finally:
            await self.processes.stop()
            if self._postgres:
                (self.folder / "postgres.log").write_bytes(self._postgres.log.read_bytes())
            self.chats.judge(self.report, self._faults.shocks)
            (self.folder / "report").write_text(self.evidence())
        return self.report

    def evidence(self, most=None):
        """The summary, the story of each failure, and the faults and warnings around them."""
        lines = [f"The logs are in {self.folder}", *self.report.summary()]
        for name, found in self.report.failures.items():
            lines += [f"{name}: {each}" for each in found[:most]]
        return "\n".join([*lines, *self.journal.troubles()[: most and 10 * most]])

    async def _play(self, people, messages, faults, at_once, heavy):
        slots, each = asyncio.Semaphore(at_once), messages // people
        async with asyncio.TaskGroup() as group:
            group.create_task(self._disturb(people * each, faults))
            for index, send in enumerate(heavy):
                group.create_task(self._at(people * each * (index + 0.5) / len(heavy), send))
            for who in range(1, people + 1):
                room = who // 20 % _ROOMS + 1 if who % 20 < 2 else None
                person = self.chats.add(who, self.platforms[who % 2], room)
                group.create_task(
                    self._talk(person, [self._random.random() for _ in range(each)], slots)
                )

    @property
    def _is_late(self):
        return self.journal.now() > self._last_call

    async def _talk(self, person, pauses, slots):
        """Some messages wait for an answer, and some are followed at once by the next."""
        platform, thread = person.platform, {}
        while pauses and not self._is_late:
            async with slots:
                while pauses and not self._is_late:
                    sent = self.chats.next_message(person)
                    message = platform.message(person.who, sent.mark, room=person.room, **thread)
                    if person.room and platform.name == "slack":
                        thread = thread or {"thread_ts": message["ts"]}
                    await self.chats.deliver(platform, message, sent)
                    self.report.acknowledged += 1
                    self._progress.set()
                    if pauses.pop() >= _HASTY_SHARE:
                        break
                if person.sent:
                    await self.chats.answer_to(person.sent[-1])
        self._progress.set()

    async def _answer(self, request):
        """Names the messages that it answers. One call in twenty fails, the first time."""
        self._model.requests.clear()
        people = self.chats.people
        shown = {people[who].chat for who, _ in marks_in(request.everything)}
        if len(shown) > 1:
            path = self.folder / f"leak-{len(self.report.leaked)}.json"
            path.write_text(request.everything)
            self.report.leaked.append(f"{path.name} has words from the chats {sorted(shown)}")
        asked = itertools.takewhile(lambda m: m["role"] == "user", reversed(request.messages))
        marks = [mark for message in asked for mark in marks_in(text_of(message))[-1:]][::-1]
        if request.purpose != "chat" or not marks:
            return self._usual_answer(request)
        answered = [people[who].sent[number] for who, number in marks if who == marks[-1][0]]
        if not answered[-1].model_failed and self._random.random() < 0.05:
            for sent in answered:
                sent.model_failed = True
            self.report.injected["model error"] += 1
            return Fault(self._random.choice([429, 500, 503]))
        await asyncio.sleep(self._random.random() / 3)
        return " ".join(sent.mark for sent in answered) + self.padding.get(answered[-1].mark, "")

    async def _disturb(self, messages, count):
        plan = self._faults.plan(count)
        moments = sorted(self._random.uniform(1, messages * (1 - _CALM_SHARE)) for _ in plan)
        for at, fault in zip(moments, plan, strict=True):
            if await self._reach(at):
                await self._faults.inject(fault)
        for tenth in range(7, 11):
            if await self._reach(messages * tenth / 10):
                self.report.memory_mib.append(self.processes.largest_mib())

    async def _at(self, count, send):
        if await self._reach(count):
            await send()

    async def _reach(self, count):
        """Wait until this many messages are acknowledged. False if time has run out."""
        while self.report.acknowledged < count and not self._is_late:
            self._progress.clear()
            await self._progress.wait()
        return not self._is_late
