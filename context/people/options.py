"""The settings of each agent, project, person and room. `state` has what code tracks for them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic.fields import FieldInfo

from context.people import records
from context.people.records import Record
from context.spending import caps
from context.storage import paths
from context.storage.database import Tx

Rule = Literal["allow", "ask", "deny"]
"""Whether a tool may be used freely, needs approval, or is denied."""


Extra = Literal["heartbeats", "jobs", "skills", "accounts", "models"]
"""Something that a predefined agent may let each of its people have for themselves."""


def _listed(value: object) -> object:
    """Split a typed list such as `jobs, skills` into its items. `none` is the empty list."""
    return (
        [item for item in value.replace(",", " ").split() if item != "none"]
        if isinstance(value, str)
        else value
    )


def _lockable(names: tuple[str, ...]) -> tuple[str, ...]:
    """Turn typed names into the paths of persona files, rejecting any that cannot be locked."""
    spellings = {path.lower(): path for path in paths.OWN_PERSONA}
    try:
        chosen = {spellings[name.lower().removesuffix(".md") + ".md"] for name in names}
    except KeyError:
        raise ValueError(f"choose from {', '.join(paths.OWN_PERSONA)}, or none") from None
    return tuple(path for path in paths.OWN_PERSONA if path in chosen)


def _flag(default: Any, description: str, **limits: Any) -> Any:
    """Declare an option that `set` and the console offer. Any other has a command of its own."""
    return Field(default, description=description, **limits)


_Caps = Annotated[str, AfterValidator(caps.checked)]
_CAPS = "Spending caps, such as '$5/day, 1M/day', or off."
_MODEL = "A litellm model, in place of KITHBOT_MODEL."
_STAFF = "Counts as staff; for a room, whoever talks there."


class Options(Record):
    """The settings that every kind of owner has."""

    tools: dict[str, Rule] = Field(default={})
    """The rule for each pattern of tool names."""
    mailbox: str = ""
    """An imaps:// address, without the password."""


class AgentOptions(Options):
    """An agent's settings."""

    model: str = _flag("", _MODEL)
    personal: Annotated[tuple[Extra, ...], BeforeValidator(_listed)] = _flag(
        (), "What a predefined agent's people may have: heartbeats, jobs, skills, accounts, models."
    )
    lock: Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_lockable)] = _flag(
        (), "An open agent's files that nobody may reshape, such as SOUL.md,IDENTITY.md."
    )
    access: Literal["default", "open", "workspace", "pairing", "allowlist", "invited"] = _flag(
        "default", "open, workspace, pairing, allowlist, invited, or default for KITHBOT_ACCESS."
    )
    staff_room: str = _flag("", "The room that it hands people over to, or none.")
    raise_after: float = _flag(
        15, "Minutes before an unanswered hand-over is raised again.", gt=0, le=10_080
    )
    profiles_in_rooms: bool = _flag(
        False, "Show a predefined agent the speaker's USER.md and note in rooms too."
    )


class ProjectOptions(Options):
    """A project's settings."""

    model: str = _flag("", _MODEL)
    max_steps: int = _flag(40, "Model calls for one task.", ge=1, le=500)
    max_minutes: float = _flag(30, "Working time for one task.", gt=0, le=1_440)
    max_tokens: int = _flag(2_000_000, "Tokens for one task.", ge=1)
    max_usd: float = _flag(10, "Dollars for one task, if the price is known.", gt=0)
    max_tasks: int = _flag(8, "Tasks that run at once.", ge=1, le=64)
    cap: _Caps = _flag("", _CAPS)
    hear_all: bool = _flag(False, "Take top-level messages without a mention.")
    published: bool = _flag(False, "Include it in the synced status.")
    paused: bool = False
    """Whether its tasks wait."""


class PersonOptions(Options):
    """A person's settings."""

    cap: _Caps = _flag("", _CAPS)
    staff: bool = _flag(False, _STAFF)
    chosen_model: str = ""
    """The model that they picked with the `model` command."""
    muted: tuple[str, ...] = ()
    """The handles of the colleagues whose messages they do not want. `*` is everyone."""


class RoomOptions(Options):
    """A room's settings."""

    cap: _Caps = _flag("", _CAPS)
    support: bool = _flag(False, "Answer every top-level message, in its own thread.")
    staff: bool = _flag(False, _STAFF)
    sharing: bool = _flag(True, "Let those who may read the room search it from elsewhere.")
    chosen_model: str = ""
    """The model that an admin picked with the `model` command."""


_BY_KIND: dict[str, type[Options]] = {
    "agent": AgentOptions,
    "project": ProjectOptions,
    "person": PersonOptions,
    "room": RoomOptions,
}


def flags_for(kind: str) -> dict[str, FieldInfo]:
    """Return the options that `set` and the console offer for a kind of owner, by name."""
    return {name: each for name, each in _BY_KIND[kind].model_fields.items() if each.description}


def defaults_for(kind: str) -> Options:
    return _BY_KIND[kind]()


async def of(tx: Tx, owner_id: int) -> Options:
    """Load an owner's options, in the class for its kind."""
    return await records.load(tx, owner_id, _BY_KIND)


async def change(tx: Tx, owner_id: int, **values: object) -> Options:
    """Validate and store new values. An option that this kind of owner lacks is refused."""
    return await records.change(tx, owner_id, _BY_KIND, values)
