"""Reads the lists, tables and task blocks of a HEARTBEAT.md. Prose is left for a model."""

import re
import textwrap
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby, takewhile

import yaml

from context.heartbeat.cadence import Quiet, cadence_in, quiet_in
from context.heartbeat.plan import Plan
from context.text import BULLET, excerpt, lines_of

MAX_CHARS = 60_000
_PROCEDURE_CHARS = 3_500
"""In a longer file, bullets are the steps of a procedure rather than checks."""
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FRONT_MATTER = re.compile(r"\A\s*---\n\w+:.*?\n---$", re.DOTALL | re.MULTILINE)
_UNDERLINED = re.compile(r"^(\w.*)\n(?:={3,}|-{3,})$", re.MULTILINE)
_SILENCE = re.compile(r"\W*(?:if nothing|otherwise|reply|else)\b.*HEARTBEAT_OK", re.IGNORECASE)
_REPORT = re.compile(r"\W*report(?:ing)?(?:\W*:| to\b| in\b)", re.IGNORECASE)
_BOX = re.compile(r"^\[([ xX]?)\]\s*")
_ROUTE = re.compile(
    r"[`*]*(#[\w.-]+|<#\w+[^>]*>|(?:slack:)?[CG][A-Z0-9]+|(?:telegram:)?-\d+|local:\S+?"
    r"|this (?:room|channel))[`*]*"
    r"\s*(?:→|->|=>)\s*[`*]*(?:project:? |projects/)?[`*]*([\w. -]+?)(?:/MEMORY\.md|/)?[`*]*\s*"
)
_GUIDANCE = re.compile(
    r"^\W*(?:(?:where|how|when)\b.*\b(?:report|quiet|reach out)"
    r"|report(?:ing)?\b\W*(?:$|to|in|rules|format)|rules|routing|notes?\W*$|format|tone)",
    re.IGNORECASE,
)
_NAME_COLUMN = re.compile(r"check|task|name|what|провер|задач|检查|任务", re.IGNORECASE)
_CADENCE_COLUMN = re.compile(
    r"cooldown|interval|frequen|cadence|every|how often|интервал|частот|频率|间隔", re.IGNORECASE
)


def parse(content: str) -> Plan:
    plan = Plan()
    if len(content) > MAX_CHARS:
        plan.unread.append(f"The file is over the limit of {MAX_CHARS:,} characters.")
        return plan
    lines = _meant_lines(content)
    rest = _without_tables(plan, _without_tasks(plan, lines))
    worded = [line for line in rest if re.search(r"\w", line) and not line.lstrip().startswith("#")]
    reader = _Reader(plan, is_procedure=sum(map(len, worded)) > _PROCEDURE_CHARS)
    for line in rest:
        reader.read(line)
    reader.end_section()
    return plan


def _meant_lines(content: str) -> list[str]:
    """Without comments, front matter and fences, and with one kind of space and of heading."""
    lines = []
    for line in lines_of(_COMMENT.sub("", content.removeprefix("\ufeff"))):
        indent = line[: len(line) - len(line.lstrip())].expandtabs(4)
        if not line.lstrip().startswith(("```", "~~~")):
            lines.append((" " * len(indent) + " ".join(line.split())).rstrip())
    return _UNDERLINED.sub(_as_heading, _FRONT_MATTER.sub("", "\n".join(lines))).split("\n")


def _as_heading(underlined: re.Match[str]) -> str:
    """A sentence or a list item above dashes is followed by a rule, and is no title."""
    text = underlined[1]
    is_title = len(text.split()) <= 4 and not BULLET.match(text) and not re.search("[:.]", text)
    return f"## {text}" if is_title else text


def _without_tasks(plan: Plan, lines: list[str]) -> list[str]:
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
        # It is plain enough for the model, though not for YAML.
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


@dataclass
class _Reader:
    """Goes through the lines, a section at a time. A heading's cadence holds for those under it."""

    plan: Plan
    is_procedure: bool
    headings: list[tuple[int, str]] = field(default_factory=list)
    items: list[list[str]] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    indent: int = 0

    @property
    def title(self) -> str:
        return self.headings[-1][1] if self.headings else ""

    def read(self, line: str) -> None:
        text, indent = BULLET.sub("", line, count=1).strip(), len(line) - len(line.lstrip())
        if heading := re.match(r"\s*(#+)\s+(.*)|\s*\*\*([^*]+)\*\*:?$", line):
            self.end_section()
            level = len(heading[1] or "#" * 7)
            self.headings = [
                *(h for h in self.headings if h[0] < level),
                (level, excerpt(heading[2] or heading[3])),
            ]
            self.plan.quiet = (level > 1 and quiet_in(self.title)) or self.plan.quiet
        elif route := _ROUTE.fullmatch(text):
            self.plan.routes.append((route[1], route[2]))
        elif not re.search(r"\w", _BOX.sub("", text)) or line.lstrip().startswith("#"):
            return
        elif quiet := quiet_in(text) or self._quiet_under_title(text):
            self.plan.quiet = quiet
        elif re.match(r"\W*quiet hours", text, re.IGNORECASE):
            self.plan.unread.append(excerpt(text, 80))
        elif self.is_procedure:
            self.prose.append(line)
        elif _SILENCE.match(text):
            return
        elif _GUIDANCE.search(self.title) or _REPORT.match(text):
            self.plan.guidance.append(text)
        elif self.items and indent > self.indent:
            self.items[-1].append(text)
        elif BULLET.match(line):
            self.items.append([text])
            self.indent = indent
        else:
            self.prose.append(text)

    def _quiet_under_title(self, text: str) -> Quiet | None:
        return None if quiet_in(self.title) else quiet_in(f"{self.title} {text}")

    def end_section(self) -> None:
        items, prose, self.items, self.prose = self.items, self.prose, [], []
        inherited = next(
            filter(None, (cadence_in(title) for _, title in reversed(self.headings))), None
        )
        if (
            not self.is_procedure
            and self._names_a_check()
            and (items or prose or self.headings[-1][0] > 1)
        ):
            steps = [*prose, *(line for item in items for line in item)]
            self.plan.add(self.title, "\n".join([self.title, *steps]), inherited)
            return
        for item in items:
            self._add_item(item, inherited)
        # A lone line that introduces a list says nothing that the list does not.
        if prose and not (items and len(prose) == 1 and prose[0].endswith(":")):
            self.plan.prose += [f"## {self.title}"] * bool(self.title) + prose

    def _names_a_check(self) -> bool:
        """As in `## Disk space (every 30 minutes)`, and not `## Daily checks (every 24h)`."""
        named = re.fullmatch(r"(.+?)\s*[(（]([^()]*)[)）]", self.title)
        return bool(
            named
            and cadence_in(f"({named[2]})")
            and not re.search(r"(?i)checks|tasks|daily|weekly|hourly|heartbeat", named[1])
        )

    def _add_item(self, item: list[str], inherited: timedelta | None) -> None:
        box, text = _BOX.match(item[0]), _BOX.sub("", item[0])
        cooldown = next(filter(None, map(cadence_in, [text, *item[1:]])), inherited)
        # Ticked under "Daily" means done today. Ticked with no cadence means done.
        if (cooldown or not (box and box[1].strip())) and not text.startswith("~~"):
            self.plan.add(text, "\n".join([text, *item[1:]]), cooldown)
