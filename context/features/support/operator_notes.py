"""Stores the operator's note on a person. It is not a file, so they cannot read or change it."""

from context.errors import Refusal
from context.people import state
from context.people.agents import Agent
from context.people.owners import Kind, Owner
from context.secrets import credentials
from context.storage.database import Tx

MAX_CHARS = 2_000


def of(agent: Agent, person: Owner) -> str:
    """Return the note on a person under one agent, or ""."""
    return person.state.notes.get(agent.id, "")


def cleaned(text: str) -> str:
    """Return a note as it would be stored, without credentials or control characters."""
    if len(text) > MAX_CHARS:
        raise Refusal(f"A note can have {MAX_CHARS:,} characters, and that has {len(text):,}.")
    lines = ("".join(filter(_is_text, " ".join(line.split()))) for line in text.splitlines())
    return credentials.screen("\n".join(filter(None, lines))).text


def _is_text(character: str) -> bool:
    return character >= " " and not "\ud800" <= character <= "\udfff"


async def put(tx: Tx, agent: Agent, person: Owner, text: str) -> str:
    """Replace the note, and return it as stored. An empty text removes it."""
    if person.kind is not Kind.PERSON:
        raise Refusal(f"Notes are about people, and {person.handle} is a {person.kind}.")
    note = cleaned(text)
    notes = (await state.of_owner(tx, person.id)).notes | {agent.id: note}
    await state.change_owner(
        tx, person.id, notes={key: each for key, each in notes.items() if each}
    )
    return note
