"""The console erases rooms, and lists what still names an erased person."""

import pytest

from tests.bot.test_removal_reach import holding

pytestmark = pytest.mark.slow


async def test_a_room_is_erased(bot, telegram, operator):
    await bot.ask(1, "/remember CANARY", room=1)
    address = f"/people/{operator.id_of(telegram.room(1))}/erase"
    assert "Nothing was erased" in await operator.submit(address, 400, confirm="yes")
    assert "Erased" in await operator.submit(address, confirm=telegram.room(1))
    assert not holding(bot, "CANARY")


async def test_what_still_names_her_is_listed_and_removed(bot, operator):
    await bot.ask(1, "hi")
    await bot.ask(2, "/remember Alice owes me lunch", room=1)
    await bot.ask(2, "/remember PRIVATE about Alice")
    alice = f"/people/{operator.id_of('telegram:1')}"
    for page in [
        await operator.submit(f"{alice}/erase", confirm="telegram:1"),
        await operator.submit(f"{alice}/mentions", names="Alice"),
    ]:
        assert "owes me lunch" in page
        assert "PRIVATE" not in page
    assert "Removed" in await operator.submit(f"{alice}/mentions", names="Alice", remove="yes")
    assert not holding(bot, "owes me lunch")
    assert "Alice" not in repr(await operator.audited())
