import asyncio

import pytest

from tests.fakes.model import Calls, Fault, call
from tests.fakes.wire import never

LOG = ("projects/site/MEMORY.md", "--project", "site")


@pytest.fixture
async def bot(telegram, launch):
    started = await launch(telegram, KITHBOT_ADMINS="telegram:3")
    await started.ask(1, "/project create Site", room=1)
    return started


async def start_slow_task(bot, model, *first_replies, finish=None):
    async def slow(_):
        await (finish.wait() if finish else never())
        return "All done."

    model.will(*first_replies, slow, purpose="task")
    asked = await bot.platforms[0].send(1, "/task Write the FAQ", room=1)
    await model.until(lambda: len(model.seen("task")) > len(first_replies))
    return asked


async def test_the_room_stays_responsive_and_knows_what_is_under_way(bot, telegram, model):
    await start_slow_task(bot, model, finish=(finish := asyncio.Event()))
    model.will(call("delegate", task="write the FAQ"), "Still going.")
    await telegram.send(2, "how is it going?", room=1)
    await telegram.post_with("Still going.")
    assert "- Write the FAQ" in model.last.system
    assert "already under way" in model.last.results[0]

    finish.set()
    await bot.drain()
    await bot.ask(2, "thanks", room=1)
    assert sum("All done." in text for text in telegram.texts()) == 1
    assert "All done." in str(model.last.messages[1:])


async def test_a_subagent_sees_and_writes_only_its_project(bot, model):
    await bot.ask(1, "/remember PRIVATE")
    await bot.ask(1, "/remember ROOMS", room=1)
    tries = [("delegate", {"task": "more"}), ("memory_get", {"path": "MEMORY.md"})]
    tries += [("write_file", {"path": "MEMORY.md", "content": "x"}), ("remember", {"text": "kept"})]
    model.will(Calls(tries), purpose="task")
    await bot.ask(1, "/task Tidy up", room=1)

    last = model.seen("task")[-1]
    assert not {"delegate", "save_profile"} & set(last.tools)
    assert [result.startswith("Error") for result in last.results] == [True, True, True, False]
    assert not any(word in last.everything for word in ("PRIVATE", "ROOMS", "SOUL.md"))
    assert "- kept (" in await bot.file(*LOG)


async def test_an_interrupted_task_resumes_and_reports_once(bot, telegram, model):
    asked = await start_slow_task(bot, model, call("remember", text="step one"))
    await bot.start()
    report = await telegram.post_with("Task finished.")
    await bot.drain()
    assert report.root == asked
    assert sum("Task finished." in text for text in telegram.texts()) == 1
    assert (await bot.file(*LOG)).count("step one") == 1


async def test_a_failed_task_says_so_and_is_logged(bot, model):
    model.will(Fault(401), purpose="task")
    assert "could not finish" in await bot.ask(1, "/task Write the FAQ", room=1)
    assert "failed: Write the FAQ" in await bot.file(*LOG)


async def test_stop_ends_a_task(bot, telegram, model):
    await start_slow_task(bot, model)
    await bot.ask(2, "/stop", room=1)
    assert telegram.texts()[-1] == "Stopped.\n\nThe task was: Write the FAQ"
    assert "stopped: Write the FAQ" in await bot.file(*LOG)


async def test_direct_messages_and_unbound_rooms_do_not_delegate(bot, model):
    for where in ({}, {"room": 2}):
        await bot.ask(1, "do some work", **where)
        assert "delegate" not in model.last.tools
        assert "project" in await bot.ask(1, "/task work", **where)
    assert model.seen("task") == []


async def test_binding_takes_an_admin_and_a_name_alone_opens_nothing(bot, model):
    await bot.cli("file", "put", *LOG, stdin="CANARY")
    assert "takes an admin" in await bot.ask(2, "/project bind site", room=2)
    assert "Created site" in await bot.ask(2, "/project create site", room=2)
    assert "only one" in await bot.ask(2, "/project create other", room=2)
    await bot.ask(2, "well?", room=2)
    assert "CANARY" not in model.last.everything

    assert "Say whose" in await bot.ask(3, "/project bind site", room=3)
    await bot.ask(3, "/project bind site telegram:-1001", room=3)
    await bot.ask(2, "well?", room=3)
    assert "CANARY" in model.last.system


async def test_a_task_by_slack_command_reports_under_its_confirmation(slack, launch):
    bot = await launch(slack)
    await slack.slash(1, "project create site", "C1")
    await slack.slash(1, "task Write the FAQ", "C1")
    report = await slack.post_with("Task finished.")
    await bot.drain()
    assert report.root == (await slack.post_with("Handed to")).id


async def test_a_slack_task_owns_its_thread(slack, model, launch):
    bot = await launch(slack)
    await bot.cli("project", "create", "site", "--room", "slack:C1")
    root = await slack.send(1, "!task Write the FAQ", room=1, mention=False)
    await bot.drain()
    await bot.ask(2, "make it shorter", room=1, mention=False, thread_ts=root)
    assert "Task finished." in model.seen("task")[-1].everything
    assert "make it shorter" in model.seen("task")[-1].said


async def test_stop_leaves_other_peoples_work_alone(bot, telegram, model):
    await start_slow_task(bot, model, finish=(finish := asyncio.Event()))
    model.will(lambda _: never())
    await telegram.send(2, "think hard", room=1)
    await model.until(model.seen)
    await telegram.send(3, "mine", room=1)
    await telegram.send(2, "/stop", room=1)
    finish.set()
    await telegram.post_with("mine")
    await telegram.post_with("All done.")
    assert "Stopped." in telegram.texts()


async def test_an_admin_cannot_share_someones_own_project(bot):
    await bot.ask(1, "/project create hiring")
    assert "not yours to share" in await bot.ask(3, "/project bind hiring", room=2)


async def test_a_full_log_does_not_hold_back_the_report(bot):
    await bot.cli("file", "put", *LOG, stdin=f"{'-' * 999}\n" * 1_000)
    assert "Task finished." in await bot.ask(1, "/task Write the FAQ", room=1)


async def test_typed_tools_keep_the_sections_and_the_old_log_stays_searchable(bot, model):
    log = "- chose the walrus logo\n" + "".join(f"- entry {n}\n" for n in range(20))
    await bot.cli("file", "put", *LOG, stdin=f"## Log\n{log}")
    steps = [call("update_project", access="DEPLOY_KEY"), call("todo", text="Ship", priority=1)]
    model.will(*steps, call("memory_search", query="walrus"), purpose="task")
    await bot.ask(1, "/task Tidy up", room=1)
    last, memory = model.seen("task")[-1], await bot.file(*LOG)
    assert "walrus" not in last.system and "walrus logo" in last.results[2]
    assert "## Access\nDEPLOY_KEY\n" in memory and "## Todos\n- [ ] P1 Ship\n" in memory
