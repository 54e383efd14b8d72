"""Gives agents, people and rooms their first files, and keeps unedited ones current."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import resources

from context import rituals
from context.agents import Agent
from context.files import paths, store
from context.files.revisions import TEMPLATE
from context.files.store import File
from context.owners import Kind, Owner
from context.shelf import Shelf
from context.storage.database import Tx

_SEEDED = (*paths.SHARED_PERSONA, paths.USER, paths.BOOTSTRAP, paths.BOOTSTRAP_PREDEFINED)


@cache
def shipped_templates() -> Mapping[str, str]:
    folder = resources.files("context.files") / "templates"
    return {file.name: file.read_text(encoding="utf-8") for file in folder.iterdir()}


async def seed_agent(tx: Tx, agent: Agent) -> None:
    """A predefined agent gets its shared persona; an open one needs nothing."""
    if not agent.is_open:
        shelf = Shelf(agent.id, agent.id)
        wanted = {path: shipped_templates()[path] for path in paths.SHARED_PERSONA}
        await _follow(tx, shelf, wanted, await store.load(tx, shelf, only=paths.SHARED_PERSONA))


async def seed_owner(tx: Tx, agent: Agent, owner: Owner) -> None:
    """Safe to call on every message: it adds what is absent and never touches an edited file."""
    shelf = Shelf(agent.id, owner.id)
    stored = await store.load(tx, shelf, Shelf(agent.id, agent.id), only=_SEEDED)
    shared = {file.path: file.content for file in stored if file.owner_id == agent.id}
    templates = {**shipped_templates(), **shared}
    own = [file for file in stored if file.owner_id == owner.id]

    wanted = {path: templates[path] for path in paths.OWN_PERSONA if agent.is_open}
    if owner.kind is Kind.PERSON:
        wanted[paths.USER] = templates[paths.USER]
        first_contact = all(file.path != paths.USER for file in own)
        if first_contact or any(file.path == paths.BOOTSTRAP for file in own):
            ritual = templates[paths.BOOTSTRAP if agent.is_open else paths.BOOTSTRAP_PREDEFINED]
            if first_contact:
                await rituals.begin(tx, shelf)
            if ritual.strip():
                wanted[paths.BOOTSTRAP] = ritual
            else:
                await rituals.finish(tx, shelf, TEMPLATE)
    await _follow(tx, shelf, wanted, own)


async def _follow(tx: Tx, shelf: Shelf, wanted: Mapping[str, str], own: Iterable[File]) -> None:
    absent = dict(wanted)
    for file in own:
        template = absent.pop(file.path, file.content)
        if file.follows_template and template != file.content:
            await store.write(tx, shelf, file.path, template, TEMPLATE)
    if absent:
        await store.seed(tx, shelf, absent)
