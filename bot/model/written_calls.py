"""Parses tool calls that a model wrote as text, in the syntax that it was trained on."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

NAMESPACE = r"(?:\w{1,16}:|[|\uff5c]{1,2}DSML[|\uff5c]{1,2} ?)?"
"""What some models put before a tag's name."""

_NAME = r"[\w.-]{1,100}"
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_FUNCTION = re.compile(
    rf"<function=[\"']?({_NAME})[\"']?>|<{NAMESPACE}(?:invoke|function) name=[\"']({_NAME})[\"']>"
)
_FUNCTION_END = re.compile(rf"</{NAMESPACE}(?:invoke|function)>")
_PARAMETER = re.compile(
    rf"\s*(?:<parameter=({_NAME})>"
    rf"|<{NAMESPACE}parameter name=[\"']({_NAME})[\"'][^<>]{{0,40}}>"
    rf"|<arg_key>({_NAME})</arg_key>\s*<arg_value>)"
)
_PARAMETER_END = re.compile(rf"</{NAMESPACE}parameter>|</arg_value>")
_BAR = r"[|\uff5c]"
_SEPARATOR = rf"<{_BAR}tool[_▁](?:sep|call_argument_begin){_BAR}>"
_NEXT_CALL = re.compile(rf"<{_BAR}tool[_▁]call[_▁](?:begin|end){_BAR}>|</?tool_call>")
# Mistral, DeepSeek, Kimi, GLM and Harmony put the name first, each with its own punctuation.
_NAME_FIRST = re.compile(
    rf"(?:function{_SEPARATOR})?({_NAME})(?::\d+)?(?:\[CALL_ID\]\w+)?(?:\[ARGS\]|{_SEPARATOR})?"
)
STARTS_LIKE_A_CALL = re.compile(
    rf'[\[\s]*\{{\s*"name"\s*:\s*"({_NAME})"\s*,\s*"(?:{"|".join(_ARGUMENT_KEYS)})"'
)
_HAS_ARGUMENTS = re.compile(rf'"(?:{"|".join(_ARGUMENT_KEYS)})"\s*:')
_GEMMA = re.compile(rf"call:({_NAME})(?=\{{)")
_PYTHON = re.compile(r"\[?\w{1,100}\(")
_UNMARKED_PYTHON = re.compile(r"\[\w{1,100}\(|\w{1,100}\(\s*\w+=")


@dataclass(frozen=True)
class Call:
    """A tool call that was parsed from a model's text."""

    name: str
    arguments: dict[str, Any]


def parse(block: str) -> list[Call] | None:
    """Parse a block that a model marked as tool calls. Return None if any call is malformed."""
    try:
        parts = filter(None, map(str.strip, _NEXT_CALL.split(block)))
        return [call for part in parts for call in _calls_in(part)] or None
    except (ValueError, RecursionError):
        return None


def parse_unmarked(reply: str, offered: Collection[str]) -> list[Call] | None:
    """Parse a reply that is nothing but calls, with no tag around them.

    Return an empty list for other JSON or Python, which is an answer, and None for a malformed call
    to an offered tool.
    """
    text = unfenced(reply)
    is_example = text != reply.strip() and not reply.lstrip().startswith("```tool_code")
    try:
        if _UNMARKED_PYTHON.match(text) and not is_example:
            calls = list(_python_calls(text))
        else:
            calls = list(_json_calls(text)) if _HAS_ARGUMENTS.search(text) else []
    except json.JSONDecodeError:
        begun = STARTS_LIKE_A_CALL.match(text)
        # A fence with words after it is an example.
        return None if begun and begun[1] in offered and "```" not in text else []
    except (ValueError, RecursionError):
        return []
    return calls if any(call.name in offered for call in calls) else []


def _calls_in(text: str) -> Iterator[Call]:
    if _FUNCTION.match(text):
        *functions, rest = _FUNCTION_END.split(text)
        for function in map(str.strip, [*functions, rest] if rest.strip() else functions):
            if not (head := _FUNCTION.match(function)):
                raise ValueError
            yield _call(head[1] or head[2], _arguments(function[head.end() :]))
    elif head := _GEMMA.match(text):
        yield _call(head[1], _gemma_arguments(text[head.end() :]))
    elif _PYTHON.match(text):
        yield from _python_calls(text)
    elif head := _NAME_FIRST.match(text):
        yield _call(head[1], _arguments(text[head.end() :]))
    else:
        yield from _json_calls(unfenced(text))


def _arguments(text: str) -> object:
    """Parse arguments from JSON or tags.

    Values in tags stay strings, for `Tool.parse` to convert.
    """
    if not _PARAMETER.match(text):
        return json.loads(unfenced(text) or "{}", strict=False)
    *parameters, rest = _PARAMETER_END.split(text)
    heads = [head for each in parameters if (head := _PARAMETER.match(each))]
    if rest.strip() or len(heads) != len(parameters):
        raise ValueError
    return {h[1] or h[2] or h[3]: h.string[h.end() :].strip("\n") for h in heads}


def _gemma_arguments(text: str) -> object:
    """Parse Gemma's arguments: JSON with bare keys, and a special token around strings."""
    parts = text.split('<|"|>')
    parts[::2] = [re.sub(r"([{,]\s*+)([\w.-]++):", r'\1"\2":', part) for part in parts[::2]]
    parts[1::2] = map(json.dumps, parts[1::2])
    return json.loads("".join(parts))


def _python_calls(text: str) -> Iterator[Call]:
    """Parse `[name(key="value")]`, as Llama writes it. Only literals are read; nothing is run."""
    try:
        body = ast.parse(text, mode="eval").body
        for node in body.elts if isinstance(body, ast.List) else [body]:
            if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)) or node.args:
                raise ValueError
            arguments = {each.arg: ast.literal_eval(each.value) for each in node.keywords}
            yield _call(node.func.id, json.dumps(arguments))
    except (SyntaxError, TypeError, MemoryError):
        raise ValueError from None


def _json_calls(text: str) -> Iterator[Call]:
    decoder, position = json.JSONDecoder(strict=False), 0
    while position < len(text):
        value, position = decoder.raw_decode(text, position)
        yield from _calls_in_json_value(value)
        while position < len(text) and text[position] in ",; \t\r\n":
            position += 1


def _calls_in_json_value(value: object) -> Iterator[Call]:
    if isinstance(value, list):
        for each in value:
            yield from _calls_in_json_value(each)
    elif not isinstance(value, dict):
        raise ValueError
    elif isinstance(inner := value.get("tool_calls") or value.get("function"), list | dict):
        yield from _calls_in_json_value(inner)
    elif value.keys() <= {*_NAME_KEYS, *_ARGUMENT_KEYS, "type", "id"}:
        name = next((value[key] for key in _NAME_KEYS if key in value), None)
        yield _call(name, next((value[key] for key in _ARGUMENT_KEYS if key in value), {}))
    else:
        raise ValueError


def _call(name: object, arguments: object) -> Call:
    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    if not (isinstance(name, str) and isinstance(arguments, dict)):
        raise ValueError
    return Call(name.removeprefix("functions."), arguments)


def unfenced(text: str) -> str:
    """Strip a code fence that surrounds the whole text."""
    text = text.strip()
    if text.startswith("```") and text.endswith("```"):
        return re.sub(r"^\w*", "", text[3:-3]).strip()
    return text
