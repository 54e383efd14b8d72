"""Real processes under seeded faults, and what the people writing to them then saw."""

import asyncio
import itertools
import os
import random
import re
import signal
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.fakes import slack as fake_slack
from tests.fakes import telegram as fake_telegram
from tests.fakes.model import Fault, text_of
from tests.harness import KITHBOT

_MARK = re.compile(r"p(\d+)m(\d+)x")
_AT_ONCE = 40
_ROOMS = 5
_CALM_SHARE = 0.4
"""No process is killed in the last part of a run, which shows whether memory grows."""
_UNSURE_SECONDS = 3


@dataclass
class Report:
    """`doubled_unsure` counts those whose first copy went out just before a kill or an outage."""

    acknowledged: int = 0
    lost: list = field(default_factory=list)
    misrouted: list = field(default_factory=list)
    leaked: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    doubled: list = field(default_factory=list)
    doubled_unsure: int = 0
    faults: Counter = field(default_factory=Counter)
    memory_mib: list = field(default_factory=list)

    @property
    def failures(self):
        names = ("lost", "misrouted", "leaked", "out_of_order", "doubled")
        return {name: getattr(self, name) for name in names if getattr(self, name)}


class Chaos:
    """Odd people use Telegram and even ones Slack. One in ten speaks in a room."""

    def __init__(self, telegram, slack, model, log, *, seed, postgres=None):
        self._platforms = (slack, telegram)
        self._model = model
        self._log = log
        self._postgres = postgres
        self._random = random.Random(seed)
        self._report = Report()
        self._tokens = telegram.settings | slack.settings
        self._servers = {}
        self._shocks = []
        self._failed_once = set()
        self._sightings = defaultdict(list)
        self._progress = asyncio.Event()

    async def run(self, people, messages, faults):
        self._model.otherwise = self._answer
        for name in ("a", "b", "tokenless") if self._postgres else ("a",):
            await self._start(name)
        watching = asyncio.gather(self._watch(), self._supervise())
        room = asyncio.Semaphore(_AT_ONCE)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._disturb(messages, faults))
                for who in range(1, people + 1):
                    pauses = [self._random.random() for _ in range(messages // people)]
                    group.create_task(self._talk(who, pauses, room))
            await asyncio.sleep(2 * _UNSURE_SECONDS)
        finally:
            watching.cancel()
            with suppress(asyncio.CancelledError):
                await watching
            for server in self._servers.values():
                with suppress(ProcessLookupError):
                    server.kill()
                await server.wait()
        return self._judge(people, messages // people)

    def _where(self, who):
        platform = self._platforms[who % 2]
        room = who // 20 % _ROOMS + 1 if who % 20 < 2 else None
        return platform, room, platform.room_chat(room) if room else platform.direct_chat(who)

    async def _talk(self, who, pauses, room):
        """Some messages wait for an answer, and some follow at once."""
        platform, in_room, _ = self._where(who)
        thread = {}
        for number, pause in enumerate(pauses):
            async with room:
                message = platform.message(who, f"p{who}m{number}x", room=in_room, **thread)
                if in_room and platform.name == "slack":
                    thread = thread or {"thread_ts": message["ts"]}
                await self._deliver(platform, message)
                self._report.acknowledged += 1
                self._progress.set()
                if pause < 0.3 and number + 1 < len(pauses):
                    continue
                deadline = time.monotonic() + 120
                while not self._sightings[who, number] and time.monotonic() < deadline:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)

    async def _deliver(self, platform, message):
        """Slack sends an event again until it is acknowledged. Telegram just keeps it."""
        while True:
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(3 if platform.name == "slack" else None):
                    return await platform.deliver(message)
            await asyncio.sleep(0.1)

    async def _answer(self, request):
        """Names the messages that it answers. One call in twenty fails, the first time."""
        self._model.requests.clear()
        asked = itertools.takewhile(lambda m: m["role"] == "user", reversed(request.messages))
        marks = [_MARK.findall(text_of(message))[-1] for message in asked][::-1]
        who = marks[-1][0]
        audience = self._where(int(who))[2]
        for other, _ in _MARK.findall(request.everything):
            if self._where(int(other))[2] != audience:
                self._report.leaked.append((other, who))
        if marks[-1] not in self._failed_once and self._random.random() < 0.05:
            self._failed_once.add(marks[-1])
            self._report.faults["model error"] += 1
            return Fault(self._random.choice([429, 500, 503]))
        await asyncio.sleep(self._random.random() / 3)
        return " ".join(f"p{person}m{number}x" for person, number in marks if person == who)

    async def _watch(self):
        """A draft counts once it holds the words, as it does for a reader."""
        seen = set()
        for platform in itertools.cycle(self._platforms):
            for post in platform.posts[-300:]:
                if (platform.name, post.id) not in seen and (marks := _MARK.findall(post.shown)):
                    seen.add((platform.name, post.id))
                    for who, number in marks:
                        self._sightings[int(who), int(number)].append((post, time.monotonic()))
            platform.calls.clear()
            await asyncio.sleep(0.05)

    def _judge(self, people, each):
        report = self._report
        for who in range(1, people + 1):
            platform, _, chat = self._where(who)
            order = {id(post): index for index, post in enumerate(platform.posts)}
            marks = (
                (order[id(post)], int(number))
                for post in platform.posts
                for person, number in _MARK.findall("" if post.deleted else post.shown)
                if int(person) == who
            )
            firsts = list(dict.fromkeys(number for _, number in marks))
            report.lost += [(who, n) for n in range(each) if n not in firsts]
            report.out_of_order += [who] * (firsts != sorted(firsts))
            for number in range(each):
                copies = [seen for seen in self._sightings[who, number] if not seen[0].deleted]
                report.misrouted += [(who, number) for post, _ in copies if post.chat != chat]
                for _, at in copies[:-1]:
                    if any(
                        -_UNSURE_SECONDS < shock - at < _UNSURE_SECONDS for shock in self._shocks
                    ):
                        report.doubled_unsure += 1
                    else:
                        report.doubled.append((who, number))
        return report

    async def _disturb(self, messages, count):
        kinds = [self._kill, self._drop_socket, self._rate_limit, self._take_database_away]
        kinds += [self._pause] * bool(self._postgres)
        plan = [kinds[n % len(kinds)] for n in range(count)]
        self._random.shuffle(plan)
        stormy = messages * (1 - _CALM_SHARE)
        for at, fault in zip(
            sorted(self._random.uniform(1, stormy) for _ in plan), plan, strict=True
        ):
            await self._reach(at)
            self._report.faults[fault.__name__.strip("_").replace("_", " ")] += 1
            await fault()
        for tenth in range(7, 11):
            await self._reach(messages * tenth / 10)
            with suppress(psutil.NoSuchProcess):
                sizes = [psutil.Process(each.pid).memory_info() for each in self._servers.values()]
                self._report.memory_mib.append(max(size.rss for size in sizes) // 2**20)

    async def _reach(self, count):
        while self._report.acknowledged < count:
            self._progress.clear()
            await self._progress.wait()

    async def _start(self, name):
        tokens = {} if name == "tokenless" else self._tokens
        self._servers[name] = await asyncio.create_subprocess_exec(
            KITHBOT,
            "serve" if tokens else "worker",
            env=os.environ | tokens | {"KITHBOT_NOTE_AFTER": "1d"},
            stderr=self._log,
        )

    async def _kill(self):
        name = self._random.choice(sorted(self._servers))
        with suppress(ProcessLookupError):
            self._servers[name].kill()
        self._shocks.append(time.monotonic())
        await self._restarted(name)

    async def _restarted(self, name):
        ended = self._servers[name]
        while self._servers[name] is ended:  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def _supervise(self):
        """As systemd does. A process that finds the database away as it starts gives up."""
        while True:
            for name, server in self._servers.items():
                if server.returncode is not None:
                    self._report.faults["failed start"] += server.returncode != -signal.SIGKILL
                    await self._start(name)
            await asyncio.sleep(0.2)

    async def _pause(self):
        server = self._servers[self._random.choice(sorted(self._servers))]
        with suppress(ProcessLookupError):
            server.send_signal(signal.SIGSTOP)
            self._shocks.append(time.monotonic())
            await asyncio.sleep(15)
            server.send_signal(signal.SIGCONT)

    async def _drop_socket(self):
        for socket in list(self._platforms[0].sockets):
            await socket.close()

    async def _rate_limit(self):
        slack, telegram = self._platforms
        for _ in range(5):
            slack.fail(
                "chat.postMessage", fake_slack.error("ratelimited", 429, **{"Retry-After": "2"})
            )
            telegram.fail("sendMessage", fake_telegram.error(429, "Too Many", retry_after=2))

    async def _take_database_away(self):
        """Postgres crashes and restarts. SQLite is locked by another program."""
        if self._postgres:
            self._shocks.append(time.monotonic())
            await asyncio.to_thread(self._postgres.crash)
            await asyncio.sleep(2)
            await asyncio.to_thread(self._postgres.start)
            return
        path = Path(os.environ["KITHBOT_HOME"], "kithbot.db")
        with closing(sqlite3.connect(path, timeout=30, check_same_thread=False)) as other:
            await asyncio.to_thread(other.execute, "BEGIN IMMEDIATE")
            await asyncio.sleep(3)
