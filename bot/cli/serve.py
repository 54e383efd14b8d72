"""`kithbot serve`."""

import gc
import logging

import click
from filelock import Timeout

from adapters.protocol import Adapter
from bot.app import connected, running
from bot.cli.common import run
from bot.cli.launch import check_model, prepare, station_lock, until_terminated
from bot.features import FEATURES
from bot.settings import Settings
from bot.web.server import serving
from context import status
from context.clock import Clock
from context.errors import Refusal

log = logging.getLogger(__name__)
STATION = "serve"


@click.command()
def serve() -> None:
    """Run the bot in Slack and Telegram, whichever have tokens."""
    settings = prepare("INFO")
    _check_tokens(settings)
    try:
        held = station_lock(settings, STATION).acquire(timeout=0)
    except Timeout:
        raise Refusal(
            f"Another `kithbot serve` is already running on {settings.database_path.parent}. "
            "Stop it first, or set another KITHBOT_HOME."
        ) from None
    with held:
        check_model(settings)
        run(until_terminated(_serve(settings)))
    log.info("Stopped")


def _check_tokens(settings: Settings) -> None:
    if not settings.has_platform:
        raise Refusal(
            "No platform is set up. Set TELEGRAM_BOT_TOKEN, or SLACK_BOT_TOKEN and "
            "SLACK_APP_TOKEN, in .env; or try `kithbot chat`."
        )
    if bool(settings.slack_bot_token) != bool(settings.slack_app_token):
        raise Refusal("Slack needs both SLACK_BOT_TOKEN (xoxb-…) and SLACK_APP_TOKEN (xapp-…).")


async def _serve(settings: Settings) -> None:
    async with running(settings, STATION, Clock(settings.zone)) as services:
        await services.gateway.warm_up()
        # Importing litellm leaves a great many objects that every collection would scan.
        gc.freeze()
        log.info("Data is in %s; access is %s", settings.database_path.parent, settings.access)
        if settings.gist_id or settings.supabase_url:
            async with services.db.write() as tx:
                await status.plan_sync(tx)
        async with connected(services, _platforms(settings)) as listening, serving(services):
            await listening


def _platforms(settings: Settings) -> list[Adapter]:
    """Each SDK is imported only if it is used."""
    platforms: list[Adapter] = []
    if settings.slack_bot_token:
        from adapters.slack.adapter import SlackAdapter

        platforms.append(
            SlackAdapter(settings.slack_bot_token, settings.slack_app_token, settings.slack_api_url)
        )
    if settings.telegram_bot_token:
        from adapters.telegram.adapter import TelegramAdapter

        menu = {name: each.summary for name, each in FEATURES.commands.items() if not each.admin}
        platforms.append(
            TelegramAdapter(settings.telegram_bot_token, settings.telegram_api_url, menu)
        )
    return platforms
