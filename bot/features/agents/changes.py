"""Changes an agent's type and options, and says beforehand what people will notice."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from bot.features.support.rooms import appoint_staff_room
from context.errors import Refusal
from context.files.seeding import owners_who_edited, seed_agent
from context.operator import audit
from context.people import agents, options
from context.people.agents import Agent, AgentType
from context.storage import paths
from context.storage.database import Tx


async def apply(
    tx: Tx, agent: Agent, agent_type: AgentType | None, values: Mapping[str, Any], actor: str
) -> Agent:
    """No file is changed or removed. Which copy is read follows from the type and the locks."""
    values = dict(values)
    if "staff_room" in values:
        values["staff_room"] = await appoint_staff_room(tx, agent, values["staff_room"], actor)
    await agents.set_type(tx, agent, agent_type or agent.type)
    await options.change(tx, agent.id, **values)
    changed = await agents.by_id(tx, agent.id)
    if "lock" in values and changed.options.lock and not changed.is_open:
        raise Refusal(f"{agent.key} is predefined, so its files are all shared already.")
    await seed_agent(tx, changed)
    if changed != agent:
        names = [*(["type"] if agent_type else []), *values]
        await audit.record(tx, actor, f"set {', '.join(names)}", agent.key)
    return changed


async def consequences(tx: Tx, before: Agent, after: Agent) -> list[str]:
    """Empty unless the type or the locks differ."""
    lines = []
    if before.type is not after.type:
        lines.append(f"{after.key} will be {after.type}.")
    for path in paths.OWN_PERSONA:
        if before.lets_people_shape(path) != after.lets_people_shape(path):
            edited = await owners_who_edited(tx, after, path)
            lines.append(
                f"{path}: everyone gets a copy of the shared one, to read and change. "
                f"Edited copies that come back into use: {edited}."
                if after.lets_people_shape(path)
                else f"{path}: everyone gets the shared one. "
                f"Edited copies that are kept, unused: {edited}."
            )
    if before.type is not after.type:
        predefined = replace(after, type=AgentType.PREDEFINED)
        extras = [each for each in get_args(options.Extra) if not predefined.allows(each)]
        use = "is kept, unused" if after.is_open else "comes into use"
        lines.append(f"{paths.USER_PREDEFINED} {use}.")
        if extras:
            fate = "are allowed" if after.is_open else "are kept, and stop; see --personal"
            lines.append(f"People's own {', '.join(extras)} {fate}.")
    return [*lines, "Profiles and memory stay as they are."] if lines else []
