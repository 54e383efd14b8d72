"""The `web_fetch` tool, which reads a web page as text."""

from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from bot.features.secrets.access import keyring
from bot.features.web.extracting import main_text
from bot.runtime.network import download
from bot.runtime.network.download import Page
from bot.turns.calls import addresses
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


@tool(reach=Reach.READS_OUTSIDE, guarded=addresses.composed)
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
    text = keys.hide(await _readable(run, page, keys.hide))
    start = max(start, 0)
    end = start + _PART_CHARS
    more = f"\n[{len(text):,} characters in all; the rest is from start={end}]"
    return Result(text[start:end] + more * (end < len(text)))


async def _readable(run: Run, page: Page, hide: Callable[[str], str]) -> str:
    """Turn a downloaded page into text, or HTML into Markdown. `hide` masks secrets."""
    if not page.kind.startswith("text/") and not page.kind.endswith(_TEXT_KINDS):
        raise Refusal(f"That is {page.kind[:60]}, which cannot be read as text.")
    try:
        text = page.data.decode(page.charset or "utf-8", errors="replace")
    except (LookupError, UnicodeError):
        raise Refusal("The page names a character set that does not exist.") from None
    if "html" not in page.kind:
        return text
    # Secrets are masked first: the child must not see them, and Markdown's escapes would stop them
    # from being recognised.
    hidden = hide(text)
    source = hidden if page.charset or hidden != text else page.data
    queue, name = run.services.conversions, "The page"
    async with queue.place("this page", run.speaker.id, run.conversation.owner_id):
        return await queue.convert(name, main_text, source)
