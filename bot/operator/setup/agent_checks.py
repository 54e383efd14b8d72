"""Checks each agent's own Slack app, Telegram bot and model."""

import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from adapters.diagnostics import Diagnostic, Verdict, failure
from bot.features.agents import bots
from bot.operator.setup import model_checks, platform_checks
from bot.settings import Settings
from context.clock import Clock
from context.errors import Refusal
from context.people import agents
from context.people.agents import Agent
from context.secrets import vault
from context.storage import backup
from context.storage.migrate import known_versions

_CHECKS = {"slack": platform_checks.check_slack, "telegram": platform_checks.check_telegram}


async def _stored(settings: Settings) -> list[tuple[Agent, bots.Secrets]]:
    """Every agent with its secrets, or nothing if the database cannot be read as it is.

    The database's own check then says why.
    """
    location = settings.database
    if isinstance(location, Path) and not os.path.exists(location):  # noqa: PTH110, ASYNC240
        return []
    with suppress(DBAPIError, sqlite3.Error, OSError, Refusal):
        async with backup.as_it_is(location, Clock()) as db:
            if await backup.version_of(db) == known_versions()[-1]:
                async with db.read() as tx:
                    known = await agents.everyone(tx)
                    return [(each, await vault.of_owners(tx, [each.id])) for each in known]
    return []


async def any_own_bot(settings: Settings) -> bool:
    return any(agent.state.bots for agent, _ in await _stored(settings))


async def check(settings: Settings) -> AsyncIterator[Diagnostic]:
    tried = set(model_checks.models_of(settings))
    for agent, secrets in await _stored(settings):
        if (model := agent.options.model) and model not in tried:
            tried.add(model)
            command = f"`kithbot agent set {agent.key} --model`"
            for finding in await model_checks.check(model, settings):
                yield _named(agent, finding, "KITHBOT_MODEL", command)
        for platform in agent.state.bots:
            async for finding in _check_bot(settings, agent, secrets, platform):
                yield finding


async def _check_bot(
    settings: Settings, agent: Agent, secrets: bots.Secrets, platform: str
) -> AsyncIterator[Diagnostic]:
    connect = f"kithbot agent connect {agent.key} {platform}"
    try:
        tokens = bots.tokens_in(secrets, settings, platform)
    except Refusal:
        yield failure(f"{agent.key}: its {platform} tokens cannot be read.", f"Run `{connect}`.")
        return
    async for finding in _CHECKS[platform](bots.with_tokens(settings, tokens)):
        if finding.verdict is Verdict.FAILED and any(name in finding.fix for name in tokens):
            finding = replace(finding, fix=f"{finding.fix} Give it to `{connect}`, not to .env.")
        yield _named(agent, finding)


def _named(agent: Agent, finding: Diagnostic, setting: str = "", instead: str = "") -> Diagnostic:
    """Put the agent's key before a finding, and replace `setting` with `instead` in its fix."""
    return replace(
        finding, text=f"{agent.key}: {finding.text}", fix=finding.fix.replace(setting, instead)
    )
