"""Asks for settings at the terminal, tries them, and saves the ones to keep."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import click

from adapters.diagnostics import Diagnostic, Verdict
from bot.operator.setup import env_file
from bot.operator.setup.report import show
from bot.settings import Settings
from context.text import printable

Values = dict[str, str]
Check = Callable[[Settings], Sequence[Diagnostic]]


def say(text: str = "") -> None:
    click.echo(text, err=True)


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True, err=True)


def ask(question: str, default: str = "", *, secret: bool = False) -> str:
    """Ask a question, and strip the spaces and quotes that often come with a pasted answer."""
    answer: str = click.prompt(
        question,
        default=default,
        show_default=bool(default) and not secret,
        hide_input=secret and sys.stdin.isatty(),
        err=True,
    )
    return printable(answer).strip().strip("\"'`")


def ask_secret(name: str, if_empty: str = "skips it") -> str:
    """Ask for a variable without echo. `if_empty` says what Enter does if it is not set yet."""
    known = os.environ.get(name, "")
    question = f"{name} (Enter {'keeps the one that is set' if known else if_empty})"
    return ask(question, known, secret=True).removeprefix(f"{name}=").strip("\"'")


def confirm(question: str, *, default: bool) -> bool:
    return click.confirm(question, default=default, err=True)


@dataclass
class Interview:
    """One run of `kithbot init`, with what it has saved so far.

    The event loop runs only during a check, so that Ctrl-C works at a prompt.
    """

    runner: asyncio.Runner
    saved: Values = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return Settings.parse(os.environ)

    def ask_until_valid(self, question: Callable[[], Values], check: Check) -> Values:
        """Ask until the answers work or are kept anyway, and return them.

        Empty if they are skipped.
        """
        while values := question():
            choice = self._try(values, check)
            if choice != "again":
                return values if choice == "keep" else {}
        return {}

    def save(self, values: Values) -> None:
        """Write values to `.env`, and use them for the rest of this run."""
        if values:
            env_file.write(values)
            os.environ.update(values)
            self.saved |= values

    def _try(self, values: Values, check: Check) -> str:
        """Check the values, and return what to do next: keep, again or skip."""
        before = dict(os.environ)
        # litellm reads its keys from the environment, and so does the screening of errors.
        os.environ.update(values)
        try:
            findings = check(self.settings)
            for finding in findings:
                show(finding, err=True)
        finally:
            for name in values:
                del os.environ[name]
            os.environ.update(before)
        if all(finding.verdict is not Verdict.FAILED for finding in findings):
            return "keep"
        choices = click.Choice(["again", "keep", "skip"], case_sensitive=False)
        return str(click.prompt("What now?", type=choices, default="again", err=True))
