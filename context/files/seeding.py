"""Gives agents, people and rooms their first files, and keeps unedited ones up to date."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import resources

import sqlalchemy as sa

from context.files import onboarding, store
from context.files.revisions import TEMPLATE
from context.files.store import File
from context.people.agents import Agent
from context.people.owners import Kind, Owner
from context.storage import paths
from context.storage.database import Tx
from context.storage.schema import files
from context.storage.scope import Scope

_SEEDED = (*paths.SHARED_PERSONA, paths.USER, paths.BOOTSTRAP, paths.BOOTSTRAP_PREDEFINED)


@cache
def shipped_templates() -> Mapping[str, str]:
    """Return the text of the templates that come with Kithbot, by file name."""
    folder = resources.files("context.files") / "templates"
    return {file.name: file.read_text(encoding="utf-8") for file in folder.iterdir()}


async def seed_agent(tx: Tx, agent: Agent) -> None:
    """Give a predefined agent its shared persona, and an open one its locked files."""
    stored = await store.load(tx, agent.scope, only=paths.SHARED_PERSONA)
    needed = agent.options.lock if agent.is_open else paths.SHARED_PERSONA
    wanted = {path: shipped_templates()[path] for path in (*needed, *(f.path for f in stored))}
    # CAPABILITIES.md says what an agent is for, which an upgrade must not change.
    wanted |= {file.path: file.content for file in stored if file.path == paths.CAPABILITIES}
    await _apply_templates(tx, agent.scope, wanted, stored)
    # `store.seed` skips a file that was deleted, but an agent cannot do without these.
    for path in set(needed) - {file.path for file in stored}:
        await store.write(tx, agent.scope, path, wanted[path], TEMPLATE)


async def seed_owner(tx: Tx, agent: Agent, owner: Owner) -> None:
    """Give a person or room the files that they lack, and start onboarding a new person.

    It is safe to call on every message, and never touches an edited file.
    """
    scope = Scope(agent.id, owner.id)
    stored = await store.load(tx, scope, agent.scope, only=_SEEDED)
    shared = {file.path: file.content for file in stored if file.owner_id == agent.id}
    templates = {**shipped_templates(), **shared}
    own = [file for file in stored if file.owner_id == owner.id]

    wanted = {path: templates[path] for path in paths.OWN_PERSONA if agent.lets_people_shape(path)}
    if owner.kind is Kind.PERSON:
        wanted[paths.USER] = templates[paths.USER]
        first_contact = all(file.path != paths.USER for file in own)
        if first_contact or any(file.path == paths.BOOTSTRAP for file in own):
            nameable = agent.lets_people_shape(paths.IDENTITY)
            guide = templates[paths.BOOTSTRAP if nameable else paths.BOOTSTRAP_PREDEFINED]
            if first_contact:
                await onboarding.begin(tx, scope)
            if guide.strip():
                wanted[paths.BOOTSTRAP] = guide
            else:
                await onboarding.finish(tx, scope, TEMPLATE)
    await _apply_templates(tx, scope, wanted, own)


async def _apply_templates(
    tx: Tx, scope: Scope, wanted: Mapping[str, str], own: Iterable[File]
) -> None:
    """Update the unedited files whose template has changed, and create the missing ones."""
    absent = dict(wanted)
    for file in own:
        template = absent.pop(file.path, file.content)
        if file.follows_template and template != file.content:
            await store.write(tx, scope, file.path, template, TEMPLATE)
    if absent:
        await store.seed(tx, scope, absent)


async def owners_who_edited(tx: Tx, agent: Agent, path: str) -> int:
    """Count the people and rooms whose copy of a file no longer follows its template."""
    theirs = files.c.agent_id == agent.id, files.c.owner_id != agent.id, files.c.path == path
    edited = ~files.c.follows_template, files.c.content.is_not(None)
    return int((await tx.all(sa.select(sa.func.count()).where(*theirs, *edited)))[0][0])
