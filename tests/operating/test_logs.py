import asyncio
import json
import logging
import os

import pytest

from bot.runtime.logs import about_turn, set_up_logging
from context.errors import Refusal
from tests.fakes.model import KEY, Fault
from tests.harness import piped_chat

WORDS = "my diagnosis is " + "pertussis"
log = logging.getLogger("bot.test")


@pytest.fixture
def records(capsys):
    """Starts JSON logging, and gives a function that returns what was logged since."""
    set_up_logging("INFO", as_json=True)
    return lambda: [json.loads(line) for line in capsys.readouterr().err.splitlines()]


@pytest.mark.parametrize("log_text", ["off", "on"])
@pytest.mark.slow
async def test_the_process_logs_json_with_turn_ids_and_no_words(home, model, log_text):
    model.will("Sorry to hear it.", Fault(400, f"cannot take: {WORDS} with {KEY}"))
    chat = await piped_chat(
        [WORDS, f"again, {WORDS}"],
        KITHBOT_LOG_FORMAT="JSON",
        KITHBOT_LOG_LEVEL="DEBUG",
        KITHBOT_LOG_TEXT=log_text,
    )
    logged = [json.loads(line) for line in chat.err.splitlines()]
    [failure] = [each for each in logged if each["logger"] == "bot.model.gateway"]
    endings = {
        each["turn"]: each["message"] for each in logged if each["logger"] == "bot.runtime.metrics"
    }
    assert (failure["level"], failure["turn"]) == ("WARNING", 2)
    assert "BadRequestError" in failure["message"]
    assert "done" in endings[1] and "refused" in endings[2]
    assert ("pertussis" in chat.err) == (log_text == "on")
    assert "Sorry" not in chat.err and KEY not in chat.err


def test_a_traceback_keeps_its_places_and_loses_what_it_quotes(records):
    try:
        try:
            int(WORDS)
        except ValueError as error:
            raise ExceptionGroup("several", [KeyError(WORDS), OSError("disk full")]) from error
    except Exception as error:
        log.exception("Turn %d failed: %s", 1, error)
        logging.getLogger("library").error(f"Failed: {error.__cause__!r}", exc_info=error)
    ours, theirs = records()
    assert "pertussis" not in json.dumps([ours, theirs])
    assert all(part in ours["error"] for part in ("int(WORDS)", "KeyError", "OSError: disk full"))
    assert theirs["message"].startswith("Failed: ValueError")


def test_our_own_errors_are_shown_without_secrets(records):
    os.environ["SOME_TOKEN"] = 'quo"ted\\secret'
    log.error("%s", Refusal('no luck with quo"ted\\secret at postgresql://bot:p%40ss@db/kith'))
    assert records()[0]["message"] == (
        "no luck with <SOME_TOKEN> at postgresql://bot:<password>@db/kith"
    )


def test_a_malformed_record_does_not_break_its_caller(records):
    ours = logging.getLogger().handlers[0]
    ours.handle(logging.makeLogRecord({"name": "library", "msg": "%d things", "args": (WORDS,)}))
    assert records()[0]["message"] == "%d things"


async def test_a_label_belongs_to_one_turn_and_ends_with_it(records):
    ended = asyncio.Event()

    async def linger():
        await ended.wait()
        log.info("later")

    async def turn(number):
        with about_turn(number):
            await asyncio.sleep(0)
            log.info("in %d", number)
            return asyncio.create_task(linger())

    lingering = await asyncio.gather(turn(1), turn(2))
    ended.set()
    await asyncio.gather(*lingering)
    assert [(each["message"], each.get("turn")) for each in records()] == [
        ("in 1", 1),
        ("in 2", 2),
        ("later", None),
        ("later", None),
    ]


def test_text_logs_name_the_turn(capsys):
    set_up_logging("INFO")
    with about_turn(7):
        log.info("hello")
    assert capsys.readouterr().err.endswith(" INFO bot.test [turn 7]: hello\n")
