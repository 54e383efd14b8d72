"""Cuts styled text into parts that fit a platform's limits."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from adapters.markdown.styled import Span

_BREAKS = ("\n\n", "\n", " ")
# No platform takes more in one message, so there is no need to measure further ahead.
_LOOKAHEAD = 5000


def split(spans: Sequence[Span], fits: Callable[[Sequence[Span]], bool]) -> list[list[Span]]:
    """Split spans into parts for which `fits` is true. Styles carry across a cut.

    Cuts fall between paragraphs if possible, then between lines, then between words.
    """
    parts = []
    rest = list(spans)
    while text := "".join(span.text for span in rest):
        cut = _next_cut(rest, text, fits)
        if text[:cut].strip():
            parts.append(_slice(rest, 0, cut))
        rest = _slice(rest, cut, len(text))
    return parts


def _next_cut(spans: Sequence[Span], text: str, fits: Callable[[Sequence[Span]], bool]) -> int:
    if len(text) <= _LOOKAHEAD and fits(spans):
        return len(text)
    lengths = range(1, min(len(text), _LOOKAHEAD) + 1)
    longest = max(1, bisect_left(lengths, True, key=lambda end: not fits(_slice(spans, 0, end))))
    for separator in _BREAKS:
        found = text.rfind(separator, longest // 2, longest)
        if found > 0 and fits(_slice(spans, 0, found + len(separator))):
            return found + len(separator)
    return longest


def _slice(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    taken = []
    offset = 0
    for span in spans:
        if offset >= end:
            break
        if text := span.text[max(start - offset, 0) : end - offset]:
            taken.append(span if text == span.text else replace(span, text=text))
        offset += len(span.text)
    return taken
