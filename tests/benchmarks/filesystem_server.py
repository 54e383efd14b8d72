"""A task, killed twice, on the reference filesystem MCP server, whose command is the argument."""

import asyncio
import json
import sys

from tests.benchmarks.served import fakes, operate, serving
from tests.fakes.model import call
from tests.fakes.team import Held, give, posts_with


async def status():
    return json.loads(await operate("status", "--json"))


async def main(command):
    async with fakes() as (telegram, model, folder):
        (site := folder / "site").mkdir()
        (draft := site / "draft.txt").write_text("Open at nine.")
        await operate("project", "create", "site", "--room", telegram.room(1))
        config = json.dumps({"mcpServers": {"files": {"command": command, "args": [str(site)]}}})
        print(await operate("mcp", "add", "-", "--project", "site", stdin=config), end="")
        page = site / "faq.md"
        model.will(
            call("files__list_directory", path=str(site)),
            call("files__read_text_file", path=str(draft)),
            call("files__move_file", source=str(draft), destination=str(page)),
            held := Held(""),
            call("files__read_text_file", path=str(page)),
            "The FAQ is in place.",
            purpose="task",
        )
        async with serving():
            root = await give(telegram, "Publish the FAQ")
            question = await telegram.post_with("May I use files__move_file")
            await asyncio.sleep(1)
        assert (await status())["projects"]["site"]["status"] == "waiting" and not page.exists()

        async with serving():
            await telegram.press(1, question, "Allow")
            await held.asked.wait()
            await asyncio.sleep(1)
        assert (await status())["current"] == "site - Publish the FAQ" and not draft.exists()

        async with serving():
            await telegram.post_with("The FAQ is in place.")
            await asyncio.sleep(3)
        listed, read, moved, reread = model.seen("task")[-1].results
        assert "draft.txt" in listed and "nine" in read and "Success" in moved and "nine" in reread
        assert [post.root for post in posts_with(telegram, "in place")] == [root]
        assert len(posts_with(telegram, "May I use")) == 1
        assert (await status())["today"] == ["site: Publish the FAQ"]
        print("Four calls, one approval and one report, over two kills.")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
