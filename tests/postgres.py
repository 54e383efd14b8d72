"""A Postgres server of the tests' own, on loopback, from whichever is installed."""

import asyncio
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

_INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
)
IS_INSTALLED = _INITDB is not None


class PostgresServer:
    def __init__(self, folder, durable):
        self._folder = folder
        self.log = Path(folder, "server.log")
        self._durable = durable
        self._serial = itertools.count()
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._run("initdb", "--auth=trust", "--username=kithbot", "--no-sync", "--encoding=UTF8")

    @classmethod
    @contextmanager
    def running(cls, *, durable=False):
        with tempfile.TemporaryDirectory(prefix="kithbot-postgres-") as folder:
            server = cls(folder, durable)
            server.start()
            try:
                yield server
            finally:
                server.crash()

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync={self._durable} -N 200"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.log)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, name):
        return f"postgresql://kithbot@127.0.0.1:{self._port}/{name}"

    def new_database(self, like=None):
        """The URL of an empty database, or of a copy of one."""
        name = f"test{next(self._serial)}"
        template = like.rpartition("/")[2] if like else "template0"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [Path(_INITDB).with_name(program), "-D", self._folder, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


@asynccontextmanager
async def at_a_distance(url, milliseconds):
    """The URL of a loopback proxy for a database, which adds this much to each round trip."""
    loop, port = asyncio.get_running_loop(), urlsplit(url).port

    async def carry(reader, writer, delay):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                if delay:
                    loop.call_later(delay, writer.write, data)
                else:
                    writer.write(data)
        loop.call_later(delay, writer.close)

    async def connect(near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            carry(near_reader, far_writer, milliseconds / 1000), carry(far_reader, near_writer, 0)
        )

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as proxy:
        yield url.replace(f":{port}/", f":{proxy.sockets[0].getsockname()[1]}/")
