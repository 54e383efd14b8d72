"""Reads what the user types or pipes in."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.patch_stdout import patch_stdout


async def typed_lines(prompt: str, history: Iterable[str]) -> AsyncIterator[str]:
    """Yield typed lines, with editing and history, until Ctrl-D, or Ctrl-C on an empty line."""
    session = PromptSession[str](prompt, history=InMemoryHistory(list(history)))
    while True:
        try:
            # A report that arrives meanwhile is printed above the line being typed.
            with patch_stdout(raw=True):
                line = await session.prompt_async(handle_sigint=False)
        except EOFError:
            return
        except KeyboardInterrupt:
            if session.default_buffer.text:
                continue
            return
        yield line


async def piped_lines() -> AsyncIterator[str]:
    """Yield the lines of standard input until it ends."""
    loop = asyncio.get_running_loop()
    lines = asyncio.Queue[bytes]()

    def read() -> None:
        with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
            for line in pipe:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")

    # A daemon, because a read from an open pipe cannot be cancelled at exit.
    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line.decode("utf-8-sig", errors="replace")
