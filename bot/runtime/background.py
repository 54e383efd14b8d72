"""Background tasks: work that belongs to this process, and need not outlast it."""

import asyncio
import logging
from collections.abc import Coroutine
from functools import partial
from typing import Any

from adapters.cancelling import cancel_all

log = logging.getLogger(__name__)


class BackgroundTasks:
    """This process's background tasks, by name. A failure is logged as "Could not <name>"."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """Start a task, and cancel any earlier one of the same name."""
        if earlier := self._tasks.get(name):
            earlier.cancel()
        task = self._tasks[name] = asyncio.create_task(work)
        task.add_done_callback(partial(self._ended, name))

    async def stop(self) -> None:
        await cancel_all(self._tasks.values())

    def _ended(self, name: str, task: asyncio.Task[None]) -> None:
        if self._tasks.get(name) is task:
            del self._tasks[name]
        if not task.cancelled() and (error := task.exception()):
            log.error("Could not %s", name, exc_info=error)
