"""Logs and counts the times when the event loop is held up, with where its thread was."""

import asyncio
import logging
import sys
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from bot.runtime import metrics
from bot.runtime.logs import is_ours

log = logging.getLogger(__name__)

STALL_SECONDS = 0.25
_TICK_SECONDS = 0.05
_FIRST_LOOK_SECONDS = 0.2
_LASTING_SECONDS = 5
_INNERMOST_FRAMES, _OUR_FRAMES = 2, 5


@contextmanager
def watching() -> Iterator[None]:
    """Watch the running loop for as long as the block lasts."""
    watch = _Watch()
    watch.tick()
    thread = threading.Thread(target=watch.run, name="stalls", daemon=True)
    thread.start()
    try:
        yield
    finally:
        watch.stop()
        thread.join()


class _Watch:
    """A timer that ticks on the loop, and a thread that looks at the loop while a tick is late."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._thread_id = threading.get_ident()
        self._ticked_at, self._cpu_at_tick = time.monotonic(), time.thread_time()
        self._ended = deque[tuple[float, float, float]]()
        """The stalls that are still to be logged: their start, length and seconds of CPU."""
        self._stopped = threading.Event()

    def tick(self) -> None:
        now, cpu = time.monotonic(), time.thread_time()
        if now - self._ticked_at > STALL_SECONDS:
            self._ended.append((self._ticked_at, now - self._ticked_at, cpu - self._cpu_at_tick))
        self._ticked_at, self._cpu_at_tick = now, cpu
        self._timer = self._loop.call_later(_TICK_SECONDS, self.tick)

    def stop(self) -> None:
        self._timer.cancel()
        self._stopped.set()

    def run(self) -> None:
        places: dict[float, Counter[str]] = {}
        announced = 0.0
        while not self._stopped.wait(self._pause()):
            since = self._ticked_at
            if (late := time.monotonic() - since) >= _FIRST_LOOK_SECONDS:
                place = self._place()
                if since == self._ticked_at:
                    places.setdefault(since, Counter())[place] += 1
                # One that never ends would otherwise never be logged.
                if late > _LASTING_SECONDS and announced != since:
                    announced = since
                    log.error("The event loop has been stalled for %.0f s, at %s", late, place)
            while self._ended:
                start, seconds, cpu_seconds = self._ended.popleft()
                _report(seconds, cpu_seconds, places.get(start))
            places = {start: seen for start, seen in places.items() if start == since}

    def _pause(self) -> float:
        due_in = self._ticked_at + _FIRST_LOOK_SECONDS - time.monotonic()
        return due_in if due_in > 0 else _TICK_SECONDS / 2

    def _place(self) -> str:
        """Say where the loop's thread is, innermost call first. No value is ever read."""
        innermost = sys._current_frames().get(self._thread_id)  # noqa: SLF001
        calls = [
            (str(frame.f_globals.get("__name__")), frame.f_code.co_qualname, line)
            for frame, line in (traceback.walk_stack(innermost) if innermost else ())
        ]
        ours = [call for call in calls[_INNERMOST_FRAMES:] if is_ours(call[0])]
        shown = calls[:_INNERMOST_FRAMES] + ours[:_OUR_FRAMES]
        return " < ".join(f"{module}.{function}:{line}" for module, function, line in shown)


def _report(seconds: float, cpu_seconds: float, places: Counter[str] | None) -> None:
    metrics.LOOP_STALLS.observe(seconds)
    log.warning(
        "The event loop stalled for %.0f ms, using %.0f ms of CPU, %s",
        seconds * 1000,
        cpu_seconds * 1000,
        f"at {places.most_common(1)[0][0]}" if places else "while no other thread could run either",
    )
