"""A stall of the event loop is logged with its place, and counted."""

import asyncio
import re
import threading
import time

from bot.runtime import metrics, stalls


def counted():
    return metrics.REGISTRY.get_sample_value("kithbot_loop_stall_seconds_count")


def hold_up(words):
    time.sleep(0.5)


def backtrack(words):
    """One call into C, during which no other thread runs."""
    for length in range(18, 40):
        started = time.monotonic()
        re.match(r"(a+)+$", "a" * length + words)
        if time.monotonic() - started > 0.3:
            return


async def logged(caplog, phrase):
    async with asyncio.timeout(20):
        while phrase not in caplog.text:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return next(line for line in caplog.messages if phrase in line)


async def test_a_stall_is_logged_with_its_place_and_nobodys_words(caplog):
    before, threads = counted(), threading.active_count()
    with stalls.watching():
        hold_up("my canary")
        line = await logged(caplog, f"at {__name__}.hold_up:")
    assert int(re.match(r"The event loop stalled for (\d+) ms", line)[1]) >= 500
    assert "canary" not in caplog.text
    assert counted() > before and threading.active_count() <= threads


async def test_a_stall_within_a_regular_expression_is_placed_too(caplog):
    with stalls.watching():
        backtrack("my canary")
        assert "stalled for" in await logged(caplog, f"{__name__}.backtrack:")


async def test_a_stall_that_lasts_is_logged_before_it_ends(caplog, monkeypatch):
    monkeypatch.setattr(stalls, "_LASTING_SECONDS", 0.25)
    with stalls.watching():
        deadline = time.monotonic() + 20
        while "has been stalled" not in caplog.text and time.monotonic() < deadline:
            hold_up("")
        assert caplog.text.count("has been stalled") == 1


async def test_a_short_wait_is_no_stall(caplog, monkeypatch):
    # Raised, so that a busy machine's own pauses do not count.
    monkeypatch.setattr(stalls, "STALL_SECONDS", 30)
    before = counted()
    with stalls.watching():
        hold_up("")
        await asyncio.sleep(0.3)
    assert counted() == before and "stalled for" not in caplog.text
