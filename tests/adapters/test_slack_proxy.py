"""Every request to Slack follows the environment's proxy settings."""

import os

import aiohttp
import pytest
from aiohttp import web

from adapters.messages import Attachment
from adapters.slack import diagnostics
from tests.fakes.wire import Fake


class Proxy(Fake):
    """Passes requests on to one fake, and keeps their paths. It carries no sockets."""

    def __init__(self, target):
        super().__init__()
        self.target, self.paths = target, []
        self.app.router.add_route("*", "/{path:.*}", self._pass_on)

    async def _pass_on(self, request):
        self.paths.append(request.path)
        self.changed()
        if request.path == "/socket":
            return web.Response(status=502)
        url, body = self.target.url + str(request.rel_url), await request.read()
        async with aiohttp.request(request.method, url, data=body, headers=request.headers) as got:
            return web.Response(body=await got.read(), content_type=got.content_type)


@pytest.fixture
async def proxy(slack):
    async with Proxy(slack).serving() as fake:
        os.environ["HTTPS_PROXY"] = fake.url
        yield fake


async def check_tokens(slack):
    bot_token, app_token, url = slack.settings.values()
    found = await diagnostics.check_bot_token(bot_token, url)
    found.append(await diagnostics.check_events(app_token, "", url))
    assert "can open Socket Mode" in str(found) and "The bot is @" in str(found)
    assert await diagnostics.member_name(bot_token, url, "U1")


async def exchange_files(slack, rig):
    shared = [slack.file("a.txt", b"words", "text/plain")]
    said = await rig.adapter._reader.message(slack.message(1, "", files=shared))
    assert await rig.adapter.download(said.media[0], 100) == b"words"
    await rig.send(rig.direct(), "here", attachment=Attachment("b.txt", b"more"))
    assert any(post.file for post in slack.posts)


@pytest.mark.parametrize(
    ("name", "hosts"),
    [("NO_PROXY", "example.org, 127.0.0.1"), ("no_proxy", "127.0.0.1:{port}"), ("NO_PROXY", "*")],
)
async def test_a_host_in_no_proxy_is_reached_directly(slack, proxy, start, name, hosts):
    os.environ[name] = hosts.format(port=slack.url.rpartition(":")[2])
    await check_tokens(slack)
    assert not proxy.paths
    rig = await start(slack)
    await slack.send(1, "hello")
    await exchange_files(slack, rig)
    assert not proxy.paths


async def test_any_other_host_is_reached_through_the_proxy(slack, proxy, start):
    os.environ["NO_PROXY"] = "example.org"
    await check_tokens(slack)
    assert proxy.paths == ["/api/auth.test", "/api/apps.connections.open", "/api/users.info"]
    await exchange_files(slack, await start(slack))
    await proxy.until(lambda: "/socket" in proxy.paths)
    assert {"api", "files", "upload", "socket"} == {path.split("/")[1] for path in proxy.paths}
