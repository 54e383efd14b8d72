"""Asks for settings, tries them, and saves those that are to stay."""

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
    """What is pasted often brings spaces or quotes along."""
    answer: str = click.prompt(
        question,
        default=default,
        show_default=bool(default) and not secret,
        hide_input=secret and sys.stdin.isatty(),
        err=True,
    )
    return printable(answer).strip().strip("\"'`")


def ask_secret(name: str, if_empty: str = "skips it") -> str:
    known = os.environ.get(name, "")
    question = f"{name} (Enter {'keeps the one that is set' if known else if_empty})"
    return ask(question, known, secret=True).removeprefix(f"{name}=").strip("\"'")


def confirm(question: str, *, default: bool) -> bool:
    return click.confirm(question, default=default, err=True)


@dataclass
class Interview:
    """The event loop runs only during a check, so that Ctrl-C works at a prompt."""

    runner: asyncio.Runner
    saved: Values = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return Settings.parse(os.environ)

    def ask_until_valid(self, question: Callable[[], Values], check: Check) -> Values:
        """Ask until the answers work, or are kept anyway. Empty if they are skipped."""
        while values := question():
            choice = self._try(values, check)
            if choice != "again":
                return values if choice == "keep" else {}
        return {}

    def save(self, values: Values) -> None:
        if values:
            env_file.write(values)
            os.environ.update(values)
            self.saved |= values

    def _try(self, values: Values, check: Check) -> str:
        before = dict(os.environ)
        # That is where litellm finds keys, and where errors are screened for secrets.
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
