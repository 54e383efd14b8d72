"""Keeps the connection to Slack open, and watches the bot's token.

The SDK's own socket client is not used, since it neither backs off nor reports its health.
"""

import asyncio
import json
import logging
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Self, TypeVar

import aiohttp
from aiohttp import ClientWebSocketResponse as Socket
from aiohttp import WSMsgType
from slack_bolt.response import BoltResponse
from slack_sdk.web.async_client import AsyncWebClient

from adapters.cancelling import cancel_all
from adapters.errors import BadCredentials, NotSent, PlatformError
from adapters.health import Health
from adapters.reconnecting import keep_connected
from adapters.slack.directory import Payload
from adapters.slack.failures import translated, using

log = logging.getLogger(__name__)

Handler = Callable[[Payload], Awaitable[BoltResponse]]
OnConnected = Callable[[], Coroutine[Any, Any, None]]

_TOKEN_CHECK_SECONDS = 60
_ACK_SECONDS = 3
_RETRIED_FOR_SECONDS = 240
"""Slack repeats an HTTP request for five minutes, so a shorter break loses nothing."""

T = TypeVar("T")


class _Link:
    """One socket, and the task that reads it.

    `greeted` gets Slack's count of the app's sockets. `expiring` is set when Slack asks for a new
    one.
    """

    def __init__(self, socket: Socket, read: Callable[[Self], Coroutine[Any, Any, None]]) -> None:
        self.socket = socket
        self.greeted = asyncio.Future[int]()
        self.expiring = asyncio.Future[None]()
        self._reading = asyncio.create_task(read(self))

    @property
    def is_open(self) -> bool:
        return not (self.socket.closed or self._reading.done())

    async def until(self, news: asyncio.Future[T]) -> T:
        """Wait for `greeted` or `expiring`, or raise if the socket closes first."""
        either: list[asyncio.Future[Any]] = [news, self._reading]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if news.done():
            return news.result()
        self._reading.result()
        raise NotSent("the socket was closed, or stopped answering pings")

    async def close(self) -> None:
        try:
            await self.socket.close()
        finally:
            await cancel_all([self._reading])


