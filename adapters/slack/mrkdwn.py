"""Slack's own markup, in both directions."""

import html
import re
from collections.abc import Sequence

from adapters.markdown.splitting import split
from adapters.markdown.styled import Run, Style, parse, web_address

TEXT_LIMIT = 4000
SECTION_LIMIT = 3000

_MARKS = {Style.CODE: "`", Style.STRIKE: "~", Style.ITALIC: "_", Style.BOLD: "*"}
_LINK = re.compile(r"<((?:https?://|mailto:)[^|<>]*)(?:\|([^<>]*))?>")


def to_parts(markdown: str, limit: int) -> list[str]:
    return [_render(p) for p in split(parse(markdown), lambda runs: len(_render(runs)) <= limit)]


def to_text(mrkdwn: str) -> str:
    """What the person typed, before Slack wrapped its links and escaped it."""

    def unwrap(link: re.Match[str]) -> str:
        url, label = link.groups()
        return url if not label else label if url.endswith(label) else f"{label} ({url})"

    return html.unescape(_LINK.sub(unwrap, mrkdwn))


def _escape(text: str) -> str:
    # Every ping starts with "<", so this is also what disarms them.
    return html.escape(text, quote=False)


def _render(runs: Sequence[Run]) -> str:
    return "".join(map(_run, runs))


def _run(run: Run) -> str:
    if Style.BLOCK in run.styles:
        return f"```\n{_escape(run.text)}\n```"
    core = run.text.strip()
    if not core:
        return run.text
    before, _, after = run.text.partition(core)
    marked = _escape(core)
    if run.url:
        marked = f"<{_escape(web_address(run.url))}|{marked}>"
    # Slack ignores a mark that has a space on its inner side.
    for style, mark in _MARKS.items():
        if style in run.styles:
            marked = f"{mark}{marked}{mark}"
    return before + marked + after
