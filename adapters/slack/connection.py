"""Keeps the connection to Slack open, and watches the bot's token.

The SDK's own socket client is not used, since it neither backs off nor reports its health.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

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
        """Stay connected until cancelled. `on_connected` runs whenever events start to arrive."""

        async def session() -> None:
            await self._check_token()
            await (
                self._over_socket(handle, on_connected)
                if self._app_token
                else self._over_http(on_connected)
            )

        try:
            await keep_connected("Slack", self._health, session)
        finally:
            await cancel_all(self._tasks)

    async def _check_token(self) -> None:
        with using("SLACK_BOT_TOKEN"):
            await self._client.auth_test()

    async def _pause_between_checks(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._recheck.wait(), _TOKEN_CHECK_SECONDS)
        self._recheck.clear()

    async def _over_http(self, on_connected: OnConnected) -> None:
        self._spawn(on_connected())
        while True:
            self._health.works()
            await self._pause_between_checks()
            await self._check_token()

    async def _over_socket(self, handle: Handler, on_connected: OnConnected) -> None:
        url = await self.socket_url()
        with translated():
            socket = await self._session.ws_connect(
                url,
                heartbeat=self._ping_interval,
                autoping=False,
                proxy=self._client.proxy,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )
        watch = asyncio.create_task(self._close_once_revoked(socket))
        try:
            with translated():
                await self._read(socket, handle, on_connected)
        finally:
            watch.cancel()
            await socket.close()

    async def _close_once_revoked(self, socket: Socket) -> None:
        """Close the socket if the bot token is revoked.

        It has its own token, so it would stay open.
        """
        while not socket.closed:
            await self._pause_between_checks()
            try:
                await self._check_token()
            except PlatformError as error:
                if isinstance(error, BadCredentials):
                    await socket.close()

    async def _read(self, socket: Socket, handle: Handler, on_connected: OnConnected) -> None:
        """Handle the socket's frames. Return when Slack asks for a new socket, every few hours."""
        async for frame in socket:
            if frame.type is WSMsgType.PING:
                await socket.pong(frame.data)
            elif frame.type is WSMsgType.PONG:
                self._health.works()
            elif frame.type is WSMsgType.TEXT:
                match frame.json():
                    case {"envelope_id": envelope, "payload": payload}:
                        self._spawn(_answer(socket, envelope, payload, handle))
                    case {"type": "hello"} as hello:
                        _warn_of_other_sockets(hello.get("num_connections", 1))
                        self._health.works()
                        self._spawn(on_connected())
                    case {"type": "disconnect", "reason": "link_disabled"}:
                        raise NotSent("Socket Mode is turned off in the app's settings")
                    case {"type": "disconnect", "reason": "warning" | "refresh_requested"}:
                        if self._tasks:
                            await asyncio.wait(self._tasks, timeout=_ACK_SECONDS)
                        return
        raise NotSent("the socket was closed, or stopped answering pings")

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
