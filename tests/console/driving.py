"""An operator at the console, over plain HTTP or in headless Chromium."""

import html
import re
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
from playwright.async_api import async_playwright

CHROMIUM = Path("/usr/bin/chromium")


class Operator:
    def __init__(self, bot, address):
        self.bot = bot
        self.address = address
        self.http = httpx.AsyncClient(base_url=address, trust_env=False, timeout=60)

    async def link(self):
        return (await self.bot.cli("console", "--name", "ops")).strip()

    async def sign_in(self):
        page = await self.http.get(await self.link(), follow_redirects=True)
        self.csrf = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
        return self

    async def read(self, path, status=200):
        """What a page says, without its markup."""
        response = await self.http.get(path)
        assert response.status_code == status, words_of(response)
        return words_of(response)

    async def submit(self, path, status=200, files=None, **fields):
        """Send a form, and return what the page that follows says."""
        data = {"csrf": self.csrf, **fields}
        response = await self.http.post(path, data=data, files=files, follow_redirects=True)
        assert response.status_code == status, words_of(response)
        return words_of(response)

    def id_of(self, name):
        """By handle, project name or agent key."""
        ((found,),) = self.bot.sql(
            "SELECT owner_id FROM identities WHERE handle = ? UNION "
            "SELECT id FROM projects WHERE name = ? UNION SELECT id FROM agents WHERE key = ?",
            *[name] * 3,
        )
        return found

    def last_turn(self, kind="chat"):
        return self.bot.sql("SELECT max(id) FROM turns WHERE kind = ?", kind)[0][0]

    def audited(self):
        mine = "SELECT action, subject FROM audit WHERE actor = 'ops (console)' ORDER BY id"
        return [entry for entry in self.bot.sql(mine) if entry[0] != "signed in"]


def words_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())


@asynccontextmanager
async def operating(bot):
    operator = Operator(bot, await bot.serve_http())
    async with operator.http:
        yield await operator.sign_in()


@asynccontextmanager
async def chromium():
    # The browser may resolve no name, so it reaches only the bot under test.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=[offline])
        try:
            yield browser
        finally:
            await browser.close()
