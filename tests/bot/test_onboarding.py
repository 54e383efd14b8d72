from datetime import UTC, datetime

import pytest

from bot.features.onboarding.grounding import Evidence
from tests.fakes.model import Calls, call


async def is_running(bot):
    return await bot.file("BOOTSTRAP.md") is not None


async def test_an_open_agent_needs_both_names_and_a_restart_forgets_neither(bot, model):
    model.will(call("save_profile", name="Ali", focus="the bakery launch"))
    reply = await bot.ask(1, "I'm ali, launching a bakery")
    assert "📝 Saved to USER.md: Name: Ali · Current focus: the bakery launch" in reply
    assert await is_running(bot)
    assert {"write_file", "edit_file", "remember"} <= set(model.last.tools)

    await bot.start()
    model.will(call("save_persona", name="Pip", style="terse"))
    await bot.ask(1, "you're Pip, be terse")
    assert not await is_running(bot)
    assert "**Name:** Pip" in await bot.file("IDENTITY.md")
    assert "terse" in await bot.file("SOUL.md")


async def test_a_predefined_agent_needs_only_the_persons_name(bot, model):
    await bot.cli("agent", "create", "support", "--type", "predefined", "--default")
    model.will(call("save_profile", name="Ali"))
    await bot.ask(1, "I'm Ali")
    assert not await is_running(bot)


async def test_the_platform_profile_alone_does_not_end_it(bot, model):
    model.will(Calls([("save_profile", {"name": "Alice"}), ("save_persona", {"name": "Pip"})]))
    assert "Name: Alice" in await bot.ask(1, "hi from alicesprings")
    assert await is_running(bot)


async def test_invented_values_are_not_saved(bot, model):
    model.will(call("save_profile", name="John", city="Boston", timezone="America/New_York"))
    assert "📝" not in await bot.ask(1, "hi, what can you do?")
    model.will(call("save_profile", name="Ali", timezone="America/New_York", focus="career"))
    assert (await bot.ask(1, "I'm Ali")).endswith("📝 Saved to USER.md: Name: Ali")


async def test_a_time_zone_can_come_from_a_city(bot, model):
    model.will(call("save_profile", city="Porto", timezone="Europe/Lisbon"))
    await bot.ask(1, "moro no Porto")
    await bot.ask(1, "hi")
    assert "(Europe/Lisbon)" in model.last.said


@pytest.mark.parametrize("how", ["skip", "empty", "eight turns"])
async def test_once_ended_it_never_starts_again(bot, model, how):
    await bot.cli("file", "put", "SOUL.md", stdin="A custom soul.")
    await bot.ask(1, "hi")
    if how == "skip":
        await bot.ask(1, "/skip")
    elif how == "empty":
        model.will(call("write_file", path="BOOTSTRAP.md", content=""))
        await bot.ask(1, "enough")
    else:
        for _ in range(7):
            assert await is_running(bot)
            await bot.ask(1, "hi")
    assert not await is_running(bot)

    await bot.start()
    await bot.cli("file", "put", "BOOTSTRAP.md", stdin="A new welcome.")
    model.will(call("write_file", path="BOOTSTRAP.md", content="again"))
    await bot.ask(1, "hi")
    assert not await is_running(bot)


async def test_rooms_have_no_onboarding_and_do_not_use_a_persons_up(bot, model):
    await bot.ask(1, "hi", room=1)
    await bot.ask(1, "/skip", room=1)
    assert "First meeting" not in model.last.system
    assert "save_profile" not in model.last.tools
    await bot.ask(1, "hi")
    assert "First meeting" in model.last.system


@pytest.mark.parametrize(
    ("said", "value", "found"),
    [
        ("soy JOSE", "José", True),
        ("我叫小明。", "小明", True),
        ("меня зовут Аня", "Аня", True),
        ("my name is alexander", "Alex", False),
        ("anything", "", False),
    ],
)
def test_evidence_for_a_name(said, value, found):
    assert Evidence(said).has(value) is found


@pytest.mark.parametrize("said", ["in tokyo", "I live in Japan", "JST", "Asia/Tokyo"])
def test_evidence_for_a_zone(said):
    now = datetime(2030, 1, 1, tzinfo=UTC)
    assert Evidence(said).places("Asia/Tokyo", now)
    assert not Evidence(said).places("Europe/Paris", now)
