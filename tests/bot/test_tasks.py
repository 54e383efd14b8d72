"""A task is a thread."""

import json
from datetime import timedelta

import pytest

from bot.turns.loop import MAX_ATTEMPTS
from bot.turns.sweep import sweep
from tests.fakes.model import call
from tests.fakes.team import MEMORY, Held, give, join, posts_with, replying_to, with_project
from tests.fakes.wire import never


@pytest.fixture
async def bot(telegram, launch):
    return await with_project(launch, telegram)


async def test_a_thread_steers_answers_and_continues(platform, model, launch):
    bot = await with_project(launch, platform)
    model.will(
        first := Held(call("todo", text="proofread")),
        call("ask", question="Which colour?"),
        call("send_file", name="../faq.md", content="# FAQ"),
        "Blue it is.",
        "Now shorter.",
        purpose="task",
    )
    root = await give(platform, "Write the FAQ")
    await first.asked.wait()
    progress = await platform.post_with("Handed to")
    await platform.send(2, "in French", room=1, **replying_to(platform, progress))
    first.set()
    question = await platform.post_with("Which colour?")
    await bot.drain()
    assert "Bob: in French" in model.seen("task")[1].said
    assert "Waiting for an answer" in progress.edits[-1]

    await bot.ask(2, "blue", room=1, **replying_to(platform, question))
    [report] = posts_with(platform, "Blue it is.")
    assert "Bob: blue" in model.seen("task")[2].said
    assert [post.file for post in platform.posts if post.file] == [("faq.md", b"# FAQ")]

    await bot.ask(1, "shorter", room=1, **replying_to(platform, report))
    [second] = posts_with(platform, "Now shorter.")
    assert "Blue it is." in model.seen("task")[-1].everything
    assert {post.root for post in (progress, question, report, second)} == {root}
    assert posts_with(platform, "Handed to") == [progress]
    assert "Finished" in progress.edits[-1]
    assert model.seen() == []


async def test_progress_names_the_step_and_stop_in_the_thread_ends_it(platform, model, launch):
    bot = await with_project(launch, platform)
    model.will(call("todo", text="proofread"), held := Held("Too late."), purpose="task")
    await give(platform, "Write the FAQ")
    await held.asked.wait()
    progress = await platform.post_with("Handed to")
    bot.clock.ahead += timedelta(seconds=5)
    await sweep(bot.services)
    await platform.until(lambda: any("Step 1" in edit for edit in progress.edits))
    await bot.ask(2, "!stop", room=1, **replying_to(platform, progress))
    assert "Stopped" in progress.edits[-1]
    assert "(stopped): still to do: Write the FAQ" in await bot.file(*MEMORY)

    await bot.ask(2, "go on after all", room=1, **replying_to(platform, progress))
    assert len(posts_with(platform, "Task finished.")) == 1
    assert (await bot.file(*MEMORY)).count("[ ] proofread") == 1


async def test_words_that_cross_with_the_report_are_not_lost(bot, telegram, model):
    model.will(held := Held("In English."), "En français.", purpose="task")
    await give(telegram, "Write the FAQ")
    await held.asked.wait()
    progress = await telegram.post_with("Handed to")
    await telegram.send(1, "in French", room=1, **replying_to(telegram, progress))
    held.set()
    await bot.drain()
    assert len(posts_with(telegram, "En français.")) == 1
    assert not posts_with(telegram, "In English.")


@pytest.mark.parametrize(("limit", "calls"), [("--max-steps=3", 3), ("--max-tokens=200", 2)])
async def test_limits_on_steps_and_spending(telegram, model, launch, limit, calls):
    bot = await with_project(launch, telegram, limit)
    model.will(*(call("todo", text=f"item {n}") for n in range(9)), purpose="task")
    assert "could not finish" in await bot.ask(1, "/task Plan", room=1)
    assert len(model.seen("task")) == calls
    assert "(failed): still to do: Plan" in await bot.file(*MEMORY)


async def test_the_limit_on_time(telegram, model, launch):
    bot = await with_project(launch, telegram, "--max-minutes=0.002")
    model.will(lambda _: never(), purpose="task")
    assert "limit of 0.002 minutes" in await bot.ask(1, "/task Plan", room=1)


async def test_a_project_has_its_own_model_instructions_and_queue(telegram, model, launch):
    bot = await with_project(launch, telegram, "--max-tasks=1", "--model=openai/worker")
    await bot.cli("file", "put", "AGENTS.md", "--project", "site", stdin="Write like a pirate.")
    model.will(held := Held("One."), "Two.", purpose="task")
    await give(telegram, "First")
    await give(telegram, "Second")
    await held.asked.wait()
    await telegram.send(2, "/status", room=1)
    assert "queued: Second" in (await telegram.post_with("running: First")).text
    held.set()
    await telegram.post_with("Two.")
    assert [each.body["model"] for each in model.seen("task")] == ["worker"] * 2
    assert "like a pirate" in model.seen("task")[0].system


