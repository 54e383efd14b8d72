"""The bot's processes in a chaos run: their restarts, their logs and their memory."""

import asyncio
import os
import re
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.harness import KITHBOT

_STALL = re.compile(r"event loop \D*([\d,]+) ms")


@dataclass
class Server:
    """One life of one of the bot's processes."""

    process: asyncio.subprocess.Process
    started_at: float
    has_listened: bool = False
    was_killed: bool = False
    last_line: str = ""

    def send(self, number):
        with suppress(ProcessLookupError):
            self.process.send_signal(number)

    def kill(self):
        if self.process.returncode is None:
            self.was_killed = True
            self.send(signal.SIGKILL)


class Processes:
    """Runs a process for each name in `settings`, with that name's own variables."""

    def __init__(self, settings, journal, report):
        self.servers = {}
        self.database_away_until = 0
        self._settings = settings
        self._journal = journal
        self._report = report

    async def supervise(self, name):
        """Restart a process whenever it ends, as systemd does.

        It may end by itself only if it finds the database away before it is listening.
        """
        while True:
            self.servers[name] = server = await self._start(name)
            await self._follow(name, server)
            self._journal.write("chaos", f"{name} ended with status {server.process.returncode}")
            if not server.was_killed:
                if not server.has_listened and server.started_at < self.database_away_until:
                    self._report.injected["start during an outage"] += 1
                else:
                    self._report.ended_by_itself.append((name, server.last_line))
            await asyncio.sleep(0.2)

    async def restarted(self, name):
        ended = self.servers[name]
        while self.servers[name] is ended:  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def stop(self):
        for server in self.servers.values():
            server.kill()
            await server.process.communicate()

    async def watch_usage(self):
        """Note the CPU that processes have used, and their peak memory and their children's."""
        report = self._report
        while True:
            for server in self.servers.values():
                with suppress(psutil.Error):
                    process = psutil.Process(server.process.pid)
                    report.cpu_seconds[process.pid] = sum(process.cpu_times()[:4])
                    report.peak_mib = max(report.peak_mib, _mib(process.pid, "VmHWM"))
                    for child in process.children(recursive=True):
                        # Until it has run its own program, a child shows its parent's memory.
                        if child.cmdline() != process.cmdline():
                            peak = _mib(child.pid, "VmHWM")
                            report.child_peak_mib = max(report.child_peak_mib, peak)
            await asyncio.sleep(1)

    def largest_mib(self):
        return max((_mib(each.process.pid, "VmRSS") for each in self.servers.values()), default=0)

    async def _start(self, name):
        settings = self._settings[name]
        process = await asyncio.create_subprocess_exec(
            KITHBOT,
            "serve" if "TELEGRAM_BOT_TOKEN" in settings else "worker",
            env=os.environ | settings,
            stderr=asyncio.subprocess.PIPE,
            limit=2**24,
        )
        self._journal.write("chaos", f"{name} started as process {process.pid}")
        return Server(process, self._journal.now())

    async def _follow(self, name, server):
        """Copy a process's log until it ends."""
        async for line in server.process.stderr:
            server.last_line = text = line.decode(errors="replace")
            server.has_listened |= "Listening on" in text
            self._journal.write(name, text)
            if stall := _STALL.search(text):
                seconds = int(stall[1].replace(",", "")) / 1000
                self._report.stalls.append((self._journal.now(), seconds, text.strip()))
        await server.process.wait()


def _mib(pid, field):
    """A size from the kernel's account of a process, or 0 if it has ended."""
    with suppress(OSError):
        if found := re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) // 1024
    return 0
