"""`kithbot chat`, as a process, with a model that is down."""

import asyncio
import os
import pty
from contextlib import asynccontextmanager, suppress

import pytest

from tests.fakes.outage import NOTICE, come_back, go_down
from tests.harness import KITHBOT, piped_chat

pytestmark = [pytest.mark.slow, pytest.mark.timeout(240)]
APOLOGY = "I couldn't get an answer from my model. Please try again."


class Terminal:
    def __init__(self, keyboard, screen, child):
        self._keyboard, self._screen, self.child = keyboard, screen, child

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    async def shows(self, *texts):
        for text in texts:
            await self._screen.readuntil(text.encode())


@asynccontextmanager
async def typed_chat():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200", "PROMPT_TOOLKIT_NO_CPR": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    child = await asyncio.create_subprocess_exec(
        KITHBOT, "chat", "--user", "al", env=environment, **streams
    )
    os.close(theirs)
    screen = asyncio.StreamReader(limit=2**22)
    pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(screen), os.fdopen(ours, "rb", buffering=0)
    )
    try:
        yield Terminal(ours, screen, child)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
        pipe.close()


async def test_a_typed_chat_waits_and_a_piped_one_does_not(home, model):
    go_down(model)
    async with typed_chat() as terminal:
        await terminal.shows("al>")
        terminal.type("first\r")
        await terminal.shows(NOTICE, "al>")
        terminal.type("/project create site\r")
        await terminal.shows("Only you can see it")
        come_back(model)
        await terminal.shows("You said: first")

        go_down(model)
        terminal.type("second\r")
        await terminal.shows(NOTICE, "al>")
        terminal.type("\x04")
        await terminal.shows("when you next open this chat")
        assert await terminal.child.wait() == 0

    piped = await piped_chat(["third", "/task site Write the FAQ"], "--user", "al")
    assert piped.out.splitlines()[:2] == [APOLOGY, APOLOGY]
    assert "could not finish the task" in piped.out
    assert NOTICE not in piped.out
