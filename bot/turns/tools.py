"""How tools are declared and called."""

import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from context.errors import Refusal
from context.files.workspace import Workspace


@dataclass(frozen=True)
class Result:
    """`text` is for the model. `receipt` tells people of a write, whatever the model claims."""

    text: str
    receipt: str = ""


Handler = Callable[..., Awaitable[Result]]


@dataclass(frozen=True)
class Tool:
    """After one that `ends_turn` has succeeded, the model is not asked again."""

    name: str
    handler: Handler
    arguments: type[BaseModel]
    schema: dict[str, Any]
    offered: Callable[[Workspace], bool]
    ends_turn: bool
    takes_tx: bool

    def parse(self, raw: str) -> dict[str, Any]:
        try:
            given = json.loads(raw or "{}")
        except (ValueError, RecursionError):
            given = None
        if not isinstance(given, dict):
            raise Refusal("The arguments must be one JSON object.")
        try:
            # Models write null for an argument that they mean to leave out.
            return dict(self.arguments(**{k: v for k, v in given.items() if v is not None}))
        except ValidationError as error:
            problems = (f"{' '.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise Refusal("; ".join(problems)) from None


def tool(
    offered: Callable[[Workspace], bool] = lambda _: True, *, ends_turn: bool = False
) -> Callable[[Handler], Tool]:
    """Declare a tool: `async def name(tx, run, ...)`.

    The rest of the signature is the schema and the docstring is the description. Who is asking
    comes with `run`, so the model can never choose it. A tool that may be slow takes no `tx`,
    and so holds up no other writer.
    """

    def declare(handler: Handler) -> Tool:
        given = inspect.signature(handler).parameters
        fields: dict[str, Any] = {
            p.name: (p.annotation, Field(... if p.default is p.empty else p.default))
            for p in given.values()
            if p.name not in ("tx", "run")
        }
        # A trailing underscore allows a keyword, such as `from`, as an argument.
        config = ConfigDict(coerce_numbers_to_str=True, alias_generator=lambda n: n.rstrip("_"))
        arguments = create_model(handler.__name__, __config__=config, **fields)
        parameters = arguments.model_json_schema()
        for part in (parameters, *parameters["properties"].values()):
            part.pop("title", None)
            part.pop("default", None)
        description = " ".join((handler.__doc__ or "").split())
        function = {"name": handler.__name__, "description": description, "parameters": parameters}
        schema = {"type": "function", "function": function}
        return Tool(handler.__name__, handler, arguments, schema, offered, ends_turn, "tx" in given)

    return declare
