"""Hands each platform's settings to its own checks. An SDK is imported only if it is used."""

from collections.abc import AsyncIterator

from adapters.diagnostics import Diagnostic
from bot.settings import Settings


async def check_slack(settings: Settings) -> AsyncIterator[Diagnostic]:
    if settings.slack_bot_token or settings.slack_app_token:
        from adapters.slack import diagnostics

        url = settings.slack_api_url
        for finding in await diagnostics.check_bot_token(settings.slack_bot_token, url):
            yield finding
        yield await diagnostics.check_events(
            settings.slack_app_token, settings.slack_signing_secret, url
        )


async def check_telegram(settings: Settings) -> AsyncIterator[Diagnostic]:
    if settings.telegram_bot_token:
        from adapters.telegram import diagnostics

        for finding in await diagnostics.check(
            settings.telegram_bot_token, settings.telegram_api_url, settings.telegram_webhook_url
        ):
            yield finding
