"""A support agent whose staff are in room 9 of a platform."""

from tests.fakes.team import replying_to

STAFF = 9


async def with_support(launch, *platforms, **variables):
    """Customers write on the first platform, and staff are on the last."""
    bot = await launch(*platforms, **variables)
    await bot.cli("agent", "create", "support", "--type", "predefined", "--default")
    await bot.cli("agent", "set", "support", "--staff-room", platforms[-1].room(STAFF))
    return bot


def staff_posts(platform):
    return [post for post in platform.posts if post.chat == platform.room_chat(STAFF)]


async def staff_say(bot, text, under=None, who=3):
    """Say something in the staff's room, and return what the bot answers there."""
    platform = bot.platforms[-1]
    before = len(staff_posts(platform))
    where = replying_to(platform, under) if under else {"mention": False}
    await platform.send(who, text, room=STAFF, **where)
    await bot.drain()
    return "\n".join(post.text for post in staff_posts(platform)[before:])
