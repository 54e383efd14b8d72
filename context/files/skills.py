"""Reads the name and description of a skill, for prompts to list.

A skill is a set of instructions in `skills/NAME/SKILL.md`, which the model reads when it needs
them.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import yaml

from context.text import excerpt, lines_of

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,8000}?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_FIELD = re.compile(r"^(name|description)[ \t]*:(.*)", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Skill:
    """What a prompt says of a skill."""

    name: str
    description: str


@lru_cache(maxsize=512)
def describe(path: str, content: str) -> Skill:
    """Read a skill's front matter.

    Without any, its folder names it and its first line describes it.
    """
    text = "".join(line.rstrip("\r\n") + "\n" for line in lines_of(content[:10_000]))
    front = _FRONT_MATTER.match(text)
    fields = _fields(front[1]) if front else {}
    body = text[front.end() :] if front else text
    first = next((line for line in body.splitlines() if line.strip() and line[0] != "#"), "")
    name = fields.get("name") or path.split("/")[-2]
    return Skill(excerpt(name, 64), excerpt(fields.get("description") or first, 250))


def _fields(front: str) -> dict[str, str]:
    try:
        found = yaml.load(front, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        found = None
    # People write "description: Use when: ...", which is not YAML.
    pairs = found.items() if isinstance(found, dict) else _FIELD.findall(front)
    return {key.lower(): value.strip() for key, value in pairs if isinstance(value, str)}
