"""The checks on every console request: the Host header, the login, and a form's token."""

import logging
from collections.abc import Awaitable, Callable
from secrets import compare_digest

from aiohttp import web
from yarl import URL

from bot.operator.console.privacy import Locked
from bot.operator.console.rendering import render
from bot.operator.console.visit import NotFound, Route, Visit
from bot.operator.server.address import DEPLOYMENT_HEADER
from bot.settings import Settings
from bot.turns.services import Services
from context.errors import Refusal
from context.operator import logins

log = logging.getLogger(__name__)

Plain = Callable[[web.Request], Awaitable[web.StreamResponse]]
MAX_FORM_MEGABYTES = 64
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def _host_of(address: str) -> str | None:
    try:
        return URL(address).host
    except ValueError:
        return None


def _is_ours(settings: Settings, address: str) -> bool:
    """Whether an address names this console's host.

    Any port will do, since a tunnel or a container may change it.
    """
    ours = {*_LOOPBACK, settings.http and settings.http[0], _host_of(settings.console_url or "")}
    return _host_of(address) in ours - {None, "0.0.0.0", "::"}


def _cookie_name(request: web.Request) -> str:
    """The login cookie's name, which includes the port.

    Cookies ignore ports, so two bots on one machine would otherwise sign each other out.
    """
    return f"kithbot_{request.url.port}"


def _refused(status: int, reason: str) -> web.Response:
    page = render("refused.html", reason=reason)
    return web.Response(text=page, status=status, content_type="text/html")


def checked(services: Services, handle: Plain) -> Plain:
    """Wrap a handler so that it refuses a foreign Host, and add the security headers.

    A web page can reach loopback by pointing its own name there, and then sends that name as Host.
    """

    async def check(request: web.Request) -> web.StreamResponse:
        response: web.StreamResponse
        if _is_ours(services.settings, f"//{request.headers.get('Host', '')}"):
            response = await handle(request)
        else:
            advice = "The console does not answer to this name. To use it, set KITHBOT_CONSOLE_URL."
            response = web.Response(status=403, text=advice)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return check


async def sign_in(services: Services, request: web.Request) -> web.Response:
    """Exchange a sign-in link for a cookie, and redirect to get its token out of the address."""
    async with services.db.read() as tx:
        deployment = await logins.deployment_id(tx)
        current = await logins.find(tx, request.cookies.get(_cookie_name(request), ""))
    login = None
    if token := request.query.get("token"):
        async with services.db.write() as tx:
            login = await logins.redeem(tx, token)
    if not (login or current):
        response = _refused(401, "used" if token else "visitor")
        response.headers[DEPLOYMENT_HEADER] = deployment
        return response
    response = web.Response(status=303, headers={"Location": "/"})
    if login:
        public = URL(services.settings.console_url or "")
        response.set_cookie(
            _cookie_name(request),
            login.token,
            max_age=int(logins.LOGIN_LASTS.total_seconds()),
            httponly=True,
            secure=public.scheme == "https" and request.url.host == public.host,
            # Strict would lose the cookie on the redirect after a click on another site.
            samesite="Lax",
        )
    return response


async def admit(services: Services, route: Route, request: web.Request) -> web.Response:
    """Check the login and any form, run the route, and turn an error into a page."""
    token = request.cookies.get(_cookie_name(request), "")
    async with services.db.read() as tx:
        login = await logins.find(tx, token)
    if login is None:
        return _refused(401, "expired" if token else "visitor")
    visit = Visit(request, services, login)
    try:
        if route.method == "POST" and not await _take_form(visit):
            return _refused(403, "form")
        return await _answer(route, visit)
    except Locked as locked:
        return visit.show("locked.html", 403, locked=locked)
    except NotFound:
        return visit.show("problem.html", 404, title="Not found")
    except Refusal as refusal:
        visit.error = str(refusal)
        return visit.show("problem.html", 400, title="That did not work")
    except Exception:
        log.exception("The console failed on %s %s", route.method, route.path)
        return visit.show("problem.html", 500, title="Something went wrong")
    finally:
        for upload in visit.uploads:
            upload.file.close()


async def _take_form(visit: Visit) -> bool:
    """Read the posted form, and return whether it came from one of this login's pages."""
    origin = visit.request.headers.get("Origin")
    if origin and not _is_ours(visit.services.settings, origin):
        return False
    # Only someone who is signed in may send this much.
    request = visit.request.clone(client_max_size=MAX_FORM_MEGABYTES << 20)
    try:
        posted = await request.post()
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(f"That is over the limit of {MAX_FORM_MEGABYTES} MB for one form.") from None
    except (ValueError, LookupError):
        raise Refusal("That form could not be read. Reload its page, and try again.") from None
    for name, value in posted.items():
        if isinstance(value, str):
            visit.form.add(name, value)
        elif isinstance(value, web.FileField):
            visit.uploads.append(value)
    given = visit.typed("csrf").encode(errors="replace")
    return compare_digest(given, visit.login.form_token.encode())


async def _answer(route: Route, visit: Visit) -> web.Response:
    """Run the route. If it refuses, show the page with its form again, with the reason."""
    try:
        return await route.handler(visit)
    except Refusal as refusal:
        if route.form_page is None:
            raise
        visit.error = str(refusal)
        return await route.form_page(visit)
