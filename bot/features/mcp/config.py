"""Parses MCP servers' configuration, in the usual `mcpServers` JSON."""

import json
import re
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from context.errors import Refusal


class Config(BaseModel):
    """How to start or reach one server. `timeout` is in seconds, for starting and for each call."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False
    timeout: float = Field(60, gt=0, le=3_600)

    def filled(self, fill: Callable[[str], str]) -> "Config":
        """Return a copy with `fill` applied to every string, to put secrets' values in."""
        return Config(**with_strings(self.model_dump(), fill))


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Copy a JSON value, applying `change` to every string in it except keys."""
    if isinstance(value, dict):
        return {key: with_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def parse(text: str) -> dict[str, Config]:
    """Return the enabled servers by name, or refuse with what is wrong."""
    try:
        whole = json.loads(text)
    except json.JSONDecodeError as error:
        raise Refusal(
            f"That is not JSON: {error.msg} (line {error.lineno}). It can have no comments, "
            "trailing commas or code fence."
        ) from None
    except RecursionError:
        raise Refusal("That JSON is nested too deeply.") from None
    servers = whole.get("mcpServers", whole.get("servers")) if isinstance(whole, dict) else None
    if not isinstance(servers, dict) or not servers:
        raise Refusal('That JSON has no servers. Write {"mcpServers": {"NAME": {"command": …}}}.')
    found = {_short_name(name): _parse_server(name, given) for name, given in servers.items()}
    if len(found) < len(servers):
        raise Refusal("Two servers have nearly the same name. Rename one.")
    if all(config.disabled for config in found.values()):
        raise Refusal("Every server in that JSON is disabled.")
    return {name: config for name, config in found.items() if not config.disabled}


def _short_name(name: str) -> str:
    return re.sub(r"[^a-z0-9-]+", "-", name.lower()).strip("-")[:24] or "server"


def _parse_server(name: str, given: object) -> Config:
    try:
        config = Config.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal(f"{'.'.join(map(str, [name, *first['loc']]))}: {first['msg']}.") from None
    if not config.disabled and (
        bool(config.command) == config.url.startswith(("http://", "https://"))
        or config.type == "sse"
    ):
        raise Refusal(f"{name} needs either a command or the http(s) url of a streamable server.")
    return config
