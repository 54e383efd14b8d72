"""The Slack adapter."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator

import aiohttp
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from adapters.errors import BadCredentials, PlatformError
from adapters.health import Health
from adapters.messages import Address, Outgoing, Profile, Sent
from adapters.protocol import Receiver, native_id
from adapters.slack import mrkdwn, posting
from adapters.slack.events import Payload, Reader, is_direct
from adapters.slack.failures import translated

log = logging.getLogger(__name__)
_ANYTHING = re.compile(".*")


class SlackAdapter:
    platform = "slack"
    webhook_path = ""

    def __init__(
        self,
        bot_token: str,
        app_token: str,
        api_url: str | None = None,
        *,
        timeout: float = 30,
        ping_interval: float = 5,
    ) -> None:
        self.health = Health()
        self._app_token = app_token
        self._ping_interval = ping_interval
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=timeout, connect=timeout / 2)
        )
        # The SDK's own retry would post a second copy after a dropped connection.
        self._client = AsyncWebClient(
            bot_token, api_url or AsyncWebClient.BASE_URL, session=self._session, retry_handlers=[]
        )
        self._reader = Reader("")
        self._homes: set[str] = set()
        self._socket_url = ""

    async def connect(self) -> str:
        setting = "SLACK_BOT_TOKEN"
        try:
            with translated():
                me = await self._client.auth_test()
                self._reader = Reader(me["user_id"])
                self._homes = set(filter(None, [me.get("team_id"), me.get("enterprise_id")]))
                setting = "SLACK_APP_TOKEN"
                opened = await self._client.apps_connections_open(app_token=self._app_token)
        except BadCredentials as error:
            raise BadCredentials(f"{error}. Check {setting}.") from error
        self._socket_url = opened["url"]
        return self._reader.account

    async def listen(self, receive: Receiver) -> None:
        handler = AsyncSocketModeHandler(
            self._app(receive), self._app_token, ping_interval=self._ping_interval
        )
        handler.client.wss_uri = self._socket_url
        try:
            await handler.connect_async()  # type: ignore[no-untyped-call]
            await asyncio.Event().wait()
        finally:
            await handler.close_async()  # type: ignore[no-untyped-call]

    async def close(self) -> None:
        await self._session.close()

    def send(self, to: Address, message: Outgoing) -> AsyncIterator[Sent]:
        return posting.send(self._client, to, message)

    async def edit(self, to: Address, message_id: str, markdown: str) -> None:
        text = mrkdwn.to_parts(markdown, mrkdwn.TEXT_LIMIT)[0]
        with translated():
            # Editing needs the direct chat's own id, where posting takes the person's.
            chat = (
                to.chat
                if to.chat[0] not in "UW"
                else (await self._client.conversations_open(users=to.chat))["channel"]["id"]
            )
            await self._client.chat_update(channel=chat, ts=message_id, text=text)

    async def typing(self, to: Address) -> None:
        # Slack has a status for threads, and nothing for the top level.
        if to.thread:
            with translated():
                await self._client.assistant_threads_setStatus(
                    channel_id=to.chat, thread_ts=to.thread, status="is thinking…"
                )

    def draft_pause(self, to: Address) -> float | None:
        return None

    async def profile(self, person: str) -> Profile:
        with translated():
            answer = await self._client.users_info(user=native_id(person), include_locale=True)
        user = answer["user"]
        details = user.get("profile", {})
        name = user.get("real_name") or details.get("real_name") or details.get("display_name")
        return Profile(name or user.get("name", ""), user.get("locale", ""), user.get("tz") or "")

    async def is_member(self, room: str, person: str) -> bool:
        with translated():
            user = (await self._client.users_info(user=native_id(person)))["user"]
            if self._is_outsider(user):
                return False
            pages = await self._client.conversations_members(channel=native_id(room), limit=1000)
            async for page in pages:
                if native_id(person) in page["members"]:
                    return True
        return False

    def _is_outsider(self, user: Payload) -> bool:
        marked = any(
            map(user.get, ("is_restricted", "is_ultra_restricted", "is_stranger", "deleted"))
        )
        homes = {user.get("team_id"), (user.get("enterprise_user") or {}).get("enterprise_id")}
        return marked or bool(homes - {None} and not homes & self._homes)

    def _app(self, receive: Receiver) -> AsyncApp:
        async def authorize() -> AuthorizeResult:
            return AuthorizeResult(
                enterprise_id=None,
                team_id=None,
                bot_token=self._client.token,
                bot_user_id=self._reader.bot_user,
            )

        async def on_event(event: Payload) -> None:
            said = event["type"] in ("message", "app_mention") and self._reader.message(event)
            if said and said.text:
                await receive(said)

        async def on_command(command: Payload, ack: AsyncAck) -> None:
            if channel := await self._reply_channel(command):
                await receive(self._reader.command(command, channel))
                await ack()
            else:
                await ack(
                    f"I'm not in this channel. Add me with `/invite <@{self._reader.bot_user}>`."
                )

        async def on_press(body: Payload, ack: AsyncAck) -> None:
            await receive(self._reader.press(body))
            await ack()

        # Bolt then acknowledges after the listener, and not at all if it raises.
        app = AsyncApp(
            client=self._client,
            authorize=authorize,
            process_before_response=True,
            request_verification_enabled=False,
            logger=logging.getLogger("slack_bolt"),
        )
        # An event with no listener is never acknowledged, and Slack would keep sending it.
        app.event(_ANYTHING)(on_event)
        app.command(_ANYTHING)(on_command)
        app.action(re.compile(f"^{posting.BUTTON_ACTION}"))(on_press)
        return app

    async def _reply_channel(self, command: Payload) -> str | None:
        """A command can be typed where we cannot post: between two people, or in any channel."""
        channel: str = command["channel_id"]
        try:
            with translated():
                if is_direct(channel):
                    ours = await self._client.conversations_open(users=command["user_id"])
                    return str(ours.get("channel", {"id": channel})["id"])
                about = await self._client.conversations_info(channel=channel)
        except PlatformError as error:
            return None if "channel_not_found" in str(error) else channel
        return channel if about.get("channel", {"id": channel}).get("is_member", True) else None
