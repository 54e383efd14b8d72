"""The whole path: first contact, onboarding, daily note, restart, delegation."""

import asyncio
import json
import os
import subprocess
import sys
import sysconfig
import venv
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.fakes.model import Calls, call
from tests.harness import cli, piped_chat

ROOT = Path(__file__).parent.parent
MEETING = Calls(
    [
        ("save_profile", {"name": "Ali", "city": "Lisbon", "timezone": "Europe/Lisbon"}),
        ("save_persona", {"name": "Pip"}),
    ]
)


async def test_on_each_platform(platform, model, launch):
    bot = await launch(platform)
    await bot.ask(1, "hello")
    assert "First meeting" in model.last.system
    assert "Alice" in model.last.system

    model.will(MEETING, "Good to meet you.")
    reply = await bot.ask(1, "Call me Ali, I live in Lisbon. You are Pip.")
    assert "Name: Ali" in reply
    assert "Name: Pip" in reply
    assert await bot.file("BOOTSTRAP.md") is None

    model.will("- Ali introduced themselves.", purpose="note")
    await bot.pass_time(minutes=6)
    await bot.start()
    await bot.ask(1, "who am I?")
    remembered = ("**Name:** Ali", "**Name:** Pip", "Ali introduced themselves.")
    # The conversation goes on, so what changed is added at the end of its prompt.
    for each in (*remembered, '"BOOTSTRAP.md">\n(removed'):
        assert each in model.last.said

    await bot.ask(1, "/new")
    await bot.ask(1, "who am I?")
    for each in remembered:
        assert each in model.last.system
    assert "First meeting" not in model.last.system

    await bot.cli("project", "create", "site", "--room", platform.room(1))
    model.will(call("delegate", task="Draft the launch post"))
    model.will("Here is the draft.", purpose="task")
    asked = await platform.send(1, "we need a launch post", room=1)
    await bot.drain()
    confirmation, report = platform.posts[-2:]
    assert "Handed to" in confirmation.text
    assert "Here is the draft." in report.text
    assert (confirmation.root, report.root, report.chat) == (asked, asked, platform.room_chat(1))
    log = await bot.file("projects/site/MEMORY.md", "--project", "site")
    assert "done: Draft the launch post → Here is the draft." in log


async def main_job_in_a_terminal(model, **how):
    model.will("Hello!", MEETING, "Good to meet you.")
    lines = ["hi", "Call me Ali, I live in Lisbon. You are Pip."]
    first = await piped_chat(lines, "--user", "alice", **how)
    assert (first.status, first.err) == (0, "")
    assert "Hello!\nGood to meet you." in first.out
    assert "Name: Ali" in first.out

    model.will("Here is the draft.", purpose="task")
    lines = ["/project create site", "/task Draft the launch post"]
    again, room = await asyncio.gather(
        # Without /new, the profile moves to the system prompt only if the project comes first.
        piped_chat(["/new", "who am I?"], "--user", "alice", **how),
        piped_chat(lines, "--user", "alice", "--room", "general", **how),
    )
    assert again.out.splitlines()[1:] == ["You said: who am I?"]
    assert "**Name:** Ali" in model.last.system
    assert "They talked." in model.last.system
    assert room.out.index("Handed to site") < room.out.index("Here is the draft.")


@pytest.mark.slow
async def test_installed_from_a_wheel_outside_the_checkout(model, tmp_path):
    def install():
        build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
        subprocess.run(build, check=True, capture_output=True)
        venv.create(tmp_path / "env")
        python = tmp_path / "env/bin/python"
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "--no-deps",
            "--no-index",
        ]
        subprocess.run([*pip, *tmp_path.glob("*.whl")], check=True, capture_output=True)
        # Our dependencies, but not the .pth file among them that points at the checkout.
        packages = next((tmp_path / "env/lib").glob("python*/site-packages"))
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    await asyncio.to_thread(install)
    await main_job_in_a_terminal(model, executable=str(tmp_path / "env/bin/kithbot"))


@pytest.mark.embedded
@pytest.mark.timeout(3600)
async def test_on_the_embedded_model():
    os.environ.pop("KITHBOT_MODEL", None)
    lines = ["Hi! I'm Maya and I live in Lisbon.", "I'll call you Pip."]
    met = await piped_chat(lines, "--user", "guest")
    known = await piped_chat(["What is my name?"], "--user", "guest")
    lines = ["/project create site", "/task Write a one-line slogan for our bakery."]
    room = await piped_chat(lines, "--user", "guest", "--room", "general")
    print(met.err, met.out, known.out, room.out, sep="\n")

    listing = await asyncio.to_thread(cli, "file", "ls", "--user", "local:guest", "--json")
    files = [file["path"] for file in json.loads(listing.out)]
    assert "BOOTSTRAP.md" not in files
    assert any(path.startswith(f"memory/{datetime.now(UTC):%Y}") for path in files)
    assert "Maya" in known.out
    assert "✅ site" in room.out
