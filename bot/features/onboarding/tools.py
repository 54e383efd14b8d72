"""The `save_profile` and `save_persona` tools, which onboarding uses.

Small models can fill in their fields, but cannot use `write_file`.
"""

from collections.abc import Mapping

from adapters.markdown.styled import literal
from bot.features.onboarding.grounding import Evidence
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.chat import transcript
from context.clock import find_zone
from context.errors import Refusal
from context.files import onboarding, store
from context.files.fields import read_field, with_field
from context.files.revisions import ONBOARDING
from context.storage import paths
from context.storage.database import Tx
from context.workspace.workspace import Workspace

_MESSAGES_AS_EVIDENCE = 30
_VALUE_CHARS = 300


@tool(lambda workspace: workspace.is_private, writes=lambda *_: paths.USER)
async def save_profile(
    tx: Tx,
    run: Run,
    name: str = "",
    call_them: str = "",
    city: str = "",
    timezone: str = "",
    language: str = "",
    focus: str = "",
) -> Result:
    """Save what the person said about themselves, in their own spelling. timezone is the IANA
    zone of their city."""
    person = run.speaker
    words = "\n".join(await transcript.said_by(tx, person.id, person.id, _MESSAGES_AS_EVIDENCE))
    said, known = Evidence(words), Evidence(f"{words}\n{person.name}\n{person.language}")
    zone = find_zone(timezone)
    checks = {
        "Name": (name, known.has(name)),
        "What to call them": (call_them, known.has(call_them)),
        "City": (city, said.has(city)),
        "Time zone": (
            zone or timezone,
            zone and (zone == person.timezone or said.has(city) or said.places(zone, tx.now)),
        ),
        # Someone shows their language by writing in it, which code cannot check.
        "Language": (language, known.has(language) or known.has(name)),
        "Current focus": (focus, said.supports(focus)),
    }
    accepted = {label: value for label, (value, grounded) in checks.items() if grounded}
    doubtful = [label for label, (value, grounded) in checks.items() if value and not grounded]
    caveat = doubtful and (
        f" Not saved, as they have not said it: {', '.join(doubtful)}. Ask them, and use their "
        "words; a time zone needs its IANA name and their city."
    )
    if not any(value.strip() for value in accepted.values()):
        raise Refusal(f"Nothing was saved.{caveat or ''}")
    done = await _save_fields(tx, run, paths.USER, accepted)
    # A name that only the platform gave does not count as an introduction.
    met = any(
        said.has(part) for value in (name, call_them) if known.has(value) for part in value.split()
    )
    no_persona_needed = not run.workspace.agent.lets_people_shape(paths.IDENTITY)
    await onboarding.record_names(
        tx, run.workspace.scope, run.origin(ONBOARDING), person=met, agent=no_persona_needed
    )
    return Result(f"Saved to {paths.USER}.{caveat or ''}", done)


def _shapeable(workspace: Workspace) -> list[str]:
    """List the persona files that this agent lets a person change."""
    return list(filter(workspace.agent.lets_people_shape, (paths.IDENTITY, paths.SOUL)))


@tool(
    lambda workspace: workspace.is_private and bool(_shapeable(workspace)),
    writes=lambda workspace, _: _shapeable(workspace)[0],
)
async def save_persona(
    tx: Tx,
    run: Run,
    name: str = "",
    creature: str = "",
    vibe: str = "",
    emoji: str = "",
    style: str = "",
) -> Result:
    """Save the name and manner that the person wants you to have."""
    profile = await run.workspace.read(tx, paths.USER)
    their_name = read_field(profile.content, "Name") if profile else ""
    if their_name and name.strip().casefold() == their_name.casefold():
        raise Refusal(f"{their_name} is the person's name. This tool is for yours.")
    identity = {"Name": name, "Creature": creature, "Vibe": vibe, "Emoji": emoji}
    receipts = [
        await _save_fields(tx, run, paths.IDENTITY, identity),
        await _save_fields(tx, run, paths.SOUL, {"Style they asked for": style}),
    ]
    if not any(receipts):
        raise Refusal("Nothing was saved. Give at least one value.")
    await onboarding.record_names(
        tx, run.workspace.scope, run.origin(ONBOARDING), agent=bool(name.strip())
    )
    return Result("Saved.", "\n".join(filter(None, receipts)))


async def _save_fields(tx: Tx, run: Run, path: str, values: Mapping[str, str]) -> str:
    """Set the fields that have a value, and return the receipt."""
    given = {label: value for label, value in values.items() if value.strip()}
    if not given:
        return ""
    if any(len(value) > _VALUE_CHARS for value in given.values()):
        raise Refusal(f"Nothing was saved. A value can have {_VALUE_CHARS} characters.")
    file = await run.workspace.read(tx, path)
    content = file.content if file else ""
    for label, value in given.items():
        content = with_field(content, label, value)
    await store.write(tx, run.workspace.writable(path), path, content, run.origin("model"))
    shown = " · ".join(f"{label}: {literal(value)}" for label, value in given.items())
    return f"📝 Saved to {path}: {shown}"
