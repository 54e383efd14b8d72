"""Summoning, in which the model writes an agent's persona from a description, or changes it."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.features.agents import drafting
from bot.model.failures import ModelFailure
from bot.model.gateway import Gateway, Request, WireMessage
from bot.prompts import instructions
from context.errors import Refusal
from context.files import revisions, store, undo
from context.files.revisions import Origin
from context.files.seeding import shipped_templates
from context.operator import audit
from context.people import state
from context.people.agents import Agent
from context.secrets import credentials
from context.spending.usage import Payer
from context.storage import paths, schema
from context.storage.database import Database, Tx

MAX_REQUEST_CHARS = 8_000
_SOURCE = "summoning"
_TRIES_PER_FILE = 2


@dataclass(frozen=True)
class Change:
    """One persona file before and after a summoning."""

    path: str
    before: str
    after: str

    @property
    def diff(self) -> str:
        old, new = self.before.splitlines(), self.after.splitlines()
        return "\n".join(difflib.unified_diff(old, new, self.path, self.path, lineterm=""))


def checked_request(text: str) -> str:
    """Check a description or a change for length, and return it without credentials."""
    if not 0 < len(text.strip()) <= MAX_REQUEST_CHARS:
        raise Refusal(f"Say what you want of the agent in 1 to {MAX_REQUEST_CHARS:,} characters.")
    return credentials.screen(text.strip()).text


@dataclass(frozen=True)
class Summoner:
    """Has the model write an agent's persona files: all of them or, after a refusal, none.

    `actor` is for the audit log. `progress` is called with each path as work on it begins.
    """

    db: Database
    gateway: Gateway
    actor: str
    progress: Callable[[str], None] = lambda _: None

    async def summon(self, agent: Agent, description: str) -> list[Change]:
        """Write the files from a description, which is stored so that a failure can be retried."""
        description = checked_request(description)
        async with self.db.write() as tx:
            await state.change_agent(tx, agent.id, description=description)
            before = await _persona(tx, agent)
        after = {
            path: await self._draft(agent, path, drafting.to_write(path, description), None)
            for path in before
        }
        return await self._commit(agent, before, after, "summoned")

    async def resummon(self, agent: Agent, change: str) -> list[Change]:
        """Change the files as they are now, and return those that differ."""
        change = checked_request(change)
        async with self.db.read() as tx:
            before = await _persona(tx, agent)
        after = {
            path: await self._draft(agent, path, drafting.to_change(path, text, change), text)
            for path, text in before.items()
        }
        return await self._commit(agent, before, after, "resummoned")

    async def _draft(self, agent: Agent, path: str, wanted: str, current: str | None) -> str:
        self.progress(path)
        messages: list[WireMessage] = [
            {"role": "system", "content": instructions("summoning")},
            {"role": "user", "content": wanted},
        ]
        request = Request(
            lambda *_: messages, Payer(agent.scope, "summoning"), model=agent.options.model
        )
        for _ in range(_TRIES_PER_FILE):
            try:
                reply = await self.gateway.complete(request)
            except ModelFailure as failure:
                raise Refusal(f"The model failed on {path}, and said: “{failure}”") from failure
            if text := drafting.as_file(path, reply.text, current):
                return credentials.screen(text).text
        raise Refusal(f"The model did not write a usable {path}.")

    async def _commit(
        self, agent: Agent, before: dict[str, str], after: dict[str, str], action: str
    ) -> list[Change]:
        """Store the files that differ, unless someone edited the persona meanwhile."""
        changes = _changes(before, after)
        async with self.db.write() as tx:
            if await _persona(tx, agent) != before:
                raise Refusal("Someone edited the agent's files while the model was writing.")
            for change in changes:
                await store.write(tx, agent.scope, change.path, change.after, Origin(_SOURCE))
            await audit.record(tx, self.actor, action, agent.key)
        return changes


async def take_back(tx: Tx, agent: Agent, actor: str) -> list[Change]:
    """Undo the latest summoning that has not been undone. Calling it again goes further back."""
    columns = schema.revisions.c
    standing = await revisions.newest_first(
        tx, [agent.scope], columns.source == _SOURCE, ~columns.undone
    )
    if not standing:
        raise Refusal(f"{agent.key} has no summoning to undo.")
    before = await _persona(tx, agent)
    await undo.take_back(tx, [r for r in standing if r.created_at == standing[0].created_at], None)
    await audit.record(tx, actor, "undid a summoning", agent.key)
    return _changes(before, await _persona(tx, agent))


async def _persona(tx: Tx, agent: Agent) -> dict[str, str]:
    """The current text of each file that summoning writes, by path."""
    wanted: Sequence[str] = [
        path for path in drafting.FILES if path in paths.OWN_PERSONA or not agent.is_open
    ]
    stored = {file.path: file.content for file in await store.load(tx, agent.scope, only=wanted)}
    return {path: stored.get(path, shipped_templates()[path]) for path in wanted}


def _changes(before: dict[str, str], after: dict[str, str]) -> list[Change]:
    return [Change(path, text, after[path]) for path, text in before.items() if after[path] != text]
