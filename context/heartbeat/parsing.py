"""Parses the lists, tables and task blocks of a HEARTBEAT.md. Prose is left for a model to read."""

import re
import textwrap
from itertools import groupby, takewhile

import yaml

from context.heartbeat.cadence import cadence_in
from context.heartbeat.lists import Reader
from context.heartbeat.plan import Plan
from context.text import BULLET, excerpt, lines_of

MAX_CHARS = 60_000
_PROCEDURE_CHARS = 3_500
"""The length beyond which a file's bullets are taken as steps of a procedure, not as checks."""
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FRONT_MATTER = re.compile(r"\A\s*---\n\w+:.*?\n---$", re.DOTALL | re.MULTILINE)
_UNDERLINED = re.compile(r"^(\w.*)\n(?:={3,}|-{3,})$", re.MULTILINE)
_NAME_COLUMN = re.compile(r"check|task|name|what|провер|задач|检查|任务", re.IGNORECASE)
_CADENCE_COLUMN = re.compile(
    r"cooldown|interval|frequen|cadence|every|how often|интервал|частот|频率|间隔", re.IGNORECASE
)


def parse(content: str) -> Plan:
    """Read all of a HEARTBEAT.md that code can, and put the rest in the plan's `prose`."""
    plan = Plan()
    if len(content) > MAX_CHARS:
        plan.unread.append(f"The file is over the limit of {MAX_CHARS:,} characters.")
        return plan
    lines = _normalised_lines(content)
    rest = _without_tables(plan, _without_tasks(plan, lines))
    worded = [line for line in rest if re.search(r"\w", line) and not line.lstrip().startswith("#")]
    reader = Reader(plan, is_procedure=sum(map(len, worded)) > _PROCEDURE_CHARS)
    for line in rest:
        reader.read(line)
    reader.end_section()
    return plan


def _normalised_lines(content: str) -> list[str]:
    """Drop comments, front matter and fences, and make white space and headings uniform."""
    lines = []
    for line in lines_of(_COMMENT.sub("", content.removeprefix("\ufeff"))):
        indent = line[: len(line) - len(line.lstrip())].expandtabs(4)
        if not line.lstrip().startswith(("```", "~~~")):
            lines.append((" " * len(indent) + " ".join(line.split())).rstrip())
    return _UNDERLINED.sub(_as_heading, _FRONT_MATTER.sub("", "\n".join(lines))).split("\n")


def _as_heading(underlined: re.Match[str]) -> str:
    """Turn an underlined title into a heading. Dashes under a sentence or an item are a rule."""
    text = underlined[1]
    is_title = len(text.split()) <= 4 and not BULLET.match(text) and not re.search("[:.]", text)
    return f"## {text}" if is_title else text


def _without_tasks(plan: Plan, lines: list[str]) -> list[str]:
    """Add the checks of a YAML `tasks:` block to the plan, and return the other lines."""
    start = next((i for i, line in enumerate(lines) if line.strip().lower() == "tasks:"), None)
    if start is None:
        return lines
    block = list(
        takewhile(
            lambda line: re.match(r"\s|$|- (name|interval|prompt):", line), lines[start + 1 :]
        )
    )
    if not any("name:" in line for line in block):
        return lines
    try:
        listed = yaml.load(textwrap.dedent("\n".join(block)), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # It is not valid YAML, but the model may still understand it.
        plan.prose += block
        listed = []
    for task in listed if isinstance(listed, list) else [listed]:
        fields = (
            {k: v for k, v in task.items() if isinstance(v, str)} if isinstance(task, dict) else {}
        )
        if name := fields.get("name") or fields.get("prompt"):
            _add(plan, name, fields.get("prompt") or name, fields.get("interval", ""))
    return lines[:start] + lines[start + 1 + len(block) :]


def _add(plan: Plan, name: str, prompt: str, stated: str) -> None:
    if stated.strip().lower() in ("off", "never", "disabled"):
        return
    if not (cooldown := cadence_in(stated)) and stated.strip(" -—"):
        plan.unread.append(f"“{excerpt(stated, 40)}” as the cooldown of {excerpt(name, 40)}")
    plan.add(name, prompt, cooldown)


def _without_tables(plan: Plan, lines: list[str]) -> list[str]:
    """Add the checks and routes of any tables to the plan, and return the other lines."""
    rest = []
    for has_bars, run in groupby(lines, lambda line: "|" in line):
        rows = list(run)
        if has_bars and len(rows) > 1 and re.fullmatch(r"[\s|:-]+", rows[1]):
            cells = [row.strip().strip("|").split("|") for row in rows]
            _read_table(plan, [[cell.strip(" `*") for cell in row] for row in cells])
        else:
            rest += rows
    return rest


def _read_table(plan: Plan, rows: list[list[str]]) -> None:
    def column(pattern: re.Pattern[str]) -> int | None:
        return next((i for i, title in enumerate(rows[0]) if pattern.search(title)), None)

    when, name = column(_CADENCE_COLUMN), column(_NAME_COLUMN) or 0
    channel, project = column(re.compile("(?i)channel|room")), column(re.compile("(?i)project"))
    body = [row + [""] * len(rows[0]) for row in rows[2:] if any(row)]
    if channel is not None and project is not None and channel != project:
        plan.routes += [(row[channel], row[project]) for row in body]
    elif when is not None and when != name:
        for row in filter(lambda row: row[name], body):
            _add(
                plan,
                row[name],
                ": ".join(cell for i, cell in enumerate(row) if cell and i != when),
                row[when],
            )
    else:
        plan.unread.append(f"The table of {excerpt(', '.join(rows[0]), 60)}")
