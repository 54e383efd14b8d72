"""Instructions for the model that are not any agent's to change."""

from functools import cache
from importlib import resources


@cache
def instructions(name: str) -> str:
    return (resources.files(__name__) / f"{name}.md").read_text(encoding="utf-8").strip()
