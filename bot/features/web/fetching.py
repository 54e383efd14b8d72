"""The `web_fetch` tool, which reads a web page as text."""

import asyncio
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from bot.features.secrets.access import keyring
from bot.runtime.blocking import in_daemon_thread
from bot.runtime.network import download
from bot.runtime.network.download import Page
from bot.turns.run import Run
from bot.turns.tools import Reach, Result, tool
from context.errors import Refusal
from context.secrets.vault import REFERENCE

_PART_CHARS = 15_000
_TEXT_KINDS = ("json", "xml", "javascript", "yaml")
_SECRET_AS_HOST = (
    "A secret cannot be part of a host's name, or a whole address. Write out https://HOST/, and "
    "put the secret in the path, the query or the header."
)


@tool(reach=Reach.READS_OUTSIDE)
async def web_fetch(run: Run, url: str, start: int = 0, header: str = "") -> Result:
    """Read a web page, from character start. header is Name: value."""
    if REFERENCE.match(url.strip()):
        raise Refusal(_SECRET_AS_HOST)
    # Fix the host before filling in secrets, since each secret may go to one host only.
    keys = await keyring(run, download.parse(REFERENCE.sub("-", url)).host or "")
    filled = keys.fill(url, partial(quote, safe=""))
    if download.parse(filled).host != keys.destination:
        raise Refusal(_SECRET_AS_HOST)
    name, _, value = header.partition(":")
    if header and (not value.strip() or name.strip().lower() == "host"):
        raise Refusal('Write the header as "Name: value". It cannot be Host.')
    page = await download.download(
        filled,
        run.services.settings.allowed_hosts,
        {name.strip(): keys.fill(value.strip())} if header else {},
        has_secret=bool(REFERENCE.search(url + header)),
    )
    try:
        async with asyncio.timeout(download.SECONDS):
            text = keys.hide(await in_daemon_thread(lambda: _readable(page, keys.hide)))
    except TimeoutError:
        raise Refusal("The page is too intricate to turn into text.") from None
    start = max(start, 0)
    end = start + _PART_CHARS
    more = f"\n[{len(text):,} characters in all; the rest is from start={end}]"
    return Result(text[start:end] + more * (end < len(text)))


def _readable(page: Page, hide: Callable[[str], str]) -> str:
    """Turn a downloaded page into text, or HTML into Markdown. `hide` masks secrets."""
    if not page.kind.startswith("text/") and not page.kind.endswith(_TEXT_KINDS):
        raise Refusal(f"That is {page.kind[:60]}, which cannot be read as text.")
    try:
        text = page.data.decode(page.charset or "utf-8", errors="replace")
    except (LookupError, UnicodeError):
        raise Refusal("The page names a character set that does not exist.") from None
    if "html" not in page.kind:
        return text
    import trafilatura

    # Given bytes, the library reads the page's own charset. Secrets are masked first, since
    # Markdown's escapes would stop them from being recognised.
    source = hide(text) if page.charset or hide(text) != text else page.data
    found = trafilatura.extract(
        source, output_format="markdown", include_links=True, favor_recall=True
    )
    return found or trafilatura.html2txt(source) or "The page has no readable text."
