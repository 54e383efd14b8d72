"""Gives arguments that a model sent as strings the types that their JSON Schema asks for."""

import json
import math
from typing import Any

Schema = dict[str, Any]
_DEEPEST = 32
_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_PYTHONIC = {"True": "true", "False": "false", "None": "null"}


def coerced(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Convert arguments to the schema's types. What does not fit is left for the tool to refuse.

    The schema may come from an MCP server, so nothing about its shape is assumed.
    """
    return dict(_coerced(arguments, [schema], schema, _DEEPEST))


def _coerced(value: Any, schemas: list[Any], root: Schema, depth: int) -> Any:
    choices = _choices(schemas, root)
    if isinstance(value, str):
        value = _parsed(value, choices)
    fitting = [choice for choice in choices if _allows(choice, value)]
    if not depth:
        return value
    if isinstance(value, list):
        return [
            _coerced(item, [_item(choice, index) for choice in fitting], root, depth - 1)
            for index, item in enumerate(value)
        ]
    if isinstance(value, dict):
        members = {name: _members(fitting, name) for name in value}
        required = [name for choice in fitting for name in _part(choice, "required", list)]
        return {
            name: _coerced(member, members[name], root, depth - 1)
            for name, member in value.items()
            if name in required or not _means_absent(member, _choices(members[name], root))
        }
    return value


def _choices(schemas: list[Any], root: Schema) -> list[Schema]:
    """Every alternative that these schemas allow, with references followed."""
    found: list[Schema] = []
    seen, waiting = set(), list(schemas)
    while waiting:
        schema = waiting.pop()
        if not isinstance(schema, dict):
            found.append({})
        elif id(schema) not in seen:
            seen.add(id(schema))
            inner = [s for key in ("anyOf", "oneOf", "allOf") for s in _part(schema, key, list)]
            if reference := _part(schema, "$ref", str):
                inner.append(_referred(reference, root))
            waiting += inner
            if not inner or schema.keys() & {"type", "properties"}:
                found.append(schema)
    return found


def _referred(reference: str, root: Schema) -> Any:
    found: Any = root if reference.startswith("#") else None
    for name in reference.split("/")[1:]:
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _allows(schema: Schema, value: Any) -> bool:
    if value is None and schema.get("nullable"):
        return True
    if listed := [schema["const"]] if "const" in schema else _part(schema, "enum", list):
        return value in listed
    kind = _TYPES[type(value)]
    types = _part(schema, "type", list) or list(filter(None, [_part(schema, "type", str)]))
    return not types or kind in types or (kind == "integer" and "number" in types)


def _parsed(text: str, choices: list[Schema]) -> Any:
    if any(_allows(choice, text) for choice in choices):
        return text
    try:
        value = json.loads(_PYTHONIC.get(text, text), parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return text
    readings = [value, int(value)] if isinstance(value, float) and value.is_integer() else [value]
    return next((each for each in readings if any(_allows(c, each) for c in choices)), text)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _means_absent(value: Any, choices: list[Schema]) -> bool:
    """Whether a value is the word "null", which models write for an argument they leave out."""
    is_allowed = not choices or any(_allows(c, each) for c in choices for each in (value, None))
    return value in ("null", "None") and not is_allowed


def _members(choices: list[Schema], name: str) -> list[Any]:
    described = [_part(choice, "properties", dict) for choice in choices]
    named = [properties[name] for properties in described if name in properties]
    return named or [choice.get("additionalProperties") for choice in choices]


def _item(schema: Schema, index: int) -> Any:
    leading = _part(schema, "prefixItems", list) or _part(schema, "items", list)
    return leading[index] if index < len(leading) else schema.get("items")


def _part(schema: Schema, key: str, kind: type[Any]) -> Any:
    return value if isinstance(value := schema.get(key), kind) else kind()
