"""Downloads a web address through the guard, with limits on size and time."""

import asyncio
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from bot.runtime.network import guard
from context.errors import Refusal

SECONDS = 20
MAX_BYTES = 5_000_000
_REDIRECTS = 5


@dataclass(frozen=True)
class Page:
    """What was downloaded. `kind` is its media type."""

    kind: str
    charset: str | None
    data: bytes


class _Pinned(AbstractResolver):
    """A DNS resolver that answers only with the addresses that the guard has passed."""

    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=each,
                port=port,
                family=socket.AF_INET6 if ":" in each else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for each in self._addresses
        ]

    async def close(self) -> None:
        """There is nothing to close."""


def parse(url: str) -> URL:
    """Parse an http or https address, and refuse anything else."""
    try:
        parsed = URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and parsed.port:
            return parsed
    except ValueError:
        pass
    raise Refusal("That is not a web address. It must start with https:// or http://.")


async def download(
    url: str,
    allowed: Collection[str],
    headers: Mapping[str, str] = {},
    *,
    has_secret: bool = False,
    max_bytes: int = MAX_BYTES,
) -> Page:
    """GET an address, following redirects. `allowed` lists the private hosts that may be reached.

    Headers and secrets go only to the first origin. No refusal quotes the address, since it may
    hold a secret.
    """
    target = first = parse(url)
    if (
        has_secret
        and first.scheme != "https"
        and not guard.is_listed(first.host or "", first.port or 0, allowed)
    ):
        raise Refusal("A secret is sent only over https.")
    try:
        async with asyncio.timeout(SECONDS):
            for _ in range(_REDIRECTS + 1):
                same = target.origin() == first.origin()
                if has_secret and not same:
                    raise Refusal("It redirects to another site, where the secret may not go.")
                found = await _get(target, allowed, headers if same else {}, max_bytes)
                if isinstance(found, Page):
                    return found
                target = parse(str(target.join(URL(found))))
    except TimeoutError:
        raise Refusal(f"{target.host} did not finish answering in {SECONDS} seconds.") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise Refusal(f"The request to {target.host} failed ({type(error).__name__}).") from None
    raise Refusal("It redirects too many times.")


async def _get(
    url: URL, allowed: Collection[str], headers: Mapping[str, str], max_bytes: int
) -> Page | str:
    """Make one request, and return the page or the address that it redirects to."""
    resolver = _Pinned(await guard.addresses(url.raw_host or "", url.port or 0, allowed))
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(resolver=resolver)) as session,
        session.get(
            url, headers={"User-Agent": "Kithbot", **headers}, allow_redirects=False
        ) as response,
    ):
        if 300 <= response.status < 400 and "Location" in response.headers:
            return response.headers["Location"]
        if response.status >= 300:
            raise Refusal(f"{url.host} answered with status {response.status}.")
        data = bytearray()
        async for chunk in response.content.iter_chunked(2**16):
            data += chunk
            if len(data) > max_bytes:
                raise Refusal(f"It is over the limit of {max_bytes / 1e6:g} MB.")
        return Page(response.content_type, response.charset, bytes(data))
