"""Reads the headings and lists of a HEARTBEAT.md."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

from context.heartbeat.cadence import Quiet, cadence_in, quiet_in
from context.heartbeat.plan import Plan, builtins_in
from context.text import BULLET, excerpt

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
_PROHIBITION = re.compile(r"\W*(?:never|do not|don['’]t)\b(?! forget)", re.IGNORECASE)
_CHANNEL_WITH_ID = re.compile(r"^[`*]*#[\w.-]+[`*]* \(`?([\w:-]+)`?\)")
_CADENCE_LINE = re.compile(r"\W*(?:cooldown|interval|frequency|cadence)\W*:", re.IGNORECASE)
_NAME_AND_REST = re.compile(r"(.+?)\s*(?:[(（:—–,]|\s-\s|\b(?=every ))(.*)")
_GROUP_TITLE = re.compile(r"checks|tasks|daily|weekly|hourly|heartbeat|every", re.IGNORECASE)
_EXACT_TIME = re.compile(r"(?:\bat |\()(\d\d?(?::\d\d)?\s?[ap]m|\d\d?:\d\d)\b", re.IGNORECASE)


@dataclass
class Reader:
    """Fills a plan from a file's lines, a section at a time.

    A heading's interval applies to the checks under it. With `is_procedure`, list items are kept as
    prose, and are not checks.
    """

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
        """Take in one line: a heading, a route, quiet hours, guidance, a list item or prose."""
        text, indent = BULLET.sub("", line, count=1).strip(), len(line) - len(line.lstrip())
        if heading := re.match(r"\s*(#+)\s+(.*)|\s*\*\*([^*]+)\*\*:?$", line):
            self.end_section()
            level = len(heading[1] or "#" * 7)
            self.headings = [
                *(h for h in self.headings if h[0] < level),
                (level, excerpt(heading[2] or heading[3])),
            ]
            self.plan.quiet = (level > 1 and quiet_in(self.title)) or self.plan.quiet
        elif route := _ROUTE.fullmatch(_CHANNEL_WITH_ID.sub(r"\1", excerpt(text))):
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
        elif _GUIDANCE.search(self.title) or _REPORT.match(text) or _PROHIBITION.match(text):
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
        """Add the current section to the plan, as one check or as a check for each item."""
        items, prose, self.items, self.prose = self.items, self.prose, [], []
        inherited = next(
            filter(None, (cadence_in(title) for _, title in reversed(self.headings))), None
        )
        steps = [*prose, *(line for item in items for line in item)]
        # A cadence line that is nested under a list item applies only to that item.
        lines = filter(_CADENCE_LINE.match, [*prose, *(item[0] for item in items)])
        stated = next(filter(None, map(cadence_in, lines)), None)
        is_subheading = bool(self.headings) and self.headings[-1][0] > 1
        if not self.is_procedure and (steps or is_subheading) and self._names_a_check(stated):
            self.plan.add(self.title, "\n".join([self.title, *steps]), stated or inherited)
            return
        for item in items:
            if not (stated and _CADENCE_LINE.match(item[0])):
                self._add_item(item, stated or inherited)
        prose = [line for line in prose if not (items and _CADENCE_LINE.match(line))]
        # A lone line that introduces a list says nothing that the list does not.
        if prose and not (items and len(prose) == 1 and prose[0].endswith(":")):
            self.plan.prose += [f"## {self.title}"] * bool(self.title) + prose

    def _names_a_check(self, stated: timedelta | None) -> bool:
        """Whether the section's heading is itself a check.

        `## Disk space (every 30 minutes)` is one, and `## Daily checks (every 24h)` is not.
        """
        named = _NAME_AND_REST.fullmatch(self.title)
        name = named[1] if named else self.title
        if not name or _GROUP_TITLE.search(name):
            return False
        has_cadence = stated or (named and cadence_in(f"({named[2]}"))
        return bool(has_cadence or {"email", "calendar"} & set(builtins_in(name)))

    def _add_item(self, item: list[str], inherited: timedelta | None) -> None:
        box, text = _BOX.match(item[0]), _BOX.sub("", item[0])
        cooldown = next(filter(None, map(cadence_in, [text, *item[1:]])), inherited)
        # Ticked under "Daily" means done today. Ticked with no cadence means done.
        if (cooldown or not (box and box[1].strip())) and not text.startswith("~~"):
            self.plan.add(text, "\n".join([text, *item[1:]]), cooldown)
            if exact := _EXACT_TIME.search(f"{text} {self.title}"):
                self.plan.unread.append(
                    f"{exact[1]} for “{excerpt(text, 40)}”: checks drift, so ask me for a reminder"
                )