class Connection:
    """The Socket Mode connection or, over HTTP, just the regular check of the token."""

    def __init__(
        self,
        client: AsyncWebClient,
        session: aiohttp.ClientSession,
        health: Health,
        app_token: str,
        ping_interval: float,
    ) -> None:
        self._client, self._session, self._health = client, session, health
        self._app_token = app_token
        self._ping_interval = ping_interval
        self._recheck = asyncio.Event()
        self._retried_until = -math.inf
        self._tasks: set[asyncio.Task[None]] = set()

    def recheck_token(self) -> None:
        """Check the token now.

        A revocation event may be about an older one, so it proves nothing.
        """
        self._recheck.set()

    async def socket_url(self) -> str:
        """Ask Slack for a Socket Mode address, which also tests the app token."""
        with using("SLACK_APP_TOKEN"):
            opened = await self._client.apps_connections_open(app_token=self._app_token)
        return str(opened["url"])

    async def keep_connected(self, handle: Handler, on_connected: OnConnected) -> None:
        """Stay connected until cancelled.

        `on_connected` runs at first, and after each break in which events may have been lost.
        """

        async def session() -> None:
            await self._check_token()
            await (
                self._over_socket(handle, on_connected)
                if self._app_token
                else self._over_http(on_connected)
            )

        self._retried_until = -math.inf
        try:
            await keep_connected("Slack", self._health, session)
        finally:
            await cancel_all(self._tasks)

    async def _check_token(self) -> None:
        """Check the bot token, and take Slack's time from the answer."""
        asked_at = time.monotonic()
        try:
            with using("SLACK_BOT_TOKEN"):
                answer = await self._client.auth_test()
        except BadCredentials:
            self._retried_until = -math.inf
            raise
        with suppress(ValueError):
            dates = (value for name, value in answer.headers.items() if name.lower() == "date")
            self._health.set_platform_time(parsedate_to_datetime(next(dates, "")), asked_at)

    async def _pause_between_checks(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_TOKEN_CHECK_SECONDS):
                await self._recheck.wait()
        self._recheck.clear()

    async def _over_http(self, on_connected: OnConnected) -> None:
        if time.monotonic() > self._retried_until:
            await on_connected()
        while True:
            self._retried_until = time.monotonic() + _RETRIED_FOR_SECONDS
            self._health.works()
            await self._pause_between_checks()
            await self._check_token()

    async def _over_socket(self, handle: Handler, on_connected: OnConnected) -> None:
        """Listen until the connection breaks.

        Slack asks for a new socket every few hours. That is opened before the old one is closed,
        so events always have somewhere to go.
        """
        links: list[_Link] = []
        watch = asyncio.create_task(self._close_once_revoked(links))
        try:
            while True:
                links.append(link := _Link(await self._open_socket(), partial(self._read, handle)))
                sockets = await link.until(link.greeted)
                *old, _ = links
                _warn_of_other_sockets(sockets - len(old))
                if not (sockets > 1 and old and old[0].is_open):
                    await on_connected()
                self._health.works()
                if old:
                    if self._tasks:
                        await asyncio.wait(self._tasks, timeout=_ACK_SECONDS)
                    await old[0].close()
                    del links[0]
                await link.until(link.expiring)
        finally:
            await cancel_all([watch])
            for link in links:
                await link.close()

    async def _open_socket(self) -> Socket:
        url = await self.socket_url()
        with translated():
            return await self._session.ws_connect(
                url,
                heartbeat=self._ping_interval,
                autoping=False,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )

    async def _close_once_revoked(self, links: Sequence[_Link]) -> None:
        """Close the sockets if the bot token is revoked.

        They have their own token, so they would stay open.
        """
        while True:
            await self._pause_between_checks()
            try:
                await self._check_token()
            except PlatformError as error:
                for link in list(links) if isinstance(error, BadCredentials) else ():
                    await link.socket.close()

    async def _read(self, handle: Handler, link: _Link) -> None:
        """Handle a socket's frames until it closes."""
        socket = link.socket
        with translated():
            async for frame in socket:
                if frame.type is WSMsgType.PING:
                    await socket.pong(frame.data)
                if frame.type in (WSMsgType.PING, WSMsgType.PONG):
                    # Catching up starts from the last `works`, so that must not pass an event
                    # that is still being stored.
                    if link.greeted.done() and not self._tasks:
                        self._health.works()
                elif frame.type is WSMsgType.TEXT:
                    match frame.json():
                        case {"envelope_id": envelope, "payload": payload}:
                            self._spawn(_answer(socket, envelope, payload, handle))
                        case {"type": "hello"} as hello if not link.greeted.done():
                            link.greeted.set_result(hello.get("num_connections", 1))
                        case {"type": "disconnect", "reason": "link_disabled"}:
                            raise NotSent("Socket Mode is turned off in the app's settings")
                        case {"type": "disconnect", "reason": "warning" | "refresh_requested"}:
                            if not link.expiring.done():
                                link.expiring.set_result(None)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                log.error("Could not take in an event from Slack", exc_info=error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)


async def _answer(socket: Socket, envelope: str, payload: Payload, handle: Handler) -> None:
    """Handle one envelope, and acknowledge it only if that succeeded."""
    response = await handle(payload)
    if response.status == 200:
        reply = {"payload": json.loads(response.body)} if response.body else {}
        # Slack sends it again if the socket has gone.
        with suppress(ConnectionError):
            await socket.send_json({"envelope_id": envelope, **reply})


def _warn_of_other_sockets(connections: int) -> None:
    if connections > 1:
        log.warning(
            "Slack counts %d sockets for this app, and gives each event to only one. "
            "If another program uses SLACK_APP_TOKEN, stop it.",
            connections,
        )
