"""Offers MCP servers' tools to the model. A long list is searched rather than shown."""

import json
import logging
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bot.features.mcp.config import Config, with_strings
from bot.features.mcp.hub import hub_of
from bot.features.secrets.access import keyring
from bot.turns.calls.found_tools import USE_TOOL
from bot.turns.calls.policy import rule_for
from bot.turns.prompt.sections import without_update_tags
from bot.turns.run import Run
from bot.turns.tools import NoAnswer, Reach, Result, Tool, schema_for, tool
from context.errors import Refusal
from context.features.mcp import mcp_servers
from context.features.mcp.mcp_servers import Server
from context.search.words import stems
from context.secrets import vault
from context.secrets.vault import Keyring, Vault
from context.storage.database import Tx
from context.text import excerpt

log = logging.getLogger(__name__)

_CHAT_CHARS, _TASK_CHARS = 4_000, 16_000
_DESCRIPTION_CHARS = 600
_FOUND = 6
_FOUND_CHARS = 12_000
_SHORTEST_HIDDEN = 12


def tool_name(server: str, name: str) -> str:
    """Name a server's tool for the model. Providers allow 64 letters, digits, '_' or '-'."""
    wanted = f"{server}__{name}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:64]
    return plain if plain == wanted else f"{plain[:55]}_{zlib.crc32(wanted.encode()):08x}"


async def server_tools(tx: Tx, run: Run) -> list[Tool]:
    """List the MCP tools that a run may use. If they are too many, hide them behind a search."""
    servers = await mcp_servers.of_owners(tx, run.workspace.providers)
    tools = [_tool(server, listed) for server in servers for listed in server.tools]
    tools = [each for each in tools if rule_for(run, each) != "deny"]
    budget = _TASK_CHARS if run.workspace.subagent else _CHAT_CHARS
    if len(json.dumps([each.schema for each in tools])) <= budget:
        return tools
    return [_finder(servers, tools), *(replace(each, hidden=True) for each in tools)]


def _finder(servers: Sequence[Server], tools: Sequence[Tool]) -> Tool:
    """Build the `find_tools` tool, which searches the hidden tools by keyword."""

    async def find_tools(run: Run, query: str) -> Result:
        wanted = stems(query)

        def closeness(each: Tool) -> int:
            return 2 * len(wanted & stems(each.name)) + len(
                wanted & stems(each.schema["function"]["description"])
            )

        best = sorted(tools, key=closeness, reverse=True)[:_FOUND]
        lines = [f"Call these with {USE_TOOL}."]
        for each in best:
            if sum(map(len, lines)) < _FOUND_CHARS:
                function = each.schema["function"]
                arguments = json.dumps(function["parameters"], ensure_ascii=False)
                lines.append(f"{each.name}: {function['description']}\n  arguments: {arguments}")
        return Result(without_update_tags("\n".join(lines)))

    find_tools.__doc__ = (
        f"Find more tools by what they do, from: {', '.join(s.name for s in servers)}."
    )
    return tool(background=True)(find_tools)


def _tool(server: Server, listed: dict[str, Any]) -> Tool:
    name = tool_name(server.name, listed["name"])
    parameters = {"type": "object", "properties": {}} | listed["parameters"]
    parameters.pop("$schema", None)
    return Tool(
        name,
        partial(_call, server, listed),
        schema_for(name, excerpt(listed["description"], _DESCRIPTION_CHARS), parameters),
        check=lambda given: {"arguments": given},
        reach=Reach.READS_OUTSIDE if listed["read_only"] else Reach.ACTS_OUTSIDE,
    )


async def own_keys(tx: Tx, safe: Vault, agent_id: int, owner_id: int, name: str) -> Keyring:
    """Return the secrets that may go into a server's configuration: its owner's and the agent's.

    A server is shared by all who use it, so a speaker's own secrets never do.
    """
    return Keyring(safe, await vault.of_owners(tx, [agent_id, owner_id]), f"mcp:{name}")


async def _call(
    server: Server, listed: dict[str, Any], run: Run, arguments: dict[str, Any]
) -> Result:
    """Call a server's tool, filling secrets into its arguments and masking them in its result."""
    services = run.services
    async with services.db.read() as tx:
        own = await own_keys(
            tx, services.vault, run.workspace.agent.id, server.owner_id, server.name
        )
    config = Config.model_validate_json(services.vault.unseal(server.sealed)).filled(own.fill)
    keys = await keyring(run, server.destination)
    arguments = with_strings(arguments, keys.fill)
    try:
        connection = await hub_of(services).connection(server.owner_id, server.name, config)
    except Refusal as refusal:
        log.warning("MCP server %s: %s", server.name, refusal)
        raise
    from bot.features.mcp.connection import Lost

    if connection.tools != server.tools:
        async with services.db.write() as tx:
            await mcp_servers.save_tools(tx, server, connection.tools)
    try:
        text = own.hide(keys.hide(await connection.call(listed["name"], arguments)))
    except Lost as lost:
        log.warning("MCP server %s will be restarted: %s", server.name, lost)
        raise (Refusal if listed["read_only"] else NoAnswer)(str(lost)) from None
    for key, value in (config.env | config.headers).items():
        if len(token := value.rpartition(" ")[2]) >= _SHORTEST_HIDDEN and re.search(
            "key|token|secret|pass|auth", key, re.I
        ):
            text = text.replace(token, f"[secret: {key}]")
    return Result(text)
