"""A bot on a known day, and people with a HEARTBEAT.md."""

from datetime import UTC, datetime

MONDAY = datetime(2036, 1, 7, 9, tzinfo=UTC)
"""A morning ahead of any real clock, which a test's bot starts on."""


async def on_monday(launch, *platforms, **variables):
    bot = await launch(*platforms, **variables)
    bot.clock.move_to(MONDAY)
    return bot


async def put(bot, text, *whose, path="HEARTBEAT.md"):
    """As the operator. By default the file is the first person's."""
    whose = whose or ("--user", bot.platforms[0].person(1))
    await bot.cli("file", "put", path, *whose, stdin=text)
    await bot.drain()


async def meet(bot, *people, **options):
    """They have spoken, in a way that leaves the model nothing to do."""
    for who in people:
        await bot.ask(who, "!help", **options)
    bot.platforms[0].posts.clear()


async def after(bot, **duration):
    """All that the bot sent when this much time had passed."""
    before = len(bot.platforms[0].posts)
    await bot.pass_time(**duration)
    return bot.platforms[0].texts()[before:]


async def at(bot, moment):
    return await after(bot, seconds=(moment - bot.clock.now()).total_seconds())
