"""Pictures of every page on made-up data: `python -m tests.console.screenshots FOLDER [PAGE]...`.

docs/board.png is `board-wide-light.png`.
"""

import asyncio
import itertools
import random
import sys
from datetime import timedelta
from pathlib import Path

from context.people import owners
from context.people.owners import Kind
from context.spending import usage
from context.storage.scope import Scope
from tests.benchmarks.common import scripted_bot
from tests.console.driving import chromium, operating
from tests.fakes.model import Fault, call
from tests.fakes.team import Held
from tests.fakes.telegram import error

SIZES = {"wide": {"width": 1200, "height": 760}, "narrow": {"width": 375, "height": 760}}
PROJECTS = {
    "website": [
        "P1 Fix the sign-up form on phones",
        "Compress the hero images",
        "Add a status page",
    ],
    "handbook": ["Review the travel policy", "Translate the first chapter"],
    "mobile-app": ["P1 Answer the store review", "Plan the beta"],
}


async def furnish(bot, model, operator):
    telegram = bot.platforms[0]
    for who in (1, 2, 3):
        await bot.cli("user", "approve", telegram.person(who))
    for room, (name, todos) in enumerate(PROJECTS.items(), 1):
        await bot.cli("user", "approve", telegram.room(room))
        await bot.cli("project", "create", name, "--room", telegram.room(room))
        text = f"# {name}\n\n## Todos\n" + "".join(f"- [ ] {todo}\n" for todo in todos)
        await bot.cli("file", "put", "MEMORY.md", "--project", name, stdin=text)
    await bot.ask(1, "!task Write the launch announcement", room=1)
    await bot.ask(2, "!task Summarise the feedback on the expenses page", room=2)
    await bot.ask(3, "!task List the crashes reported this week", room=3)
    model.will(call("ask", question="Which currency?"), purpose="task")
    await bot.ask(2, "!task Update the table of daily allowances", room=2)
    await bot.ask(1, "Hello! I'm Alice.")
    model.will(call("remember", text="Alice prefers the train to flying."), "Noted: trains.")
    await bot.ask(1, "I prefer the train to flying")
    model.will(Fault(400))
    telegram.fail("sendMessage", error(403, "Forbidden: bot was blocked by the user"))
    await bot.ask(2, "Are you there?")
    await bot.ask(4, "Can I join?")
    await bot.cli("agent", "create", "support", "--type", "predefined")
    for tone in ("Be brief.", "Be brief and warm.\n\n- Never guess a price.\n- Say **why**."):
        soul = f"# Soul\n\nYou answer questions about billing.\n\n{tone}\n"
        await bot.cli("file", "put", "SOUL.md", "--agent", "support", stdin=soul)
    await bot.cli(
        "secret", "set", "GITHUB", "--for", "api.github.com", "--user", "telegram:1", stdin="x"
    )
    await serve_customers(bot, model, operator)
    await spend(bot, [operator.id_of(name) for name in PROJECTS])
    for who, room, text in [
        (1, 1, "Check every link on the pricing page"),
        (3, 3, "Draft the release notes for 2.4"),
    ]:
        model.will(held := Held("Done."), purpose="task")
        await telegram.send(who, f"!task {text}", room=room)
        await held.asked.wait()


async def serve_customers(bot, model, operator):
    support = f"/agents/{operator.id_of('support')}"
    for name in ("refunds.md", "shipping.md"):
        await operator.submit(
            f"{support}/knowledge", files={"documents": (name, b"It takes a week.")}
        )
    await operator.submit(f"{support}/options", staff_room="telegram:-1009")
    await operator.submit(f"{support}/default")
    await operator.submit("/people", who="telegram:5")
    for question in ("Do you ship to Norway?", "Can you ship to Norway", "Can I pay by invoice?"):
        model.will("[not found]")
        await bot.ask(5, question)
    await bot.ask(5, "/human")


async def spend(bot, project_ids):
    chance = random.Random(1)
    async with bot.services.db.write() as tx:
        people = [await owners.find(tx, Kind.PERSON, f"telegram:{n}") for n in (1, 2, 3)]
        for _ in range(30):
            for purpose in chance.choices(
                ["chat", "task", "check", "note"], [6, 3, 2, 1], k=chance.randint(8, 30)
            ):
                person, tokens = chance.choice(people), chance.randint(2_000, 40_000)
                owner_id = chance.choice(project_ids) if purpose == "task" else person.id
                payer = usage.Payer(Scope(1, owner_id), purpose, person.id)
                await usage.record(
                    tx, payer, usage.Usage("openai/main", tokens, 0, 300, tokens * 3e-6)
                )
            tx.now -= timedelta(days=1)


def pages(operator):
    support, alice = operator.id_of("support"), operator.id_of("telegram:1")
    ((turn,),) = operator.bot.sql("SELECT turn_id FROM messages WHERE text LIKE 'I prefer%'")
    soul = f"/files/{support}/{support}/%s?path=SOUL.md"
    return {
        "board": "/",
        "project": f"/projects/{operator.id_of('handbook')}",
        "agents": "/agents",
        "agent": f"/agents/{support}",
        "knowledge": f"/agents/{support}/knowledge",
        "gaps": f"/agents/{support}/gaps",
        "file": soul % "view",
        "edit": soul % "edit",
        "history": soul % "history",
        "people": "/people",
        "person": f"/people/{alice}",
        "locked": f"/files/1/{alice}",
        "files": f"/files/1/{operator.id_of('telegram:-1001')}",
        "turns": "/turns",
        "turn": f"/turns/{turn}",
        "usage": "/usage?in=usd",
        "operations": "/operations",
        "audit": "/audit",
        "missing": "/people/999",
    }


async def main(folder, *only):
    async with (
        scripted_bot(KITHBOT_ACCESS="pairing", KITHBOT_HTTP="127.0.0.1:0") as (bot, model),
        operating(bot) as operator,
        chromium() as browser,
    ):
        page = await browser.new_page(base_url=operator.address)

        async def shoot(addresses):
            for name, address in addresses.items():
                if only and name not in only:
                    continue
                await (page.goto(address) if address else page.wait_for_load_state())
                for size, scheme in itertools.product(SIZES, ("light", "dark")):
                    await page.set_viewport_size(SIZES[size])
                    await page.emulate_media(color_scheme=scheme)
                    await page.screenshot(
                        path=Path(folder, f"{name}-{size}-{scheme}.png"), full_page=True
                    )

        await shoot({"signin": "/"})
        await page.goto(await operator.link())
        await shoot({"empty-board": "/", "empty-people": "/people", "empty-usage": "/usage"})
        await furnish(bot, model, operator)
        for private in ("turn", "gaps"):
            await page.goto(pages(operator)[private])
            await page.get_by_role("button", name="Open").click()
        await shoot(pages(operator))
        await page.goto(pages(operator)["edit"])
        await page.get_by_label("Markdown").fill("# Soul\n\nBe brief and warm.\n")
        await bot.cli("file", "undo", "SOUL.md", "--agent", "support")
        await page.get_by_role("button", name="Save").click()
        await shoot({"conflict": None})
        await page.goto(pages(operator)["agent"])
        await page.get_by_label("Type").select_option("open")
        await page.get_by_role("button", name="Save options").click()
        await shoot({"type": None})


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
