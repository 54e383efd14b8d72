"""What can be set for one agent, project, person or room."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from context.errors import Refusal
from context.spending import caps
from context.storage import paths
from context.storage.database import Tx
from context.storage.schema import owners

Rule = Literal["allow", "ask", "deny"]


Extra = Literal["heartbeats", "jobs", "skills", "accounts", "models"]


def _listed(value: object) -> object:
    return (
        [item for item in value.replace(",", " ").split() if item != "none"]
        if isinstance(value, str)
        else value
    )


def _lockable(names: tuple[str, ...]) -> tuple[str, ...]:
    spellings = {path.lower(): path for path in paths.OWN_PERSONA}
    try:
        chosen = {spellings[name.lower().removesuffix(".md") + ".md"] for name in names}
    except KeyError:
        raise ValueError(f"choose from {', '.join(paths.OWN_PERSONA)}, or none") from None
    return tuple(path for path in paths.OWN_PERSONA if path in chosen)


def _option(default: Any, kinds: str, description: str, **limits: Any) -> Any:
    extra: dict[str, Any] = {"kinds": kinds.split()}
    return Field(default, description=description, json_schema_extra=extra, **limits)


class Options(BaseModel):
    """Each is a flag of the `set` command of the kinds that it names."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    has_knowledge: bool = _option(False, "", "It has documents. Kept by the file store.")
    tools: dict[str, Rule] = _option({}, "", "Rules by pattern of tool names.")
    paused: bool = _option(False, "", "Tasks wait.")
    model: str = _option("", "agent project", "A litellm model, in place of KITHBOT_MODEL.")
    chosen_model: str = _option("", "", "What a person or room picked with `model`.")
    max_steps: int = _option(40, "project", "Model calls for one task.", ge=1, le=500)
    max_minutes: float = _option(30, "project", "Working time for one task.", gt=0, le=1_440)
    max_tokens: int = _option(2_000_000, "project", "Tokens for one task.", ge=1)
    max_usd: float = _option(10, "project", "Dollars for one task, if the price is known.", gt=0)
    max_tasks: int = _option(8, "project", "Tasks that run at once.", ge=1, le=64)
    cap: Annotated[str, AfterValidator(caps.checked)] = _option(
        "", "project person room", "Spending caps, such as '$5/day, 1M/day', or off."
    )
    personal: Annotated[tuple[Extra, ...], BeforeValidator(_listed)] = _option(
        (),
        "agent",
        "What a predefined agent's people may have: heartbeats, jobs, skills, accounts, models.",
    )
    lock: Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_lockable)] = _option(
        (), "agent", "An open agent's files that nobody may reshape, such as SOUL.md,IDENTITY.md."
    )
    access: Literal["default", "open", "pairing", "allowlist", "invited"] = _option(
        "default", "agent", "open, pairing, allowlist, invited, or default for KITHBOT_ACCESS."
    )
    staff_room: str = _option("", "agent", "The room that it hands people over to, or none.")
    raise_after: float = _option(
        15, "agent", "Minutes before an unanswered hand-over is raised again.", gt=0, le=10_080
    )
    profiles_in_rooms: bool = _option(
        False, "agent", "Show a predefined agent the speaker's USER.md and note in rooms too."
    )
    description: str = _option("", "", "What an agent was summoned from.")
    bots: dict[str, str] = _option({}, "", "The accounts of an agent's own bots, by platform.")
    invited_to: tuple[int, ...] = _option((), "", "Agents that need no other approval.")
    notes: dict[int, str] = _option({}, "", "The operator's note on a person, by agent.")
    support: bool = _option(False, "room", "Answer every top-level message, in its own thread.")
    staff: bool = _option(False, "person room", "Counts as staff; for a room, whoever talks there.")
    has_handovers: bool = _option(False, "", "Spares everyone else's messages the look-up.")
    linked: tuple[str, ...] = _option((), "", "A person's handles, apart from the first.")
    wrong_codes: tuple[datetime, ...] = _option((), "", "When link codes were lately mistyped.")
    erased_at: datetime | None = _option(
        None, "", "What they sent until then is not fetched again."
    )
    mailbox: str = _option("", "", "An imaps:// address, without the password.")
    hear_all: bool = _option(False, "project", "Take top-level messages without a mention.")
    published: bool = _option(False, "project", "Include it in the synced status.")


_DEFAULTS = Options()


def stored(values: Mapping[str, Any] | None) -> Options:
    return Options.model_validate(values) if values else _DEFAULTS


def names_for(kind: str) -> list[str]:
    extras: dict[str, Any] = {n: f.json_schema_extra for n, f in Options.model_fields.items()}
    return [name for name, extra in extras.items() if kind in extra["kinds"]]


async def of(tx: Tx, owner_id: int) -> Options:
    query = sa.select(owners.c.options).where(owners.c.id == owner_id)
    row = await tx.first(query)
    return stored(row.options if row else None)


async def change(tx: Tx, owner_id: int, **values: object) -> Options:
    try:
        changed = stored((await of(tx, owner_id)).model_dump() | values)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise Refusal(f"{str(first['loc'][0]).replace('_', '-')} is not valid: {reason}.") from None
    kept = changed.model_dump(mode="json", exclude_defaults=True)
    await tx.update(owners, owner_id, options=kept or None)
    return changed