async def test_a_paused_project_waits_after_its_step_even_over_a_restart(bot, telegram, model):
    model.will(held := Held(call("todo", text="proofread")), purpose="task")
    await give(telegram, "First")
    await held.asked.wait()
    await telegram.send(2, "/project pause", room=1)
    await telegram.post_with("is paused")
    held.set()
    assert "so this waits" in await bot.ask(1, "/task Second", room=1)
    await bot.start()
    await bot.drain()
    assert len(model.seen("task")) == 1
    assert "(paused): still to do: First" in await bot.file(*MEMORY)

    assert (await bot.ask(2, "/project resume", room=1)).count("Task finished.") == 2
    assert (await bot.file(*MEMORY)).count("[ ] proofread") == 1


async def test_a_restart_reports_once_in_the_thread_and_the_status_follows(slack, model, launch):
    bot = await with_project(launch, slack)
    model.will(call("todo", text="proofread"), held := Held(""), purpose="task")
    root = await give(slack, "Write the FAQ")
    await held.asked.wait()
    await bot.start()
    await slack.post_with("Task finished.")
    await bot.drain()
    assert [post.root for post in posts_with(slack, "Task finished.")] == [root]
    assert (await bot.file(*MEMORY)).count("[ ] proofread") == 1
    assert json.loads(await bot.cli("status", "--json"))["today"] == ["site: Write the FAQ"]


async def test_a_task_that_keeps_dying_at_one_step_is_given_up(bot, telegram, model):
    model.will(call("todo", text="x"), first := Held(""), second := Held(""), purpose="task")
    await give(telegram, "Write the FAQ")
    await first.asked.wait()
    await bot.stop()
    bot.sql("UPDATE turns SET attempts = ? WHERE kind = 'task'", MAX_ATTEMPTS - 1)
    await bot.start()
    await second.asked.wait()
    await bot.start()
    assert "went wrong" in (await telegram.post_with("could not finish")).text


async def test_open_tasks_outlast_the_history(bot, telegram, model):
    model.will(call("ask", question="Which colour?"), purpose="task")
    await bot.ask(1, "/task Write the FAQ", room=1)
    await bot.ask(2, "/new", room=1)
    model.will(call("delegate", task="Write the FAQ"))
    await bot.ask(2, "how is it going?", room=1)
    assert "Write the FAQ (task 1 of site, waiting)" in model.last.system
    [project] = await bot.json("project", "list")
    assert project["open_tasks"] == len(model.seen("task")) == 1


async def test_members_give_work_from_a_direct_chat_and_nothing_private_goes(
    platform, model, launch
):
    bot = await with_project(launch, platform)
    join(platform, 1)
    await bot.ask(1, "!remember the FAQ is PRIVATE")
    await bot.ask(1, "about the FAQ: PRIVATE too")
    assert "projects/site/MEMORY.md" in model.last.system
    model.will(call("memory_search", query="FAQ"), purpose="task")
    assert "Task finished." in await bot.ask(1, "!task site Write the FAQ")
    assert not any("PRIVATE" in each.everything for each in model.seen("task"))
    assert platform.texts(platform.room_chat(1)) == []

    assert "no project" in await bot.ask(2, "!task site Spy")
    assert "site" not in await bot.ask(2, "!status")
    platform.members.clear()
    await bot.pass_time(minutes=3)
    [report] = posts_with(platform, "Task finished.")
    assert "no project" in await bot.ask(1, "more", **replying_to(platform, report))


async def test_the_model_needs_a_yes_to_carry_words_out_of_a_direct_chat(bot, telegram, model):
    join(telegram, 1)
    model.will(call("delegate", task="Plan the launch", project="site"))
    assert "Everyone in the project site" in await bot.ask(1, "have them plan it")
    assert model.seen("task") == []
    assert "Task finished." in await bot.ask(1, "yes")


async def test_only_a_prompt_message_is_taken_for_an_answer(bot, telegram, model):
    join(telegram, 1)
    model.will(call("ask", question="Colour?"), call("ask", question="Size?"), purpose="task")
    await bot.ask(1, "/task site Write the FAQ")
    assert "Size?" in await bot.ask(1, "blue")
    await bot.pass_time(hours=1)
    assert "You said" in await bot.ask(1, "my doctor called")
    assert "Task finished." in await bot.ask(1, "/task #1 large")
    assert "doctor" not in model.seen("task")[-1].everything


async def test_a_task_needs_a_mention_unless_the_project_hears_all(platform, model, launch):
    bot = await with_project(launch, platform)
    assert await bot.ask(1, "write the FAQ", room=1, mention=False) == ""
    await bot.cli("project", "set", "site", "--hear-all")
    model.will(call("delegate", task="Write the FAQ"))
    root = await platform.send(1, "please write the FAQ", room=1, mention=False)
    await bot.drain()
    assert [post.root for post in posts_with(platform, "Task finished.")] == [root]
    assert await bot.ask(1, "hello", room=2, mention=False) == ""
