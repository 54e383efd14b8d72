"""Makes an adapter for each platform that has its tokens."""

from adapters.protocol import Adapter
from bot.settings import Settings
from bot.wiring import plugins


def platforms_for(settings: Settings) -> list[Adapter]:
    """Each SDK is imported only if it is used."""
    platforms: list[Adapter] = []
    if settings.slack_bot_token:
        from adapters.slack.adapter import SlackAdapter

        platforms.append(
            SlackAdapter(
                settings.slack_bot_token,
                settings.slack_app_token,
                settings.slack_api_url,
                signing_secret=settings.slack_signing_secret,
            )
        )
    if settings.telegram_bot_token:
        from adapters.telegram.adapter import TelegramAdapter

        everyones = (
            c for c in plugins.features().commands.values() if not (c.admin or c.staff_room)
        )
        menu = {each.name: each.summary for each in everyones}
        platforms.append(
            TelegramAdapter(
                settings.telegram_bot_token,
                settings.telegram_api_url,
                menu,
                webhook_url=settings.telegram_webhook_url,
                webhook_secret=settings.telegram_webhook_secret,
            )
        )
    return platforms
