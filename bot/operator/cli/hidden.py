"""Reads a secret without it reaching the screen or the shell's history."""

import sys

import click

from context.files import store


def read_secret(label: str) -> str:
    """Prompt without echo at a terminal, and otherwise read standard input."""
    if sys.stdin.isatty():
        return str(click.prompt(label, hide_input=True, err=True)).strip()
    return store.read_text(sys.stdin.buffer, "The input").strip()
