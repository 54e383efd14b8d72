"""Finds the named secrets that a run may use. The model is told only their names."""

from collections.abc import Collection

from bot.features.accounts import agenda, mail
from bot.features.agents.bots import TOKENS
from bot.turns.calls.policy import tools_on_offer
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from context.errors import Refusal
from context.secrets import vault
from context.secrets.vault import Keyring
from context.storage.database import Tx

_ACCOUNTS = (agenda.SECRET, mail.SECRET)


async def keyring(run: Run, destination: str) -> Keyring:
    """Return the run's secrets, ready to be filled into a request to `destination`."""
    async with run.services.db.read() as tx:
        return Keyring(run.services.vault, await _usable(tx, run), destination)


async def secret_names(tx: Tx, run: Run) -> list[Section]:
    """Build the prompt section that names the secrets which this run's tools can send."""
    if not (known := (await _usable(tx, run)).values()):
        return []
    tools = {each.name for each in await tools_on_offer(tx, run)}
    listing = "\n".join(
        f"- {{{{secret:{each.name}}}}} for {each.destination}"
        for each in known
        if _can_be_sent(run, each, tools)
    )
    advice = (
        "Write one of these in a tool's arguments, and its value is filled in for you. Each goes "
        "only to the host or server beside it."
    )
    return [Section("secrets", listing and f"{advice}\n{listing}", 2_000)]


def _can_be_sent(run: Run, secret: vault.Secret, tools: Collection[str]) -> bool:
    try:
        value = run.services.vault.unseal(secret.sealed)
    except Refusal:
        return False
    if secret.destination.startswith("mcp:"):
        server = secret.destination.removeprefix("mcp:")
        return any(name.startswith(f"{server}__") for name in tools)
    # A mailbox is not reached over the web, and `web_fetch` takes no secret as its address.
    is_address = value.lower().startswith(
        (f"https://{secret.destination}", f"http://{secret.destination}")
    )
    return "web_fetch" in tools and not is_address and secret.name not in _ACCOUNTS


async def _usable(tx: Tx, run: Run) -> dict[str, vault.Secret]:
    """Load the run's secrets by name, except the agent's bot tokens, which only adapters use."""
    known = await vault.of_owners(tx, run.workspace.providers)
    return {name: each for name, each in known.items() if each.destination not in TOKENS}
