"""Slack's Web API and Socket Mode."""

import itertools

from aiohttp import WSMsgType, web

from tests.fakes.platform import FakePlatform, Post
from tests.fakes.telegram import NAMES

BOT_TOKEN, APP_TOKEN, BOT = "xoxb-fake-bot-token", "xapp-fake-app-token", "UBOT"


def error(code, status=200, **headers):
    return web.json_response({"ok": False, "error": code}, status=status, headers=headers)


class FakeSlack(FakePlatform):
    name = "slack"

    def __init__(self):
        super().__init__()
        self.app.router.add_get("/socket", self._socket)
        self.app.router.add_post("/upload", self._upload)
        self.app.router.add_route("*", "/api/{method}", self._handle)
        self.sockets = []
        self.connections = 0
        self.acknowledged = set()
        self.mute = set()
        self._serial = itertools.count(1)
        self._uploaded = {}

    @property
    def settings(self):
        tokens = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
        return tokens | {"SLACK_API_URL": f"{self.url}/api/"}

    def person(self, number):
        return f"slack:U{number}"

    def direct_chat(self, number):
        return f"D{number}"

    def room_chat(self, number):
        return f"C{number}"

    def room(self, number):
        return f"slack:C{number}"

    def message(self, who, text, *, room=None, mention=True, at=None, **extra):
        return {
            "type": "message",
            "user": f"U{who}",
            "channel": f"C{room}" if room else f"D{who}",
            "channel_type": "channel" if room else "im",
            "ts": self._ts(at),
            "text": f"<@{BOT}> {text}" if room and mention else text,
        } | extra

    async def deliver(self, event, *, wait=True):
        payload = {"type": "event_callback", "team_id": "T1", "event": event}
        payload["event_id"] = f"Ev{next(self._serial)}"
        return await self._envelope("events_api", payload, wait)

    async def send(self, who, text, **options):
        """Write to the bot, wait until that is acknowledged, and return the message's id."""
        await self.deliver(event := self.message(who, text, **options))
        return event["ts"]

    async def slash(self, who, text, channel):
        command = {"command": "/kith", "text": text, "user_id": f"U{who}", "channel_id": channel}
        await self._envelope(
            "slash_commands", command | {"trigger_id": self._ts(), "team_id": "T1"}
        )

    async def press(self, who, post, label):
        elements = post.raw["blocks"][-1]["elements"]
        action = next(each for each in elements if each["text"]["text"] == label)
        body = {
            "type": "block_actions",
            "team": {"id": "T1"},
            "user": {"id": f"U{who}"},
            "channel": {"id": post.chat},
            "message": {"ts": post.id} | ({"thread_ts": post.root} if post.root else {}),
            "actions": [action | {"action_ts": self._ts()}],
        }
        await self._envelope("interactive", body)

    def _ts(self, at=None):
        return f"{int((at or self.clock.now()).timestamp())}.{next(self._serial):06}"

    async def _envelope(self, kind, payload, wait=True):
        envelope = f"envelope-{next(self._serial)}"
        socket = (await self.until(lambda: self.sockets))[-1]
        await socket.send_json({"type": kind, "envelope_id": envelope, "payload": payload})
        if wait:
            await self.until(lambda: envelope in self.acknowledged)
        return envelope

    async def _socket(self, request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(socket)
        self.connections += 1
        self.changed()
        try:
            async for frame in socket:
                if frame.type is WSMsgType.PING and socket not in self.mute:
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    self.acknowledged.add(frame.json()["envelope_id"])
                    self.changed()
        finally:
            self.sockets.remove(socket)
            self.changed()
        return socket

    async def _upload(self, request):
        self._uploaded["data"] = await request.read()
        return web.Response(text="OK")

    async def _handle(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        params = {**request.query, **await (request.json() if is_json else request.post())}
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return error("invalid_auth")

        async def perform():
            result = self._perform(method, params)
            return (
                error(result)
                if isinstance(result, str)
                else web.json_response(result | {"ok": True})
            )

        return await self.respond(method, params, perform)

    def _perform(self, method, params):
        match method:
            case "auth.test":
                return {"user_id": BOT, "bot_id": "B1", "team_id": "T1"}
            case "apps.connections.open":
                return {"url": f"{self.url.replace('http', 'ws')}/socket"}
            case "chat.postMessage":
                return self._post_message(params)
            case "chat.update":
                post = next(
                    (p for p in self.posts if (p.chat, p.id) == (params["channel"], params["ts"])),
                    None,
                )
                if post is None or not 0 < len(params["text"]) <= 4000:
                    return "message_not_found" if post is None else "msg_too_long"
                post.edits.append(params["text"])
                return {"ts": post.id}
            case "users.info":
                name = NAMES.get(int(params["user"][1:]), params["user"])
                return {"user": {"real_name": name, "tz": "Europe/Berlin", "locale": "de-DE"}}
            case "conversations.open":
                return {"channel": {"id": "D" + params["users"][1:]}}
            case "conversations.info":
                return {"channel": {"is_member": params["channel"] != "CELSEWHERE"}}
            case "conversations.members":
                inside = [p for chat, p in self.members if chat == params["channel"]]
                return {"members": [person.removeprefix("slack:") for person in inside]}
            case "conversations.history" | "conversations.replies":
                where = (params["channel"], params.get("ts"))
                posts = [post for post in self.posts if (post.chat, post.root) == where]
                return {"messages": [{"ts": p.id, "metadata": p.raw["metadata"]} for p in posts]}
            case "files.getUploadURLExternal":
                self._uploaded["name"] = params["filename"]
                return {"file_id": "F1", "upload_url": f"{self.url}/upload"}
            case "files.completeUploadExternal":
                file = (self._uploaded["name"], self._uploaded["data"])
                self.posts.append(
                    Post("", params["channel_id"], "", params.get("thread_ts"), file=file)
                )
                return {"files": [{"id": "F1"}]}
            case "assistant.threads.setStatus":
                return {}
        return "unknown_method"

    def _post_message(self, params):
        text, blocks = params.get("text", ""), params.get("blocks") or [{}]
        if not text.strip():
            return "no_text"
        if len(text) > 4000 or len(blocks[0].get("text", {}).get("text", "")) > 3000:
            return "msg_too_long"
        buttons = {each["text"]["text"]: each["value"] for each in blocks[-1].get("elements", [])}
        # A person's id stands for their direct chat.
        chat = params["channel"].replace("U", "D")
        self.posts.append(
            Post(self._ts(), chat, text, params.get("thread_ts"), buttons, raw=params)
        )
        return {"ts": self.posts[-1].id, "channel": chat}
