import asyncio

import pytest
from rich.console import Console

from adapters.messages import Address, Attachment, Button, Outgoing
from adapters.terminal.adapter import TerminalAdapter
from adapters.terminal.screen import Screen


@pytest.fixture
async def terminal(tmp_path):
    adapter, heard = TerminalAdapter("local:alice", None, Screen(), tmp_path), []

    async def receive(event):
        heard.append(event.text)

    adapter.heard = heard
    listening = asyncio.create_task(adapter.listen(receive))
    yield adapter
    listening.cancel()


async def send(terminal, markdown, **more):
    async for _ in terminal.send(
        Address(terminal.account, "alice"), Outgoing("", markdown, **more)
    ):
        pass


async def test_buttons_are_a_numbered_choice_that_holds_for_one_line(terminal, capsys):
    await send(terminal, "Sure?", buttons=(Button("Yes", "/yes"), Button("No", "/no")))
    await terminal.say("2")
    await terminal.say("2")
    assert "1. Yes\n2. No" in capsys.readouterr().out
    assert terminal.heard == ["/no", "2"]


async def test_a_file_is_saved_and_overwrites_nothing(terminal, tmp_path):
    for data in (b"first", b"second"):
        await send(terminal, "Here.", attachment=Attachment("../a.zip", data))
    assert [(tmp_path / name).read_bytes() for name in ("a.zip", "a-2.zip")] == [
        b"first",
        b"second",
    ]


def test_markdown_is_rendered_and_escape_sequences_are_not(capsys):
    Screen(Console(force_terminal=True, color_system="standard")).show(
        "**bold** List<int> \x1b]52;c;AAAA\x07"
    )
    shown = capsys.readouterr().out
    assert "\x1b[1mbold\x1b[0m List<int>" in shown
    assert "\x1b]" not in shown
