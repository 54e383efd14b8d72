"""A small Slack team: Alice, who is an admin, and Bob, and their channels."""

from tests.fakes.model import call

ALICE, BOB, CAROL, GUEST = 1, 2, 3, 9
PRICING, GENERAL, BOARD = 1, 2, 3
DECISION = "We settled on 49 euros for the starter tariff"


async def slack_team(launch, slack, **settings):
    """Both are in #pricing and #general. Only Alice is in the private #board."""
    for room, name in ((PRICING, "pricing"), (GENERAL, "general"), (BOARD, "board")):
        slack.join(room, ALICE, *[BOB] * (room != BOARD))
        slack.set_channel(room, name=name)
    slack.make_private(BOARD)
    return await launch(slack, **{"KITHBOT_ADMINS": slack.person(ALICE), **settings})


async def say(bot, room, text, who=ALICE, **options):
    """Say something to colleagues, and return the message's id."""
    said = await bot.platforms[0].send(who, text, room=room, mention=False, **options)
    await bot.drain()
    return said


async def result_of(bot, model, tool, who=BOB, where=None, **arguments):
    """Have the model call a tool for someone, and return what it is shown."""
    model.will(call(tool, **arguments), "Done.")
    await bot.ask(who, "Go on", **where or {})
    return model.last.results[0]


async def shown_next(bot, model, who=BOB, **where):
    """All of the request for someone's next message."""
    model.will("Hello.")
    await bot.ask(who, "hi", **where)
    return model.last.everything
