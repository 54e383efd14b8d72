"""Options and named secrets, which agents, projects, people and rooms all have."""

from dataclasses import dataclass
from typing import Any

from aiohttp import web

from bot.console.pages.holders import Holder
from bot.console.visit import Handler, Routes, Visit
from context import options, status, vault
from context.options import Options
from context.storage.database import Tx


@dataclass(frozen=True)
class Option:
    name: str
    description: str
    value: object


async def of(tx: Tx, holder: Holder) -> dict[str, Any]:
    """What the template `settings.html` needs."""
    return {
        "options": _listed(holder, await options.of(tx, holder.id)),
        "secrets": list((await vault.of_owners(tx, [holder.id])).values()),
    }


def _listed(holder: Holder, current: Options) -> list[Option]:
    def typed(value: object) -> object:
        return ", ".join(value) if isinstance(value, tuple) else value

    return [
        Option(name, Options.model_fields[name].description or "", typed(getattr(current, name)))
        for name in options.names_for(holder.kind)
    ]


def add_forms(routes: Routes, path: str, page: Handler) -> None:
    routes.action(f"{path}/options", page)(_set_options)
    routes.action(f"{path}/secrets", page)(_set_secret)
    routes.action(f"{path}/secrets/remove", page)(_remove_secret)


async def _set_options(visit: Visit) -> web.Response:
    async with visit.db.write() as tx:
        holder = await Holder.find(tx, visit.id())
        before = await options.of(tx, holder.id)
        values = {
            each.name: each.name in visit.form
            if isinstance(each.value, bool)
            else visit.typed(each.name).strip() or getattr(Options(), each.name)
            for each in _listed(holder, before)
        }
        after = await options.change(tx, holder.id, **values)
        if changed := [name for name in values if getattr(before, name) != getattr(after, name)]:
            await visit.record(tx, f"set {', '.join(changed)}", holder.subject)
        if holder.project:
            await status.plan_sync(tx)
    return visit.done(holder.address, "Saved.")


async def _set_secret(visit: Visit) -> web.Response:
    typed = (visit.typed(name).strip() for name in ("name", "destination", "value"))
    async with visit.db.write() as tx:
        holder = await Holder.find(tx, visit.id())
        stored = await vault.put(tx, visit.services.vault, holder.id, *typed)
        await visit.record(tx, f"set secret {stored.name}", holder.subject)
    return visit.done(holder.address, f"Stored {stored.name}, for {stored.destination} only.")


async def _remove_secret(visit: Visit) -> web.Response:
    name = visit.typed("secret").upper()
    async with visit.db.write() as tx:
        holder = await Holder.find(tx, visit.id())
        await vault.remove(tx, holder.id, name)
        await visit.record(tx, f"remove secret {name}", holder.subject)
    return visit.done(holder.address, f"Removed {name}.")
