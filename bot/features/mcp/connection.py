"""A connection to one MCP server. The SDK is slow to import, so the hub imports this late."""

import asyncio
import json
import logging
import os
from contextlib import AsyncExitStack
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from bot.features.mcp.config import Config
from context.errors import Refusal

# The SDK logs addresses and messages, which may hold secrets. Failures are reported from here.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)

_MAX_PAGES = 50
# As in the SDK's own client: a server may hold a response's stream open.
_HTTP_TIMEOUT = httpx2.Timeout(30, read=300)


class Lost(Exception):
    """The server died or hung during a call."""


class Connection:
    """A connection to one server, which starts opening as soon as it is created.

    Its own asyncio task holds it open, since the SDK must be entered and left in the same task.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.tools: list[dict[str, Any]] = []
        self._client = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._keep_open())

    @property
    def is_open(self) -> bool:
        return not self._task.done() and not self._task.cancelling()

    async def ready(self) -> Client:
        """Wait until the server has started, and return its client. Refuse if it does not start."""
        await asyncio.wait(
            [self._client, self._task],
            timeout=self.config.timeout,
            return_when=asyncio.FIRST_COMPLETED,
        )
        if not (self._client.done() and self.is_open):
            reason = (
                self._task.result()
                if self._task.done() and not self._task.cancelled()
                else "no answer"
            )
            await self.close()
            raise Refusal(f"The server did not start ({reason}). Check its command or address.")
        client: Client = self._client.result()
        return client

    async def is_alive(self) -> bool:
        """Whether the server still answers.

        This is asked before each call, so that a server that died while idle loses no call.
        """
        try:
            async with asyncio.timeout(self.config.timeout):
                await (await self.ready()).list_tools(cache_mode="refresh")
        except Exception:
            return False
        return True

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """Call a tool and return its result as text. Raise `Lost` if no answer comes."""
        client = await self.ready()
        try:
            async with asyncio.timeout(self.config.timeout):
                return _text(await client.call_tool(name, arguments))
        except Exception as error:
            if isinstance(error, MCPError) and error.code not in _NO_ANSWER:
                return f"The server refused the call: {error.message}"
            await self.close()
            raise Lost(
                "It took too long." if isinstance(error, TimeoutError) else "The server went away."
            ) from None

    async def close(self) -> None:
        if self.is_open:
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _keep_open(self) -> str:
        """Connect, list the tools, and stay connected until cancelled. Return what went wrong."""
        try:
            async with AsyncExitStack() as stack:
                client = await stack.enter_async_context(Client(await self._transport(stack)))
                self.tools = await _listing(client)
                self._client.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            return error.strerror or "" if isinstance(error, OSError) else type(error).__name__
        return "it closed"

    async def _transport(self, stack: AsyncExitStack) -> Any:
        config = self.config
        if config.url:
            http = httpx2.AsyncClient(headers=config.headers, timeout=_HTTP_TIMEOUT)
            await stack.enter_async_context(http)
            return streamable_http_client(config.url, http_client=http)
        # The SDK passes on only harmless variables, such as PATH, besides those given.
        server = StdioServerParameters(
            command=config.command, args=config.args, env=config.env, cwd=config.cwd
        )
        return stdio_client(server, stack.enter_context(open(os.devnull, "w")))  # noqa: ASYNC230, PTH123


_NO_ANSWER = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.INTERNAL_ERROR)


async def _listing(client: Client) -> list[dict[str, Any]]:
    found, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        found += [
            {
                "name": tool.name,
                "description": tool.description or "",
                "parameters": tool.input_schema,
                "read_only": bool(tool.annotations and tool.annotations.read_only_hint),
            }
            for tool in page.tools
        ]
        if not (cursor := page.next_cursor):
            break
    return found


def _text(result: types.CallToolResult) -> str:
    parts = [
        getattr(getattr(part, "resource", part), "text", None)
        or getattr(part, "uri", f"[{part.type}]")
        for part in result.content
    ]
    text = "\n".join(map(str, parts)) or json.dumps(result.structured_content or "Done.")
    return f"The tool failed: {text}" if result.is_error else text
