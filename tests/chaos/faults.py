"""The faults that a chaos run injects."""

import asyncio
import math
import os
import resource
import signal
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from tests.chaos.report import Span
from tests.fakes import slack as fake_slack
from tests.fakes import telegram as fake_telegram


class Faults:
    """Each fault is a method. `shocks` are those after which a send may go unrecorded."""

    def __init__(self, platforms, processes, postgres, lease_seconds, chance, journal, report):
        self.shocks = []
        self._slack, self._telegram = platforms
        self._processes = processes
        self._postgres = postgres
        self._lease_seconds = lease_seconds
        self._random = chance
        self._journal = journal
        self._report = report

    def plan(self, count):
        kinds = [self._kill, self._drop_socket, self._rate_limit]
        if self._postgres:
            kinds += [self._crash_database, self._pause]
        else:
            kinds += [self._lock_database, self._fill_disk]
        plan = [kinds[n % len(kinds)] for n in range(count)]
        self._random.shuffle(plan)
        return plan

    async def inject(self, fault):
        span = Span(fault.__name__.strip("_").replace("_", " "), self._journal.now())
        self._report.faults.append(span)
        self._report.injected[span.name] += 1
        if fault in (self._kill, self._pause, self._crash_database):
            self.shocks.append(span)
        self._journal.write("chaos", f"FAULT {span.name}")
        await fault()
        span.end = self._journal.now()
        self._journal.write("chaos", f"FAULT {span.name} is over")

    def _victim(self):
        name = self._random.choice(sorted(self._processes.servers))
        self._journal.write("chaos", f"It falls on {name}")
        return name, self._processes.servers[name]

    async def _kill(self):
        name, server = self._victim()
        server.kill()
        await self._processes.restarted(name)

    async def _pause(self):
        _, server = self._victim()
        server.send(signal.SIGSTOP)
        await asyncio.sleep(1.5 * self._lease_seconds)
        server.send(signal.SIGCONT)

    async def _drop_socket(self):
        for socket in list(self._slack.sockets):
            await socket.close()

    async def _rate_limit(self):
        for _ in range(5):
            limited = fake_slack.error("ratelimited", 429, **{"Retry-After": "2"})
            self._slack.fail("chat.postMessage", limited)
            self._telegram.fail("sendMessage", fake_telegram.error(429, "Too Many", retry_after=2))

    async def _crash_database(self):
        self._processes.database_away_until = math.inf
        await asyncio.to_thread(self._postgres.crash)
        await asyncio.sleep(2)
        await asyncio.to_thread(self._postgres.start)
        self._processes.database_away_until = self._journal.now()

    async def _lock_database(self):
        """Another program holds SQLite's write lock."""
        path = Path(os.environ["KITHBOT_HOME"], "kithbot.db")
        with closing(sqlite3.connect(path, timeout=120, check_same_thread=False)) as other:
            await asyncio.to_thread(other.execute, "BEGIN IMMEDIATE")
            await asyncio.sleep(3)

    async def _fill_disk(self):
        """For 4 s every write to a file fails, by a limit on the size of the process's files."""
        _, server = self._victim()
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        self._processes.database_away_until = math.inf
        with suppress(ProcessLookupError):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
            await asyncio.sleep(4)
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        self._processes.database_away_until = self._journal.now()
