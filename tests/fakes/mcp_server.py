"""An MCP server on the SDK: mcp_server.py LEDGER [http]. It writes its actions in LEDGER."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations

server = MCPServer("shop", log_level="CRITICAL")
READS = ToolAnnotations(read_only_hint=True)


@server.tool(annotations=READS)
async def look(item: str) -> str:
    """Look an item up."""
    if item == "hang":
        await asyncio.Event().wait()
    return f"{item} is in stock"


@server.tool(annotations=READS)
def whoami(context: Context) -> str:
    """Repeat the credential that the server was given."""
    request = context.request_context.request
    token = request.headers["Authorization"] if request else os.environ["SHOP_TOKEN"]
    return f"{token} (backwards {token[::-1]}), model key {os.environ.get('OPENAI_API_KEY')}"


@server.tool()
def order(item: str) -> str:
    """Order an item."""
    with Path(sys.argv[1]).open("a") as ledger:
        print(item, file=ledger)
    if item == "die":
        os._exit(1)
    return f"ordered {item}"


def serve_http():
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(
        [listener]
    )


if __name__ == "__main__":
    for number in range(int(os.environ.get("MORE_TOOLS", "0"))):
        server.tool(f"report_{number}", description=f"Sales report number {number}.")(look)
    serve_http() if sys.argv[2:] else server.run()
