"""Turns a webhook's body into text that is short enough for a prompt, and has no credentials."""

import json
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl

from context.secrets import credentials

MAX_CHARS = 12_000
_FORM = "application/x-www-form-urlencoded"
_MOST_FIELDS = 1_000
_CUTS = ((4_000, 20, 8), (2_000, 10, 6), (1_000, 5, 4), (500, 3, 3), (200, 2, 2), (100, 1, 1))
"""Ever tighter limits on a string's characters, a list's items, and the depth."""
_CUT = " [cut] "


def as_text(body: bytes, content_type: str, secret: str) -> str:
    """Return a body as text. Long JSON is thinned out evenly, so that its last fields stay."""
    text = body.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        text = _fitted(_screened(_parsed(text, content_type), secret))
    return _ends(_screened(text, secret), MAX_CHARS)


def _ends(text: str, limit: int) -> str:
    """Cut a long text in the middle, since a log's last lines often say the most."""
    half = (limit - len(_CUT)) // 2
    return text if len(text) <= limit else text[:half] + _CUT + text[-half:]


def _parsed(text: str, content_type: str) -> Any:
    """Parse JSON whatever it is called, since curl calls any body a form."""
    try:
        return json.loads(text)
    except ValueError:
        if content_type != _FORM:
            raise
    form = dict(parse_qsl(text, True, strict_parsing=True, max_num_fields=_MOST_FIELDS))
    # GitHub's form has its JSON in this one field.
    return json.loads(form["payload"]) if list(form) == ["payload"] else form


def _screened(value: Any, secret: str) -> Any:
    """Screen a text, or each long string in some JSON before a cut can split a credential."""
    match value:
        case str():
            # The middle of a long text is never kept, and screening it would take a while.
            value = _ends(value, 4 * MAX_CHARS)
            return credentials.screen(value.replace(secret, "[secret: webhook]")).text
        case list():
            return [each if _is_short(each) else _screened(each, secret) for each in value]
        case dict():
            return {k: v if _is_short(v) else _screened(v, secret) for k, v in value.items()}
    return value


def _is_short(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= _CUTS[-1][0]


def _fitted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    for limits in _CUTS:
        if len(text) <= MAX_CHARS:
            break
        text = json.dumps(_thinned(value, *limits), ensure_ascii=False)
    return text


def _thinned(value: Any, chars: int, items: int, depth: int) -> Any:
    match value:
        case str():
            return _ends(value, chars)
        case list() | dict() if not depth:
            return _CUT.strip()
        case list():
            kept = [_thinned(each, chars, items, depth - 1) for each in value[:items]]
            return kept + [f"[{len(value) - items:,} more]"] * (len(value) > items)
        case dict():
            fields = islice((each for each in value.items() if not _is_noise(*each)), _MOST_FIELDS)
            return {key: _thinned(each, chars, items, depth - 1) for key, each in fields}
    return value


def _is_noise(key: str, value: Any) -> bool:
    """Whether a field is empty, or one of the API links that fill most of GitHub's payloads."""
    is_api_link = isinstance(value, str) and value.startswith("https://api.github.com/")
    return is_api_link or key in ("node_id", "avatar_url") or value in (None, "", [], {})
