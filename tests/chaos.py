"""Real processes under seeded faults, and what the people writing to them then saw."""

import asyncio
import itertools
import math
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
    """What went wrong in a run, and what was done to cause it.

    `doubled_unsure` counts the replies whose first copy went out just before a kill or an outage.
    """

    acknowledged: int = 0
    lost: list = field(default_factory=list)
    misrouted: list = field(default_factory=list)
    leaked: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    doubled: list = field(default_factory=list)
    ended_by_itself: list = field(default_factory=list)
    doubled_unsure: int = 0
    faults: Counter = field(default_factory=Counter)
    memory_mib: list = field(default_factory=list)

    @property
    def failures(self):
        names = ("lost", "misrouted", "leaked", "out_of_order", "doubled", "ended_by_itself")
        return {name: getattr(self, name) for name in names if getattr(self, name)}


@dataclass
class Server:
    """One life of one of the bot's processes."""

    process: asyncio.subprocess.Process
    started_at: float = field(default_factory=time.monotonic)
    has_listened: bool = False
    was_killed: bool = False
    last_line: str = ""

    async def follow(self, log):
        """Copy its log until it ends."""
        async for line in self.process.stderr:
            self.last_line = line.decode(errors="replace")
            self.has_listened |= "Listening on" in self.last_line
            log.write(self.last_line)
        await self.process.wait()

    def kill(self):
        if self.process.returncode is None:
            self.was_killed = True
            with suppress(ProcessLookupError):
                self.process.kill()


class Chaos:
    """Odd people use Telegram and even ones Slack. One in ten speaks in a room."""

    def __init__(self, telegram, slack, model, log, *, seed, postgres=None, lease_seconds=10):
        self._platforms = (slack, telegram)
        self._model = model
        self._log = log
        self._postgres = postgres
        self._random = random.Random(seed)
        self._report = Report()
        self._tokens = telegram.settings | slack.settings
        self._lease_seconds = lease_seconds
        self._servers = {}
        self._database_away_until = 0
        self._shocks = []
        self._failed_once = set()
        self._sightings = defaultdict(list)
        self._progress = asyncio.Event()

    async def run(self, people, messages, faults):
        self._model.otherwise = self._answer
        names = ("a", "b", "tokenless") if self._postgres else ("a",)
        for name in names:
            await self._start(name)
        watching = asyncio.gather(self._watch(), *map(self._supervise, names))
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
                server.kill()
                await server.process.communicate()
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
                pids = [server.process.pid for server in self._servers.values()]
                sizes = [psutil.Process(pid).memory_info() for pid in pids]
                self._report.memory_mib.append(max(size.rss for size in sizes) // 2**20)

    async def _reach(self, count):
        while self._report.acknowledged < count:
            self._progress.clear()
            await self._progress.wait()

    async def _start(self, name):
        tokens = {} if name == "tokenless" else self._tokens
        settings = {"KITHBOT_NOTE_AFTER": "1d", "KITHBOT_WORKER_LEASE": f"{self._lease_seconds}s"}
        process = await asyncio.create_subprocess_exec(
            KITHBOT,
            "serve" if tokens else "worker",
            env=os.environ | tokens | settings,
            stderr=asyncio.subprocess.PIPE,
            limit=2**24,
        )
        self._servers[name] = Server(process)

    async def _kill(self):
        name = self._random.choice(sorted(self._servers))
        self._servers[name].kill()
        self._shocks.append(time.monotonic())
        await self._restarted(name)

    async def _restarted(self, name):
        ended = self._servers[name]
        while self._servers[name] is ended:  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def _supervise(self, name):
        """Restart a process whenever it ends, as systemd does.

        It may end by itself only if it finds the database away before it is listening.
        """
        while True:
            server = self._servers[name]
            await server.follow(self._log)
            if not server.was_killed:
                if not server.has_listened and server.started_at < self._database_away_until:
                    self._report.faults["start during an outage"] += 1
                else:
                    self._report.ended_by_itself.append((name, server.last_line))
            await asyncio.sleep(0.2)
            await self._start(name)

    async def _pause(self):
        server = self._servers[self._random.choice(sorted(self._servers))].process
        with suppress(ProcessLookupError):
            server.send_signal(signal.SIGSTOP)
            self._shocks.append(time.monotonic())
            await asyncio.sleep(1.5 * self._lease_seconds)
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
            self._database_away_until = math.inf
            await asyncio.to_thread(self._postgres.crash)
            await asyncio.sleep(2)
            await asyncio.to_thread(self._postgres.start)
            self._database_away_until = time.monotonic()
            return
        path = Path(os.environ["KITHBOT_HOME"], "kithbot.db")
        with closing(sqlite3.connect(path, timeout=30, check_same_thread=False)) as other:
            await asyncio.to_thread(other.execute, "BEGIN IMMEDIATE")
            await asyncio.sleep(3)
