"""Stays in touch with Slack. The SDK's own socket neither backs off nor says how it is doing."""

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
from adapters.reconnecting import keep_up
from adapters.slack.directory import Payload
from adapters.slack.failures import translated, using

log = logging.getLogger(__name__)

Handler = Callable[[Payload], Awaitable[BoltResponse]]
Greeter = Callable[[], Coroutine[Any, Any, None]]

_TOKEN_CHECK_SECONDS = 60
_ACK_SECONDS = 3


class Connection:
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
        self._doubted = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    def doubt_token(self) -> None:
        """Word of a revocation may be about an earlier token, so it only prompts a check."""
        self._doubted.set()

    async def socket_url(self) -> str:
        with using("SLACK_APP_TOKEN"):
            opened = await self._client.apps_connections_open(app_token=self._app_token)
        return str(opened["url"])

    async def keep_up(self, handle: Handler, greet: Greeter) -> None:
        """`greet` runs whenever events begin to flow."""

        async def session() -> None:
            await self._check_token()
            await (self._over_socket(handle, greet) if self._app_token else self._over_http(greet))

        try:
            await keep_up("Slack", self._health, session)
        finally:
            await cancel_all(self._tasks)

    async def _check_token(self) -> None:
        with using("SLACK_BOT_TOKEN"):
            await self._client.auth_test()

    async def _pause_between_checks(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._doubted.wait(), _TOKEN_CHECK_SECONDS)
        self._doubted.clear()

    async def _over_http(self, greet: Greeter) -> None:
        self._spawn(greet())
        while True:
            self._health.works()
            await self._pause_between_checks()
            await self._check_token()

    async def _over_socket(self, handle: Handler, greet: Greeter) -> None:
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
                await self._read(socket, handle, greet)
        finally:
            watch.cancel()
            await socket.close()

    async def _close_once_revoked(self, socket: Socket) -> None:
        """The socket has a token of its own, and outlives the bot's."""
        while not socket.closed:
            await self._pause_between_checks()
            try:
                await self._check_token()
            except PlatformError as error:
                if isinstance(error, BadCredentials):
                    await socket.close()

    async def _read(self, socket: Socket, handle: Handler, greet: Greeter) -> None:
        """Returns if Slack asks for a new socket, as it does every few hours."""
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
                        _warn_of_rivals(hello.get("num_connections", 1))
                        self._health.works()
                        self._spawn(greet())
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
    response = await handle(payload)
    if response.status == 200:
        reply = {"payload": json.loads(response.body)} if response.body else {}
        # Slack sends it again if the socket has gone.
        with suppress(ConnectionError):
            await socket.send_json({"envelope_id": envelope, **reply})


def _warn_of_rivals(connections: int) -> None:
    if connections > 1:
        log.warning(
            "Slack counts %d sockets for this app, and gives each event to only one. "
            "If another program uses SLACK_APP_TOKEN, stop it.",
            connections,
        )
