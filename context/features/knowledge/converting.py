"""Converts a document to Markdown.

A child process imports this for each document, so a format's libraries are imported on first use.
"""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from context.errors import Refusal
from context.text import MAX_FILE_CHARS, decode, excerpt

MAX_BYTES = 50 * 2**20
FORMATS = "Markdown, text, HTML, PDF and DOCX"
_BLANK_LINES = re.compile(r"\n(?:[ \t]*\n){2,}")


def _text(name: str, data: bytes) -> str:
    from context.features.knowledge.markup import with_plain_headings

    text = decode(data, name)
    _check_length(name, text)
    return with_plain_headings(text)


def _html(name: str, data: bytes) -> str:
    from context.features.knowledge.webpages import from_html

    return from_html(name, data)


def _docx(name: str, data: bytes) -> str:
    from context.features.knowledge.webpages import from_docx

    return from_docx(name, data)


def _pdf(name: str, data: bytes) -> str:
    from context.features.knowledge.pdfs import from_pdf

    return from_pdf(name, data)


_READERS: dict[str, Callable[[str, bytes], str]] = {
    **dict.fromkeys((".md", ".markdown", ".txt", ".text"), _text),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".docx": _docx,
    ".pdf": _pdf,
}
SUFFIXES = tuple(_READERS)


def suffix_of(name: str) -> str:
    """Return a file name's suffix in lower case, with its dot."""
    return PurePosixPath(name).suffix.lower()


def is_readable(name: str) -> bool:
    """Whether a file name has the suffix of a format that can be converted."""
    return suffix_of(name) in _READERS


def check(name: str, size: int) -> None:
    """Refuse a file by its name or size alone, so that it need not be downloaded."""
    if not is_readable(name):
        raise Refusal(f"{name} is not a kind of file that I read. I read {FORMATS}.")
    if size > MAX_BYTES:
        raise Refusal(f"{name} is over the limit of {MAX_BYTES // 2**20} MB. Split it up.")


def to_markdown(name: str, data: bytes) -> str:
    """Convert a file, in the format that its name's suffix gives.

    A small file can take any amount of time and memory, so call this in a child process.
    """
    check(name, len(data))
    try:
        text = _READERS[suffix_of(name)](name, data)
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        # A damaged file can make a parser raise nearly anything.
        cause = excerpt(str(error), 120).rstrip(".") or type(error).__name__
        kind = suffix_of(name)[1:].upper()
        raise Refusal(f"{name} cannot be read as {kind} ({cause}). Save it again.") from error
    text = text.encode(errors="replace").decode().replace("\0", "").replace("\xa0", " ")
    text = _BLANK_LINES.sub("\n\n", text.replace("\r\n", "\n").replace("\r", "\n")).strip("\n")
    if not text.strip():
        raise Refusal(f"{name} has no text in it.")
    _check_length(name, text)
    return f"{text}\n"


def _check_length(name: str, text: str) -> None:
    if len(text) >= MAX_FILE_CHARS:
        raise Refusal(f"{name} is over the limit of {MAX_FILE_CHARS:,} characters. Split it up.")
