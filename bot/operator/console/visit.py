"""A request from a signed-in operator, and how pages and forms declare their routes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import quote, unquote

from aiohttp import web
from multidict import MultiDict

from bot.operator.console.rendering import render
from bot.turns.services import Services
from context.operator import audit
from context.operator.logins import Login
from context.storage.database import Database, Tx
from context.text import excerpt

T = TypeVar("T")
_NOTICE = "kithbot_notice"
_NOTICE_CHARS = 300
_MOST_DIGITS = 12


class NotFound(Exception):
    """The address names something that does not exist, or no longer does."""


def found(thing: T | None) -> T:
    """Return the thing, or raise NotFound if it is None."""
    if thing is None:
        raise NotFound
    return thing


def whole_number(text: str) -> int | None:
    """The number that the text spells, or None if it is no number or too long for an id."""
    return int(text) if text.isdecimal() and len(text) <= _MOST_DIGITS else None


@dataclass
class Visit:
    """One request from a signed-in operator.

    After a refusal, `error` says why and `form` still has what was typed.
    """

    request: web.Request
    services: Services
    login: Login
    form: MultiDict[str] = field(default_factory=MultiDict)
    uploads: list[web.FileField] = field(default_factory=list)
    error: str = ""

    @property
    def db(self) -> Database:
        return self.services.db

    @property
    def page_number(self) -> int:
        return whole_number(self.asked("page")) or 1

    def id(self, name: str = "id") -> int:
        """An id from the path. Raises NotFound if it is not a number."""
        return found(whole_number(self.request.match_info[name]))

    def asked(self, name: str, *choices: str) -> str:
        """A value from the query string.

        One that is not among `choices` becomes the first choice.
        """
        value = self.request.query.get(name, "").strip()[:300]
        return value if not choices or value in choices else choices[0]

    def typed(self, name: str) -> str:
        """A value from the posted form, with the browser's CRLF line breaks turned into LF."""
        return self.form.get(name, "").replace("\r\n", "\n")

    async def record(self, tx: Tx, action: str, subject: str) -> None:
        """Add an entry to the audit log under this operator's name."""
        await audit.record(tx, self.login.actor, action, subject)

    def show(self, template: str, status: int = 200, **values: object) -> web.Response:
        """Render a page, with any notice that the previous action left."""
        tone, _, notice = unquote(self.request.cookies.get(_NOTICE, "")).partition(" ")
        text = render(template, clock=self.db.clock, visit=self, notice=notice, tone=tone, **values)
        status = 400 if self.error and status == 200 else status
        response = web.Response(text=text, status=status, content_type="text/html")
        if notice:
            response.del_cookie(_NOTICE)
        return response

    def done(self, address: str, notice: str = "", tone: str = "good") -> web.Response:
        """Redirect to a page, which shows the notice once.

        The notice travels in a cookie, so that no link can plant one.
        """
        response = web.Response(status=303, headers={"Location": address})
        if notice:
            text = quote(f"{tone} {excerpt(notice, _NOTICE_CHARS)}", safe="")
            response.set_cookie(_NOTICE, text, max_age=60, httponly=True, samesite="Strict")
        return response


def download(name: str, data: bytes, content_type: str) -> web.Response:
    """A response that the browser saves as a file."""
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    headers = {"Content-Disposition": disposition, "Content-Type": content_type}
    return web.Response(body=data, headers=headers)


Handler = Callable[[Visit], Awaitable[web.Response]]


@dataclass(frozen=True)
class Route:
    """A page or an action.

    `form_page` has the action's form, and is shown again after a refusal.
    """

    method: str
    path: str
    handler: Handler
    form_page: Handler | None = None


class Routes(list[Route]):
    """The routes of one part of the console.

    Declaring a route here is the only way into the console, so none can miss the guard.
    """

    def page(self, path: str) -> Callable[[Handler], Handler]:
        """Declare a page, which answers GET."""
        return self._adding("GET", path, None)

    def action(self, path: str, form_page: Handler | None = None) -> Callable[[Handler], Handler]:
        """Declare an action, which answers a form's POST."""
        return self._adding("POST", path, form_page)

    def _adding(
        self, method: str, path: str, form_page: Handler | None
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Route(method, path, handler, form_page))
            return handler

        return add
