"""Options and named secrets, which agents, projects, people and rooms all have."""

from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from aiohttp import web

from bot.features.agents import changes
from bot.features.support.rooms import change_room
from bot.operator.console.pages.entities import Entity
from bot.operator.console.visit import Handler, Routes, Visit
from context.people import agents, options
from context.people.agents import AgentType
from context.people.options import Options
from context.people.owners import Kind
from context.projects import status
from context.secrets import vault
from context.storage.database import Tx

_WITHOUT_EFFECT = {
    AgentType.OPEN: ("personal", "profiles_in_rooms"),
    AgentType.PREDEFINED: ("lock",),
}


@dataclass(frozen=True)
class Option:
    name: str
    description: str
    value: object
    choices: tuple[str, ...]


async def of(tx: Tx, entity: Entity) -> dict[str, Any]:
    """What the template `settings.html` needs."""
    return {
        "options": await _listed(tx, entity, await options.of(tx, entity.id)),
        "secrets": list((await vault.of_owners(tx, [entity.id])).values()),
    }


async def _listed(tx: Tx, entity: Entity, current: Options) -> list[Option]:
    def typed(value: object) -> object:
        return ", ".join(value) if isinstance(value, tuple) else value

    fields = options.flags_for(entity.kind)
    if entity.kind is Kind.AGENT:
        without_effect = _WITHOUT_EFFECT[(await agents.by_id(tx, entity.id)).type]
        fields = {name: each for name, each in fields.items() if name not in without_effect}
    return [
        Option(
            name,
            field.description or "",
            typed(getattr(current, name)),
            get_args(field.annotation) if get_origin(field.annotation) is Literal else (),
        )
        for name, field in fields.items()
    ]


def add_forms(routes: Routes, path: str, page: Handler) -> None:
    routes.action(f"{path}/options", page)(_set_options)
    routes.action(f"{path}/secrets", page)(_set_secret)
    routes.action(f"{path}/secrets/remove", page)(_remove_secret)


async def _set_options(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        entity = await Entity.find(tx, visit.id())
        changed = _changed(visit, await _listed(tx, entity, options.defaults_for(entity.kind)))
        if entity.kind is Kind.AGENT:
            agent = await agents.by_id(tx, entity.id)
            await changes.apply(tx, agent, None, changed, visit.login.actor)
        elif changed:
            if entity.owner and entity.kind is Kind.ROOM:
                await change_room(tx, entity.owner, **changed)
            else:
                await options.change(tx, entity.id, **changed)
            await visit.record(tx, f"set {', '.join(changed)}", entity.subject)
        if entity.project:
            await status.plan_sync(tx)
    return visit.done(entity.address, "Saved." if changed else "Nothing was changed.")


def _changed(visit: Visit, defaults: list[Option]) -> dict[str, object]:
    """Only what differs from the form as it was shown, so that a colleague's change stands."""
    changed: dict[str, object] = {}
    for default in defaults:
        name, is_box = default.name, isinstance(default.value, bool)
        value = name in visit.form if is_box else visit.typed(name).strip() or default.value
        if str(value) != visit.form.get(f"was_{name}", str(default.value)):
            changed[name] = value
    return changed


async def _set_secret(visit: Visit) -> web.Response:
    typed = (visit.typed(name).strip() for name in ("name", "destination", "value"))
    async with visit.db.write() as tx:
        entity = await Entity.find(tx, visit.id())
        stored = await vault.put(tx, visit.services.vault, entity.id, *typed)
        await visit.record(tx, f"set the secret {stored.name}", entity.subject)
    return visit.done(entity.address, f"Stored {stored.name}, for {stored.destination} only.")


async def _remove_secret(visit: Visit) -> web.Response:
    name = visit.typed("secret").upper()
    async with visit.db.write() as tx:
        entity = await Entity.find(tx, visit.id())
        await vault.remove(tx, entity.id, name)
        await visit.record(tx, f"removed the secret {name}", entity.subject)
    return visit.done(entity.address, f"Removed {name}.")
