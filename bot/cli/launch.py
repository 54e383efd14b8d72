"""What `serve` and `chat` both do before the bot runs."""

import asyncio
import hashlib
import signal
from collections.abc import Coroutine
from typing import Any

from filelock import BaseFileLock, FileLock

from bot.logs import set_up_logging
from bot.model import embedded
from bot.settings import Settings, load_settings


def prepare(default_log_level: str) -> Settings:
    settings = load_settings()
    set_up_logging(settings.log_level or default_log_level)
    return settings


def check_model(settings: Settings) -> None:
    if embedded.is_embedded(model := settings.model or embedded.DEFAULT_MODEL):
        embedded.check_machine(model)
    if not settings.model:
        embedded.announce_default()


def station_lock(settings: Settings, station: str) -> BaseFileLock:
    """Held for as long as a process serves a station, and freed by the system if it dies."""
    folder = settings.database_path.parent
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    digest = hashlib.sha256(f"{settings.database_path.name} {station}".encode()).hexdigest()
    return FileLock(folder / "locks" / f"{digest[:16]}.lock", thread_local=False)


async def until_terminated(work: Coroutine[Any, Any, None]) -> None:
    """SIGTERM cancels the work as Ctrl-C does, and it then shuts down in order."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

    def terminate(*_: object) -> None:
        if not task.cancelling():
            loop.call_soon_threadsafe(task.cancel)

    signal.signal(signal.SIGTERM, terminate)
    try:
        await task
    except asyncio.CancelledError:
        if not task.cancelled():
            raise
