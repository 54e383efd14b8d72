"""Distinguishes a control tag that a reply quotes or talks about from one that it uses."""

import re
from collections.abc import Collection
from functools import cached_property

_QUOTE_MARK = re.compile(r'(?P<opens>(?<![^\s(\[=*_])"|[“„«「])|["”»」]')
_AFTER_A_QUOTE_MARK = re.compile(r"(?:^|[\s(\[=])[rfb]?['\"\u2018]\Z")
_AFTER_A_WORD = re.compile(r"[\w,*-] [*_(]{0,2}\Z")
_SENTENCE_GOES_ON = re.compile(
    r"[*_)]{0,2}(?=[.,;:?]|</| (?P<letter>[^\W\d_])).{0,300}?[.!?](?!\S)"
)
_SENTENCE_END = re.compile(r"[.!?]\s")
_EDGE_CHARS = 8


class Line:
    """Tracks the line of speech read so far, to tell whether the next tag is being quoted."""

    def __init__(self) -> None:
        self.has_mention = False
        """Whether this sentence has mentioned a tag, so that its closing tag is a mention too."""
        self._head = self._tail = ""
        self._is_in_quotes = self._follows_colon = False

    def add(self, piece: str) -> None:
        """Take in the next piece of speech, which may span several lines."""
        *whole, rest = piece.split("\n")
        for part in whole:
            self._extend(part)
            if self._tail.strip() and not self._is_set_off:
                self._follows_colon = self._tail.rstrip("* \r").endswith((":", "\uff1a"))
            self._head = self._tail = ""
            self._is_in_quotes = self.has_mention = False
        self._extend(rest)

    def _extend(self, part: str) -> None:
        for mark in _QUOTE_MARK.finditer(self._tail + part, len(self._tail)):
            self._is_in_quotes = bool(mark["opens"])
        self.has_mention &= not _SENTENCE_END.search(part)
        self._head = (self._head + part)[:_EDGE_CHARS]
        self._tail = (self._tail + part)[-_EDGE_CHARS:]

    @property
    def is_block_quote(self) -> bool:
        return self._head.lstrip().startswith(">")

    @property
    def _is_set_off(self) -> bool:
        return self.is_block_quote or self._head.startswith(("    ", "\t"))

    @property
    def is_quoting(self) -> bool:
        """Whether the text is in quotation marks, or in a set-off block that a colon introduces."""
        is_example = self._follows_colon and self._is_set_off
        return is_example or self._is_in_quotes or bool(_AFTER_A_QUOTE_MARK.search(self._tail))

    def runs_through(self, text: str, tag_end: int) -> bool:
        """Whether the tag that comes next stands in the middle of a sentence, like a word."""
        rest = _AFTER_A_WORD.search(self._tail) and _SENTENCE_GOES_ON.match(text, tag_end)
        return bool(rest and not (rest["letter"] or "").isupper())


class Heard:
    """The text that people and tools gave the model. A call copied from it is only a quotation."""

    def __init__(self, texts: Collection[str]) -> None:
        self._texts = texts

    def __contains__(self, written: str) -> bool:
        return _squeezed(written) in self._everything

    @cached_property
    def _everything(self) -> str:
        return " ".join(map(_squeezed, self._texts))


def _squeezed(text: str) -> str:
    return "".join(text.split())
