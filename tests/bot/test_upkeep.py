import asyncio
import json
from datetime import UTC, datetime

import pytest

from tests.fakes.model import Fault, call

LONG = "and so on " * 700


@pytest.fixture(autouse=True)
def noon(bot):
    bot.clock.move_to(datetime(2031, 5, 5, 12, tzinfo=UTC))


async def overflow(bot, model):
    model.will(*["Right."] * 6)
    await bot.ask(1, "we chose the Orangery")
    for _ in range(5):
        await bot.ask(1, LONG)


def proposing(**changes):
    return f"```json\n{json.dumps(changes)}\n```"


async def noted(bot, model, said, note, **options):
    model.will("Right.")
    model.will(f"- {note}", purpose="note")
    await bot.ask(1, said, **options)
    await bot.ask(1, "/new")


async def test_long_history_is_summarised_and_stays_searchable(bot, model):
    model.will("- A venue was picked.", purpose="summary")
    await overflow(bot, model)
    assert "Orangery" in model.seen("summary")[0].said

    await bot.ask(1, "hello")
    assert "A venue was picked." in model.last.system
    assert "Orangery" not in model.last.everything
    await bot.ask(1, "why the Orangery?")
    assert "we chose the Orangery" in model.last.said
    await bot.ask(1, "/new")
    await bot.ask(1, "hello")
    assert "A venue was picked." not in model.last.system


@pytest.mark.parametrize("failures", [["Sorry, I cannot help."], [""] * 3, [Fault(500)] * 3])
async def test_a_failed_summary_moves_nothing_and_is_retried(bot, model, failures):
    model.will(*failures, purpose="summary")
    await overflow(bot, model)
    assert bot.sql("SELECT history_after, summary FROM conversations") == [(0, "")]
    await bot.pass_time(minutes=2)
    assert bot.sql("SELECT summary FROM conversations") == [("- Much was said.",)]


async def test_a_window_that_overflows_brings_the_summary_forward(bot, model):
    for _ in range(3):
        await bot.ask(1, "words " * 100)
    model.will(
        Fault(400, "This model's maximum context length is 900 tokens", "context_length_exceeded")
    )
    await bot.ask(1, "hello")
    assert len(model.seen("summary")) == 1


async def test_notes_are_distilled_once_a_night_and_traced(bot, model):
    await noted(bot, model, "I moved to Lisbon", "Alice moved to Lisbon.")
    await bot.pass_time(hours=6)
    assert model.seen("memory") == []

    invented = {"note": 1, "section": "Pets", "text": "Owns three parrots"}
    real = {"note": 1, "section": "Home", "text": "Moved to Lisbon"}
    model.will(proposing(add=[real, invented, real, real | {"note": 9}]), purpose="memory")
    await bot.pass_time(hours=10)
    assert await bot.file("MEMORY.md") == "## Home\n- Moved to Lisbon (2031-05-05)\n"
    await bot.pass_time(days=3)
    assert len(model.seen("memory")) == 1
    answer = await bot.ask(1, "/why Lisbon")
    assert "distilled from a daily note on 2031-05-06, from your message of 2031-05-05" in answer
    assert "I moved to Lisbon" in answer

    await noted(bot, model, "I moved to Porto", "Alice moved to Porto.")
    correction = {"note": 1, "line": 2, "text": "Moved to Porto"}
    model.will(proposing(correct=[correction]), purpose="memory")
    await bot.pass_time(days=1)
    assert await bot.file("MEMORY.md") == "## Home\n- Moved to Porto (2031-05-09)\n"
    assert "put back “- Moved to Lisbon" in await bot.ask(1, "/undo")


async def test_older_evidence_cannot_replace_newer(bot, model):
    await bot.ask(1, "my city is Lisbon")
    await bot.ask(1, "/remember my city is Porto")
    model.will("- Her city is Lisbon.", purpose="note")
    await bot.pass_time(minutes=10)
    stale = {"note": 1, "line": 1, "text": "City is Lisbon"}
    model.will(proposing(add=[stale], correct=[stale]), purpose="memory")
    await bot.pass_time(days=1)
    assert len(model.seen("memory")) == 1
    assert await bot.file("MEMORY.md") == "- my city is Porto (2031-05-05)\n"


async def test_what_was_merely_recalled_is_not_learned_again(bot, model):
    await bot.ask(1, "/remember my dog is called Biscuit")
    for _ in range(3):
        model.will(call("remember", text="Her dog is Biscuit"), "Your dog is Biscuit.")
        await bot.ask(1, "what is my dog called?")
    model.will("- Alice's dog is called Biscuit.", purpose="note")
    await bot.pass_time(minutes=10)
    await bot.pass_time(days=1)
    assert "Alice's dog" in await bot.file("memory/2031-05-05.md")
    assert model.seen("memory") == []


@pytest.mark.parametrize(
    "failures", [["Nothing much."], ['{"add": [{"note": 1}]}'], [Fault(500)] * 3]
)
async def test_a_failed_distillation_changes_nothing_and_is_retried(bot, model, failures):
    await noted(bot, model, "I moved to Lisbon", "Alice moved to Lisbon.")
    model.will(*failures, proposing(add=[{"note": 1, "text": "Moved to Lisbon"}]), purpose="memory")
    await bot.pass_time(days=1)
    assert await bot.file("MEMORY.md") is None
    await bot.pass_time(minutes=2)
    assert "Moved to Lisbon" in await bot.file("MEMORY.md")


@pytest.mark.parametrize("command", ["/forget zanzibar", "/erase"])
async def test_a_note_under_way_does_not_write_removed_words_back(bot, model, telegram, command):
    removed = asyncio.Event()

    async def slowly(request):
        await removed.wait()
        return "- Alice is off to Zanzibar."

    model.will(slowly, purpose="note")
    await bot.ask(1, "I am off to Zanzibar")
    for text in ("/new", command):
        await telegram.send(1, text)
        await model.until(lambda: model.seen("note"))
    await telegram.send(1, "/yes")
    await telegram.post_with("Forgotten." if "forget" in command else "Erased.")
    removed.set()
    await bot.drain()
    assert b"anzibar" not in bot.stored_bytes()
