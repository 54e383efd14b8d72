"""Slack's own markup, in both directions."""

import html
import re
from collections.abc import Mapping, Sequence

from adapters.markdown.splitting import split
from adapters.markdown.styled import Span, Style, parse, web_address

TEXT_LIMIT = 4000
SECTION_LIMIT = 3000

_MARKS = {Style.CODE: "`", Style.STRIKE: "~", Style.ITALIC: "_", Style.BOLD: "*"}
_TOKEN = re.compile(r"<([^|<>]+)(?:\|([^<>]*))?>")
_EVERYONE = ("here", "channel", "everyone")


def to_parts(markdown: str, limit: int) -> list[str]:
    return [_render(p) for p in split(parse(markdown), lambda runs: len(_render(runs)) <= limit)]


def unnamed(mrkdwn: str) -> set[str]:
    """The ids of the people and channels that it refers to without naming them."""
    return {
        target[1:]
        for target, label in _TOKEN.findall(mrkdwn)
        if target.startswith(("@", "#")) and not label
    }


def to_text(mrkdwn: str, names: Mapping[str, str]) -> str:
    """What the person saw as they typed, before Slack swapped in ids and escaped it."""

    def unwrap(token: re.Match[str]) -> str:
        target, label = token.groups()
        sign, name = target[0], target[1:]
        if sign in "@#":
            return sign + (label or _escape(names.get(name, name)))
        if sign == "!":
            return f"@{name}" if name in _EVERYONE or not label else label
        return target if not label else label if target.endswith(label) else f"{label} ({target})"

    return html.unescape(_TOKEN.sub(unwrap, mrkdwn))


def _escape(text: str) -> str:
    # Every ping starts with "<", so this is also what disarms them.
    return html.escape(text, quote=False)


def _render(runs: Sequence[Span]) -> str:
    return "".join(map(_run, runs))


def _run(run: Span) -> str:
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
