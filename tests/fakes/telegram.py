"""The Telegram Bot API."""

import itertools
import json
from contextlib import suppress

from aiohttp import web

from tests.fakes.platform import FakePlatform, Post

TOKEN = "4242:fake-telegram-token"
BOT = {"id": 4242, "is_bot": True, "first_name": "Kith", "username": "kith_bot"}
NAMES = {1: "Alice", 2: "Bob", 3: "Carol"}


def error(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return web.json_response(
        body | ({"parameters": parameters} if parameters else {}), status=status
    )


def user(number):
    return {"id": number, "is_bot": False, "first_name": NAMES.get(number, f"User{number}")}


def _chat(chat_id):
    if int(chat_id) < 0:
        return {"id": int(chat_id), "type": "supergroup", "title": "Team"}
    return {"id": int(chat_id), "type": "private", "first_name": user(int(chat_id))["first_name"]}


class FakeTelegram(FakePlatform):
    name = "telegram"

    def __init__(self):
        super().__init__()
        self.app.router.add_post("/bot{token}/{method}", self._handle)
        self.unconfirmed = []
        self._ids = itertools.count(100)

    @property
    def settings(self):
        return {"TELEGRAM_BOT_TOKEN": TOKEN, "TELEGRAM_API_URL": self.url}

    def person(self, number):
        return f"telegram:{number}"

    def direct_chat(self, number):
        return str(number)

    def room_chat(self, number):
        return str(-1000 - number)

    def room(self, number):
        return f"telegram:{self.room_chat(number)}"

    def message(self, who, text, *, room=None, mention=True, at=None, **extra):
        if room and mention:
            text = f"@kith_bot {text}"
        return {
            "message_id": next(self._ids),
            "date": int((at or self.clock.now()).timestamp()),
            "chat": _chat(self.room_chat(room) if room else who),
            "from": user(who),
            "text": text,
        } | extra

    async def deliver(self, message):
        await self._update(message=message)

    async def send(self, who, text, **options):
        """Write to the bot, wait until that is acknowledged, and return the message's id."""
        await self.deliver(message := self.message(who, text, **options))
        return str(message["message_id"])

    def leave(self, message):
        """Queue a message without waiting, as when the bot is down."""
        self.unconfirmed.append(update := {"update_id": next(self._ids), "message": message})
        self.changed()
        return update

    async def press(self, who, post, label):
        message = {"message_id": int(post.id), "date": 1, "chat": _chat(post.chat), "from": BOT}
        query = {"id": str(next(self._ids)), "from": user(who), "chat_instance": "1"}
        await self._update(callback_query=query | {"message": message, "data": post.buttons[label]})

    async def _update(self, **content):
        self.unconfirmed.append(update := {"update_id": next(self._ids), **content})
        self.changed()
        await self.until(lambda: update not in self.unconfirmed)

    async def _handle(self, request):
        if request.match_info["token"] != TOKEN:
            return error(401, "Unauthorized")
        method, params = request.match_info["method"], dict(await request.post())

        async def perform():
            result = await getattr(self, f"_{method.lower()}", self._accept)(params)
            if isinstance(result, web.Response):
                return result
            return web.json_response({"ok": True, "result": result})

        return await self.respond(method, params, perform)

    async def _accept(self, params):
        return True

    async def _getme(self, params):
        return BOT

    async def _getchat(self, params):
        gifts = dict.fromkeys(["unlimited_gifts", "limited_gifts", "unique_gifts"], False)
        gifts |= {"premium_subscription": False, "gifts_from_channels": False}
        more = {"accent_color_id": 0, "max_reaction_count": 1, "accepted_gift_types": gifts}
        return _chat(params["chat_id"]) | more

    async def _getchatmember(self, params):
        inside = (params["chat_id"], self.person(params["user_id"])) in self.members
        return {"status": "member" if inside else "left", "user": user(int(params["user_id"]))}

    async def _getupdates(self, params):
        offset = int(params.get("offset", 0))
        self.unconfirmed = [u for u in self.unconfirmed if u["update_id"] >= offset]
        self.changed()
        with suppress(TimeoutError):
            await self.until(lambda: self.unconfirmed, int(params["timeout"]))
        return self.unconfirmed[:100]

    async def _sendmessage(self, params):
        text, entities = params["text"], json.loads(params.get("entities", "[]"))
        units = len(text.encode("utf-16-le")) // 2
        if not text.strip() or units > 4096:
            return error(400, "Bad Request: message is empty or too long")
        if len(entities) > 100 or any(e["offset"] + e["length"] > units for e in entities):
            return error(400, "Bad Request: can't parse entities")
        rows = json.loads(params.get("reply_markup", "{}")).get("inline_keyboard", [])
        buttons = {key["text"]: key["callback_data"] for row in rows for key in row}
        if any(len(data.encode()) > 64 for data in buttons.values()):
            return error(400, "Bad Request: BUTTON_DATA_INVALID")
        return self._post(params | {"entities": entities}, text, buttons=buttons)

    async def _editmessagetext(self, params):
        post = next(
            (p for p in self.posts if (p.chat, p.id) == (params["chat_id"], params["message_id"])),
            None,
        )
        if post is None:
            return error(400, "Bad Request: message to edit not found")
        if params["text"] == [post.text, *post.edits][-1]:
            return error(400, "Bad Request: message is not modified")
        post.edits.append(params["text"])
        return {"message_id": int(post.id), "date": 1, "chat": _chat(post.chat), "from": BOT}

    async def _senddocument(self, params):
        document = params["document"]
        return self._post(params, "", file=(document.filename, document.file.read()))

    def _post(self, params, text, **more):
        quoted = json.loads(params.get("reply_parameters", "{}")).get("message_id")
        post = Post(str(next(self._ids)), params["chat_id"], text, quoted and str(quoted), **more)
        post.raw = params
        self.posts.append(post)
        return {"message_id": int(post.id), "date": 1, "chat": _chat(post.chat), "from": BOT}
