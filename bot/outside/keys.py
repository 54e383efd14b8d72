"""The named secrets that a run may use. The model is told only their names."""

from bot.agents.bots import TOKENS
from bot.turns.run import Run
from bot.turns.sections import Section
from context import vault
from context.storage.database import Tx
from context.vault import Keyring


async def keyring(run: Run, destination: str) -> Keyring:
    async with run.services.db.read() as tx:
        return Keyring(run.services.vault, await _usable(tx, run), destination)


async def secret_names(tx: Tx, run: Run) -> list[Section]:
    known = (await _usable(tx, run)).values()
    listing = "\n".join(f"- {{{{secret:{each.name}}}}} for {each.destination}" for each in known)
    advice = "Write one of these in a tool's arguments, and its value is filled in for you."
    return [Section("secrets", listing and f"{advice}\n{listing}", 2_000)]


async def _usable(tx: Tx, run: Run) -> dict[str, vault.Secret]:
    """An agent's own bot tokens are for its adapters alone."""
    known = await vault.of_owners(tx, run.workspace.providers)
    return {name: each for name, each in known.items() if each.destination not in TOKENS}
