"""Reads and changes `.env`."""

from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values, set_key

from adapters.diagnostics import Diagnostic, warning

PATH = Path(".env")
_HEADING = "# Kithbot's settings. .env.example lists every one; `kithbot doctor` checks them.\n"


def read() -> dict[str, str]:
    """The settings in the file that have a value."""
    values = dotenv_values(PATH, encoding="utf-8-sig", interpolate=False)
    return {name: value for name, value in values.items() if value}


def write(values: Mapping[str, str]) -> None:
    """Set these values and keep every other line.

    The file is made private before a secret goes in.
    """
    if not PATH.exists():
        PATH.write_text(_HEADING)
    PATH.chmod(0o600)
    for name, value in values.items():
        # In single quotes, Docker Compose too takes a value as it is.
        set_key(PATH, name, value, quote_mode="always", follow_symlinks=True)


def overridden(environment: Mapping[str, str]) -> list[Diagnostic]:
    """A warning for each setting in the file that has another value in the environment."""
    return [
        warning(f"{name} is set in the environment, which wins over .env.", f"Run: unset {name}")
        for name, value in read().items()
        if environment.get(name, value) != value
    ]
