"""Model calls in a simulated month: python -m tests.benchmarks.month

The real bot talks to a scripted model, with the default interval. Its clock jumps to whatever is
next due. Those who talk send one message at noon.
"""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.benchmarks.common import scripted_bot
from tests.fakes.days import MONDAY, at, put
from tests.fakes.model import call

DAYS = 30
OWN_CHECK = "- See whether a deadline is near (every 4 hours)"
# What to call them, their HEARTBEAT.md, and for how many days they talk.
PEOPLE = {
    1: ("no checks", "", DAYS),
    2: ("todo_inbox every 4 h, a todo a week", "- todo_inbox (every 4 hours)", DAYS),
    3: ("own check every 4 h", OWN_CHECK, DAYS),
    4: ("the same, gone after day 1", OWN_CHECK, 1),
}


async def run_until(bot, end):
    while True:
        ((soonest,),) = bot.sql("SELECT min(due_at) FROM chores")
        moment = min(datetime.fromisoformat(soonest).replace(tzinfo=UTC), end) if soonest else end
        await at(bot, max(moment, bot.clock.now()))
        if moment == end:
            return


async def main():
    async with scripted_bot() as (bot, model):
        (telegram,) = bot.platforms
        start = MONDAY.replace(hour=0)
        bot.clock.move_to(start)
        for who, (_, checks, _) in PEOPLE.items():
            await put(bot, checks or "# Nothing", "--user", telegram.person(who))
        for day in range(DAYS):
            await run_until(bot, start + timedelta(days=day, hours=12))
            for who, (_, _, days) in PEOPLE.items():
                if who == 2 and day % 7 == 0:
                    due = (start + timedelta(days=day + 1)).date().isoformat()
                    model.will(call("todo", text=f"Order clay, batch {day}", due=due))
                if day < days:
                    await bot.ask(who, f"The kiln reached {900 + day} degrees today.")
        await run_until(bot, start + timedelta(days=DAYS))
        rows = bot.sql(
            "SELECT handle, date(created_at), purpose FROM usage JOIN identities USING (owner_id)"
        )
        assert len(rows) == len(model.requests)
    dates = [(start + timedelta(days=day)).date().isoformat() for day in range(DAYS)]
    for who, (name, _, _) in PEOPLE.items():
        theirs = [row[1:] for row in rows if row[0] == telegram.person(who)]
        purposes = Counter(purpose for _, purpose in theirs)
        print(f"{name}: " + ", ".join(f"{count} {each}" for each, count in purposes.items()))
        for title, counted in (("checks", {"check"}), ("all unasked", purposes.keys() - {"chat"})):
            calls = Counter(date for date, purpose in theirs if purpose in counted)
            print(f"  {title + ', by day:':21}", *(calls[date] for date in dates))


if __name__ == "__main__":
    asyncio.run(main())
