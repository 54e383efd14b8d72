"""Tasks and timed jobs wait for a model that is down."""

import pytest

from tests.fakes.days import after, on_monday
from tests.fakes.model import call
from tests.fakes.outage import NOTICE, come_back, freeze, go_down
from tests.fakes.team import MEMORY, give, replying_to, with_project


@pytest.fixture
async def bot(launch, telegram):
    return freeze(await with_project(launch, telegram, "--max-minutes", "1", "--max-tasks", "1"))


async def waiting_task(bot, model):
    """Its progress message."""
    go_down(model)
    await give(bot.platforms[0], "Write the FAQ")
    await bot.drain()
    await bot.pass_time(seconds=4)
    progress = await bot.platforms[0].post_with("Handed to")
    assert NOTICE in progress.shown
    return progress


async def test_a_task_says_that_it_waits_and_then_carries_on(bot, telegram, model):
    model.will(call("todo", text="proofread"), purpose="task")
    progress = await waiting_task(bot, model)
    await give(telegram, "Then the index")
    await bot.drain()
    edits = len(progress.edits)
    for _ in range(7):
        assert not await after(bot, minutes=5)
    assert len(progress.edits) == edits
    assert not any("index" in request.said for request in model.seen("task"))
    come_back(model)
    first, second = await after(bot, minutes=1)
    assert "proofread" in first and "Task finished." in second
    assert "Finished" in progress.shown
    assert (await bot.file(*MEMORY)).count("[ ] proofread") == 1


async def test_a_task_fails_after_an_hour_without_progress(bot, model):
    progress = await waiting_task(bot, model)
    model.will(call("todo", text="proofread"), purpose="task")
    assert not await after(bot, minutes=50)
    assert not await after(bot, minutes=50)
    [report] = await after(bot, minutes=11)
    assert "could not finish" in report and "waited an hour" in report and "proofread" in report
    assert "Failed" in progress.shown


async def test_a_waiting_task_can_be_stopped_and_then_continued_at_once(bot, telegram, model):
    progress = await waiting_task(bot, model)
    assert "Stopped" in await bot.ask(1, "!stop", room=1)
    come_back(model)
    assert "Task finished." in await bot.ask(1, "go on", room=1, **replying_to(telegram, progress))


async def test_a_waiting_task_reads_what_it_is_told_meanwhile(bot, telegram, model):
    progress = await waiting_task(bot, model)
    await bot.ask(2, "in French", room=1, **replying_to(telegram, progress))
    come_back(model)
    assert "Task finished." in (await after(bot, minutes=1))[0]
    assert "Bob: in French" in model.seen("task")[-1].said


@pytest.fixture
async def with_job(launch, telegram, model):
    """A bot whose timed job has just met an outage."""
    bot = freeze(await on_monday(launch, telegram))
    model.will(call("remind", text="Sum up", repeat="every 1d", is_prompt=True))
    await bot.ask(1, "remind me")
    go_down(model)
    assert not await after(bot, days=1, seconds=5)
    assert model.seen("job")
    return bot


async def test_a_timed_job_waits_in_silence(with_job, model):
    assert not await after(with_job, minutes=30)
    come_back(model)
    assert await after(with_job, minutes=1) == ["Job done."]


async def test_a_timed_job_is_given_up_after_an_hour(with_job):
    [told] = await after(with_job, hours=1)
    assert "Job 1 did not run" in told and "waited an hour" in told


@pytest.mark.parametrize("order", ["cancel", "pause"])
async def test_a_timed_job_that_is_called_off_meanwhile_does_not_run(with_job, model, order):
    await with_job.ask(1, f"/reminders {order} 1")
    come_back(model)
    assert not await after(with_job, minutes=1)
    assert not with_job.sql("SELECT 1 FROM turns WHERE state = 'open'")


async def test_a_job_that_runs_only_once_waits_too(launch, telegram, model):
    bot = freeze(await on_monday(launch, telegram))
    model.will(call("remind", text="Sum up", at="1h", is_prompt=True))
    await bot.ask(1, "remind me")
    go_down(model)
    assert not await after(bot, hours=1, seconds=5)
    assert not await after(bot, minutes=50)
    come_back(model)
    assert await after(bot, minutes=1) == ["Job done."]
