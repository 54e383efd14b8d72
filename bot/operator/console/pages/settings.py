"""The forms for options and named secrets, which agents, projects, people and rooms all have."""

from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from aiohttp import web

from bot.features.agents import actions as agent_actions
from bot.features.projects import actions as project_actions
from bot.features.secrets import actions as secret_actions
from bot.features.support import actions as support_actions
from bot.operator.console.pages.entities import Entity
from bot.operator.console.visit import Handler, Routes, Visit
from context.errors import Refusal
from context.people import agents, options
from context.people.agents import AgentType
from context.people.options import Options
from context.people.owners import Kind
from context.secrets import vault
from context.storage.database import Tx

_TYPE_HINT = (
    "open: each person shapes their own persona. predefined: everyone shares one. "
    "You see what a change would do before it is saved."
)
_WITHOUT_EFFECT = {
    AgentType.OPEN: ("personal", "profiles_in_rooms"),
    AgentType.PREDEFINED: ("lock",),
}


@dataclass(frozen=True)
class Option:
    """One field of the options form. With `choices`, it is a drop-down list."""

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
    """The form's fields, with the values in `current`. An agent's start with its type."""

    def typed(value: object) -> object:
        return ", ".join(value) if isinstance(value, tuple) else value

    fields = options.flags_for(entity.kind)
    first = []
    if entity.kind is Kind.AGENT:
        agent_type = (await agents.by_id(tx, entity.id)).type
        first = [Option("type", _TYPE_HINT, agent_type, tuple(AgentType))]
        without_effect = _WITHOUT_EFFECT[agent_type]
        fields = {name: each for name, each in fields.items() if name not in without_effect}
    return first + [
        Option(
            name,
            field.description or "",
            typed(getattr(current, name)),
            get_args(field.annotation) if get_origin(field.annotation) is Literal else (),
        )
        for name, field in fields.items()
    ]


def add_forms(routes: Routes, path: str, page: Handler) -> None:
    """Add the forms' routes under `path`. `page` is shown again if one is refused."""
    routes.action(f"{path}/options", page)(_set_options)
    routes.action(f"{path}/secrets", page)(_set_secret)
    routes.action(f"{path}/secrets/remove", page)(_remove_secret)


async def _set_options(visit: Visit) -> web.Response:
    """Save the options form. A change of an agent's type is a dry run until it is confirmed."""
    async with visit.db.read() as tx:
        entity = await Entity.find(tx, visit.id())
        changed = _changed(visit, await _listed(tx, entity, options.defaults_for(entity.kind)))
    if "type" in changed and "confirmed" not in visit.form:
        async with visit.db.dry_run() as tx:
            consequences = await _save(tx, entity.id, changed, visit.login.actor)
        return visit.show("agent_type.html", entity=entity, consequences=consequences)
    async with visit.db.write() as tx:
        await _save(tx, entity.id, changed, visit.login.actor)
    return visit.done(entity.address, "Saved." if changed else "Nothing was changed.")


async def _save(tx: Tx, owner_id: int, changed: dict[str, object], actor: str) -> list[str]:
    """Call the action for this kind of owner, and return what people will notice."""
    entity, values = await Entity.find(tx, owner_id), dict(changed)
    if entity.project:
        await project_actions.set_options(tx, entity.project, values, actor)
    elif entity.owner:
        await support_actions.set_options(tx, entity.owner, values, actor)
    else:
        wanted = _agent_type(values.pop("type")) if "type" in values else None
        agent = await agents.by_id(tx, owner_id)
        return (await agent_actions.change(tx, agent, wanted, values, actor))[1]
    return []


def _agent_type(typed: object) -> AgentType:
    try:
        return AgentType(str(typed))
    except ValueError:
        raise Refusal("An agent's type is open or predefined.") from None


def _changed(visit: Visit, defaults: list[Option]) -> dict[str, object]:
    """The values that differ from the form as it was shown, so that a colleague's change stands."""
    changed: dict[str, object] = {}
    for default in defaults:
        name, is_box = default.name, isinstance(default.value, bool)
        value = name in visit.form if is_box else visit.typed(name).strip() or default.value
        # A form that never had a box does not untick it.
        if str(value) != visit.form.get(f"was_{name}", str(False if is_box else default.value)):
            changed[name] = value
    return changed


async def _set_secret(visit: Visit) -> web.Response:
    typed = {name: visit.typed(name) for name in ("name", "destination", "value")}
    async with visit.db.write() as tx:
        entity = await Entity.find(tx, visit.id())
        keys, actor = visit.services.vault, visit.login.actor
        notice = await secret_actions.set_secret(tx, keys, entity.id, actor, **typed)
    return visit.done(entity.address, notice)


async def _remove_secret(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        entity = await Entity.find(tx, visit.id())
        name, actor = visit.typed("secret"), visit.login.actor
        notice = await secret_actions.remove_secret(tx, entity.id, name, actor)
    return visit.done(entity.address, notice)
