"""Registers a webhook with Telegram, and checks that its updates arrive."""

import asyncio
import hashlib
import hmac
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from telegram import Bot

from adapters.errors import NotSent, Rejected
from adapters.health import Health
from adapters.telegram.failures import translated
from adapters.telegram.updates import KINDS

PATH = "/telegram"
CHECK_SECONDS = 15.0
_RECENT = timedelta(minutes=2)


class Webhook:
    """One bot's webhook: its address, its secret and its health."""

    def __init__(self, bot: Bot, health: Health, url: str, secret: str | None) -> None:
        self._bot, self._health = bot, health
        self._url = url if urlsplit(url).path.strip("/") else url.rstrip("/") + PATH
        # Made from the token, so that every worker has the same one without being told.
        self._secret = secret or hashlib.sha256(f"webhook {bot.token}".encode()).hexdigest()
        self._registered = False

    def is_genuine(self, headers: Mapping[str, str]) -> bool:
        """Whether a request carries the secret that only Telegram was given."""
        given = headers.get("x-telegram-bot-api-secret-token", "")
        return given.isascii() and hmac.compare_digest(given.encode(), self._secret.encode())

    async def session(self, on_connected: Callable[[], Awaitable[None]]) -> None:
        """Keep the webhook registered, and check on it until a check fails."""
        await self._check()
        await on_connected()
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            await self._check()

    async def _check(self) -> None:
        with translated():
            info = await self._bot.get_webhook_info()
        failed_at = info.last_error_date
        if not self._registered or info.url != self._url:
            await self._register()
        # Telegram remembers its last error for good, so it counts only while updates wait.
        elif info.pending_update_count and failed_at and datetime.now(UTC) - failed_at < _RECENT:
            raise NotSent(f"Telegram cannot reach {self._url}: {info.last_error_message}")
        self._health.works()

    async def _register(self) -> None:
        try:
            with translated():
                await self._bot.set_webhook(
                    self._url, allowed_updates=KINDS, secret_token=self._secret
                )
        except Rejected as error:
            settings = "TELEGRAM_WEBHOOK_URL and TELEGRAM_WEBHOOK_SECRET"
            raise Rejected(f"{error}. Check {settings}.") from error
        self._registered = True
