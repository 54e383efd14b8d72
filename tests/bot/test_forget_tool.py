"""Asking in words to forget opens the command's own confirmation."""

import pytest

from tests.fakes.model import Calls, call


async def tells(bot, model, who=1, **options):
    model.will(call("remember", text="Her sister lives in Zanzibar"), "Noted.")
    await bot.ask(who, "My sister lives in Zanzibar", **options)
    await bot.ask(who, "!remember Her sister is in Zanzibar", **options)
    await bot.ask(who, "!remember She likes tea", **options)


@pytest.mark.parametrize("answer", ["button", "yes", "!yes"])
async def test_nothing_goes_before_the_yes_and_everything_after(launch, platform, model, answer):
    bot = await launch(platform)
    await tells(bot, model)
    calls, posts = len(model.requests), len(platform.posts)
    model.will(Calls([("forget", {"text": "Zanzibar"})], "About Zanzibar, then."))
    asked = await bot.ask(1, "Forget about Zanzibar")
    assert (len(model.requests), len(platform.posts)) == (calls + 1, posts + 1)
    assert asked.index("About") < asked.index("Nothing is removed yet") < asked.index("Shall I")
    assert "sister lives in Zanzibar" in asked and "Forget about" not in asked
    assert "Zanzibar" in await bot.file("MEMORY.md") and "Zanzibar" in await bot.file(bot.today)

    if answer == "button":
        await platform.press(1, platform.posts[-1], "Forget")
        await bot.drain()
    else:
        await bot.ask(1, answer)
    assert platform.texts()[-1].startswith("Forgotten.")
    assert b"zanzibar" not in bot.stored_bytes().lower()
    await bot.ask(1, "Where does my sister live?")
    assert "Zanzibar" not in model.last.everything and "likes tea" in model.last.system
    assert "it was removed" in model.last.everything


async def test_the_request_goes_even_where_it_uses_other_words(bot, model):
    await tells(bot, model)
    model.will(
        call("memory_search", query="Unguja"),
        Calls([("forget", {"text": "Zanzibar"})], "Unguja, you mean."),
    )
    await bot.ask(1, "Forget that she is on Unguja")
    await bot.ask(1, "yes")
    assert b"unguja" not in bot.stored_bytes().lower()
    assert "found nothing" in await bot.ask(1, "/search Unguja")


async def test_the_preview_is_the_commands_and_a_no_changes_nothing(bot, model):
    await tells(bot, model)
    by_command = await bot.ask(1, "/forget Zanzibar")
    model.will(call("forget", text="Zanzibar"))
    assert (await bot.ask(1, "Drop the Zanzibar thing")).endswith(by_command)
    assert "Nothing was changed" in await bot.ask(1, "no")
    assert "no open question" in await bot.ask(1, "/yes")
    await bot.ask(1, "hello")
    assert "Drop the Zanzibar thing" in model.last.everything
    assert "Her sister is in Zanzibar" in model.last.everything


async def test_a_request_that_was_itself_forgotten_blocks_no_later_one(bot, model):
    await tells(bot, model)
    model.will(call("forget", text="sister Zanzibar"))
    await bot.ask(1, "Forget where she lives")
    await bot.ask(1, "no")
    for words in ("Zanzibar", "tea"):
        await bot.ask(1, f"/forget {words}")
        assert "Forgotten" in await bot.ask(1, "yes")


async def test_words_that_only_the_request_has_are_refused_so_the_model_tries_again(bot, model):
    await tells(bot, model)
    model.will(call("forget", text="sibling home"), call("forget", text=" "))
    model.will(Calls([("forget", {"text": "Zanzibar"}), ("forget", {"text": "tea"})]))
    asked = await bot.ask(1, "Forget my sibling's home")
    assert [result[:5] for result in model.last.results] == ["Error", "Error"]
    assert "one thing at a time" in asked and "likes tea" not in asked
    await bot.ask(1, "yes")
    memory = await bot.file("MEMORY.md")
    assert "Zanzibar" not in memory and "tea" in memory


async def test_in_a_room_it_takes_an_admin_to_ask_and_to_answer(launch, telegram, model):
    bot = await launch(telegram, KITHBOT_ADMINS=telegram.person(3))
    await tells(bot, model)
    await tells(bot, model, room=1)
    model.will(call("forget", text="Zanzibar"))
    assert "Shall I" not in await bot.ask(1, "forget that", room=1)
    assert "Only an admin" in model.last.results[0] and "/erase" in model.last.results[0]
    model.will(call("forget", text="Zanzibar"))
    await bot.ask(3, "forget that", room=1)
    assert "no open question" in await bot.ask(1, "/yes", room=1)
    await bot.start(KITHBOT_ADMINS=telegram.person(3))
    assert "Forgotten" in await bot.ask(3, "yes", room=1)
    assert "Zanzibar" not in await bot.file("MEMORY.md", "--room", telegram.room(1))
    assert "Zanzibar" in await bot.file("MEMORY.md")


async def test_an_edit_does_not_pass_for_forgetting(bot, model):
    await tells(bot, model)
    model.will(call("edit_file", path="MEMORY.md", old="Her sister is in Zanzibar", new=""))
    said = await bot.ask(1, "forget that")
    assert "Removed" not in said and "Only that file changed" in said and "/forget" in said
    assert "Nothing is forgotten" in model.last.results[0]
    model.will(call("edit_file", path="MEMORY.md", old="tea", new="coffee"))
    assert "/forget" not in await bot.ask(1, "make that coffee")
