"""Reads Slack's paged listings."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from adapters.errors import NotSent
from adapters.slack.directory import Payload
from adapters.slack.failures import translated

Method = Callable[..., Awaitable[AsyncSlackResponse]]


def next_cursor(page: AsyncSlackResponse) -> str:
    """Return where the next page starts, or nothing after the last."""
    return str((page.get("response_metadata") or {}).get("next_cursor") or "")


async def all_pages(
    method: Method, field: str, wait_for_limits: bool = False, limit: int = 200, **arguments: Any
) -> list[Payload]:
    """Fetch every page of a listing. With `wait_for_limits`, rate limits are waited out."""
    found: list[Payload] = []
    cursor = None
    while True:
        try:
            with translated():
                page = await method(cursor=cursor, limit=limit, **arguments)
        except NotSent as error:
            if not (wait_for_limits and error.retry_after):
                raise
            await asyncio.sleep(error.retry_after)
            continue
        found += page[field]
        if not (cursor := next_cursor(page)):
            return found
