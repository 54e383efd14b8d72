"""Rewrites the headings of Markdown and text files as `#` headings, which the index reads."""

import re

from markdown_it import MarkdownIt

from context.text import lines_of

_BLOCKS = MarkdownIt().disable("inline")
_FRONT_MATTER = re.compile(r"---[ \t]*\n([\w-]+:.{0,5000}?\n)---[ \t]*\n", re.DOTALL)
_TITLE = re.compile(r"^title:[ \t]*[\"']?(\w.*?)[\"']?$", re.MULTILINE)


def with_plain_headings(text: str) -> str:
    """Turn underlined headings, and the title in any front matter, into `#` headings."""
    text = re.sub(r"\r\n?", "\n", text)
    if header := _FRONT_MATTER.match(text):
        title = _TITLE.search(header[1])
        text = (f"# {title[1]}\n" if title else f"{header[1]}\n") + text[header.end() :]
    lines = lines_of(text)
    for token in _BLOCKS.parse(text):
        if token.type == "heading_open" and token.markup in "=-" and token.map and not token.level:
            start, end = token.map
            # Several lines above a rule are a paragraph, whatever the standard says.
            if end - start == 2:
                lines[start:end] = [f"{'#' * int(token.tag[1])} {lines[start].lstrip()}", ""]
    return "".join(lines)
