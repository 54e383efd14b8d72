"""The first release's guide for contributors still works, with its examples unchanged."""

import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from typing import Any

import pytest
from bot.heartbeat.builtin import Finding, builtin, unseen
from bot.heartbeat.subject import Subject
from bot.services import Features, Services

from adapters.markdown.styled import literal
from adapters.protocol import Adapter
from bot import features
from bot.features import FEATURES
from bot.turns.commands import command
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.files import store
from context.heartbeat import plan
from context.storage.database import Tx
from tests.fakes.days import after, on_monday, put
from tests.fakes.model import call

NAMES = {
    "bot.cli.main": "main",
    "bot.features": "FEATURES",
    "bot.services": "Services Features",
    "bot.turns.commands": "command",
    "bot.turns.tools": "tool Result",
    "bot.turns.run": "Run",
    "bot.heartbeat.builtin": "builtin Finding unseen",
    "bot.heartbeat.subject": "Subject",
    "context.errors": "Refusal",
    "context.storage.database": "Tx",
    "context.files.store": "paths_on",
    "adapters.protocol": "Adapter",
    "adapters.markdown.styled": "literal",
}
FIELDS = (
    *("commands", "tools", "tool_sources", "claims", "reactions", "briefings", "riders"),
    *("finishers", "jobs", "routes", "checks", "at_start"),
)


async def warnings_by_id():
    return {"w1": "Storm tonight"}


@command("TEXT")
async def shout(tx: Tx, run: Run, argument: str) -> str:
    """Say it louder"""
    return literal(argument.upper())


@tool(offered=lambda workspace: workspace.is_private)
async def count_files(tx: Tx, run: Run) -> Result:
    """Count the person's files."""
    return Result(str(len(await store.paths_on(tx, run.workspace.shelf))))


@builtin(timedelta(hours=6))
async def weather(services: Services, subject: Subject, cursor: Any) -> Finding:
    """Tell them of a warning that affects their plans."""
    return unseen(await warnings_by_id(), cursor)


async def test_the_three_examples_run(monkeypatch, launch, telegram, model):
    async def rider(run, prompt):
        assert run.conversation.shelf == run.workspace.shelf and run.services.finder
        return "RIDDEN"

    given = {name: getattr(FEATURES, name) for name in FIELDS}
    given["commands"] = {**FEATURES.commands, "shout": shout}
    given["tools"] = (*FEATURES.tools, count_files)
    given["checks"] = {**FEATURES.checks, "weather": weather}
    extended = replace(Features(**given), riders=(*FEATURES.riders, rider))
    monkeypatch.setitem(vars(features), "FEATURES", extended)
    monkeypatch.setitem(plan._WORDING, "weather", r"weather\b")
    bot = await on_monday(launch, telegram)

    assert await bot.ask(1, "/shout a *b*") == "A *B*"
    model.will(call("count_files"))
    await bot.ask(1, "How many files?")
    listed = await bot.cli("file", "ls", "--user", "telegram:1", "--json")
    assert model.last.results == [str(listed.count('"path"'))]
    assert "RIDDEN" in model.last.said
    await put(bot, "- weather\nQuiet hours: none")
    await after(bot, hours=1)
    assert "Storm tonight" in model.seen("check")[0].said
    # The hooks, which that guide did not know, still run: this one writes the daily note.
    assert model.seen("note")


@pytest.mark.parametrize("module", NAMES)
def test_each_name_is_where_it_was(module):
    assert all(hasattr(import_module(module), name) for name in NAMES[module].split())


def test_an_adapter_needs_only_what_it_needed_then():
    needed = {name for name in dir(Adapter) if not name.startswith("_")}
    assert needed == {
        *("typing", "draft_pause", "draft", "download", "earlier", "profile", "is_member"),
        *("connect", "listen", "webhook", "missed", "close", "send", "edit", "show_home"),
    }


@pytest.mark.slow
@pytest.mark.parametrize("module", [name for name in NAMES if name.startswith("bot.")])
@pytest.mark.slow
def test_each_module_can_be_a_programs_first_import(module):
    code = f"from {module} import {', '.join(NAMES[module].split())}"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
