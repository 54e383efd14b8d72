"""Editing files in the console."""

from context.files.store import MAX_FILE_CHARS

SOUL = "/files/1/1/%s?path=SOUL.md"
SHARED = ("--agent", "assistant")


async def test_a_stale_edit_or_undo_is_a_conflict(bot, operator):
    await operator.submit(SOUL % "edit", version=0, content="One\r\n")
    await bot.cli("file", "put", "SOUL.md", stdin="One\nTheirs\n")
    page = await operator.submit(SOUL % "edit", 409, version=1, content="One\r\nMine\r\n")
    assert "changed after you opened it" in page and "Theirs" in page and "Mine" in page
    await operator.submit(SOUL % "edit", 409, content="With no version")
    await operator.submit(SOUL % "undo", 400, version=1)
    assert await bot.file("SOUL.md", *SHARED) == "One\nTheirs\n"

    await operator.submit(SOUL % "edit", version=2, content="One\r\nMine\r\n")
    assert await bot.file("SOUL.md", *SHARED) == "One\nMine\n"
    for version, left in [(3, "One\nTheirs\n"), (4, "One\n"), (5, None)]:
        await operator.submit(SOUL % "undo", version=version)
        assert await bot.file("SOUL.md", *SHARED) == left
    assert (await operator.audited())[0] == ("wrote a file", "assistant")


async def test_a_file_keeps_its_own_line_endings(bot, operator):
    await bot.cli("file", "put", "SOUL.md", stdin=b"One\r\nTwo\r\n")
    await operator.submit(SOUL % "edit", version=1, content="One\r\nTwo\r\nThree\r\n")
    assert (await bot.json("file", "log", "SOUL.md"))[0]["added"] == "Three\r\n"


async def test_a_refused_edit_keeps_the_text_and_names_the_cause(bot, operator):
    page = await operator.submit("/files/1/1/edit?path=MEMORY.md", 400, version=0, content="Kept")
    assert "Memory is never shared" in page and "Kept" in page
    page = await operator.submit(SOUL % "edit", 400, version=0, content="é" * (MAX_FILE_CHARS + 1))
    assert "at most 1,000,000 characters" in page
    assert "outside the workspace" in await operator.read("/files/1/1/edit?path=../x.md", 400)
    assert await bot.json("file", "ls") == []


async def test_a_pasted_credential_is_screened(bot, operator):
    token = "xoxb-" + "1234567890-1234567890123-" + "abcdefghijklmnopqrstuvwx"
    await operator.submit(SOUL % "edit", version=0, content=f"Use {token} for Slack.")
    assert "for Slack" in await bot.file("SOUL.md", *SHARED)
    assert token.encode() not in bot.stored_bytes()


async def test_a_long_history_is_paged(operator):
    for version in range(22):
        await operator.submit(SOUL % "edit", version=version, content=f"Draft {version}")
    newest = await operator.read(SOUL % "history")
    assert "Version 22" in newest and "Version 2 " not in newest and "Older changes" in newest
    assert "Version 2 " in await operator.read(SOUL % "history" + "&before=3")
