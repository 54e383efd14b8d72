"""The `kithbot console` command, which prints a sign-in link or signs everyone out."""

import click
import httpx
from yarl import URL

from bot.operator.cli.common import remark, transact
from bot.operator.server.address import DEPLOYMENT_HEADER, LISTENING_AT, local_url
from bot.settings import Settings, load_settings
from context.clock import in_words
from context.errors import Refusal
from context.operator import audit, logins
from context.storage import meta
from context.storage.database import Tx
from context.text import excerpt

_TIMEOUT_SECONDS = 10


@click.command()
@click.option(
    "--name",
    envvar=["SUDO_USER", "USER", "USERNAME"],
    default="operator",
    help="What the audit log calls whoever uses the link. Default: your login name.",
)
@click.option("--revoke", is_flag=True, help="End every login and unused link instead.")
def console(name: str, revoke: bool) -> None:
    """Print a one-time link to the running bot's web console."""
    if revoke:
        transact(_revoke)
        remark("Everyone is signed out of the console.")
        return
    address = _address(load_settings())
    token = transact(lambda tx: logins.new_link(tx, excerpt(name, 40) or "operator"))
    click.echo(str(address.with_path("/login").with_query(token=token)))
    remark(f"The link works once, within {in_words(logins.LINK_LASTS)}.")


async def _revoke(tx: Tx) -> None:
    await logins.end_all(tx)
    await audit.record(tx, audit.COMMAND_LINE, "signed everyone out", "console")


def _address(settings: Settings) -> URL:
    """The console's address: the configured one, or else the one where this bot answers."""
    if settings.console_url:
        return URL(settings.console_url)

    async def look_up(tx: Tx) -> tuple[str, str | None]:
        return await logins.ensure_deployment_id(tx), await meta.get(tx, LISTENING_AT)

    deployment, last_taken = transact(look_up)
    # With several workers, the one that started last may have stopped since.
    configured = [local_url(*settings.http)] if settings.http else []
    for address in dict.fromkeys([URL(last_taken), *configured] if last_taken else []):
        if _deployment_at(address) == deployment:
            return address
    raise Refusal(
        "This bot's console is not running. Start `kithbot serve`; if it is running, "
        "set KITHBOT_HTTP to a free address and restart it."
    )


def _deployment_at(address: URL) -> str | None:
    """The id of the bot that answers at an address, or None.

    Another program may have the port, and must not be handed the link.
    """
    try:
        answer = httpx.get(str(address / "login"), timeout=_TIMEOUT_SECONDS, trust_env=False)
    except httpx.HTTPError:
        return None
    deployment: str | None = answer.headers.get(DEPLOYMENT_HEADER)
    return deployment
