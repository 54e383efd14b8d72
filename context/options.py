"""What can be set for one agent, project, person or room."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from context import caps
from context.errors import Refusal
from context.storage.database import Tx
from context.storage.schema import owners

Rule = Literal["allow", "ask", "deny"]


Extra = Literal["heartbeats", "jobs", "skills", "accounts"]


def _listed(value: object) -> object:
    return (
        [item for item in value.replace(",", " ").split() if item != "none"]
        if isinstance(value, str)
        else value
    )


def _option(default: Any, kinds: str, description: str, **limits: Any) -> Any:
    extra: dict[str, Any] = {"kinds": kinds.split()}
    return Field(default, description=description, json_schema_extra=extra, **limits)


class Options(BaseModel):
    """Each is a flag of the `set` command of the kinds that it names."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    tools: dict[str, Rule] = _option({}, "", "Rules by pattern of tool names.")
    paused: bool = _option(False, "", "Tasks wait.")
    model: str = _option("", "agent project", "A litellm model, in place of KITHBOT_MODEL.")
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
        "What a predefined agent's people may have: heartbeats, jobs, skills, accounts.",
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
    row = await tx.first(sa.select(owners.c.options).where(owners.c.id == owner_id))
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
