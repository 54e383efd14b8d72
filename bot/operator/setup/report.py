"""Shows findings in a terminal."""

import click

from adapters.diagnostics import Diagnostic, Verdict
from bot.runtime.logs import without_secrets
from context.text import printable

_MARKS = {
    Verdict.OK: ("ok  ", "green"),
    Verdict.WARNING: ("warn", "yellow"),
    Verdict.FAILED: ("FAIL", "red"),
}


def safe(text: str) -> str:
    """Text on one line, without secrets or control characters.

    Some comes from platforms and providers.
    """
    return printable(" ".join(without_secrets(text).split()))


def show(finding: Diagnostic, *, err: bool = False) -> None:
    mark, colour = _MARKS[finding.verdict]
    click.echo(f"  {click.style(mark, colour)}  {safe(finding.text)}", err=err)
    if finding.fix:
        click.echo(f"        Fix: {safe(finding.fix)}", err=err)
