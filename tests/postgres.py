"""A Postgres server of the tests' own, on loopback, from whichever is installed."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

_INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
)
IS_INSTALLED = _INITDB is not None


class PostgresServer:
    def __init__(self, folder, durable):
        self._folder = folder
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
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", f"{self._folder}/server.log")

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
