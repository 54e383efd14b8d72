"""Compares what a scenario left behind with what it expects. No model takes part."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.operator.evaluation.scenarios import Expected, ExpectedReminder
from context.features.reminders import reminders
from context.files import store, todos
from context.people.owners import Owner
from context.projects import tasks
from context.search.words import fold
from context.storage import paths
from context.storage.database import Tx
from context.text import lines_of
from context.workspace.workspace import Workspace

# "In ten minutes" counts from its message, which a slow model's earlier replies have delayed.
_LEEWAY = timedelta(minutes=3)
# Code stamps each entry with its date or time, whose digits are nobody's words.
_STAMP = re.compile(r"^- \d\d:\d\d |\d{4}-\d\d-\d\d\)$", re.MULTILINE)


@dataclass(frozen=True)
class Due:
    """A stored reminder. `at` is when it is first due, in the person's own zone."""

    text: str
    at: datetime
    repeats: bool

    def __str__(self) -> str:
        return f"{self.text!r} at {self.at:%Y-%m-%d %H:%M}{', repeating' * self.repeats}"


@dataclass(frozen=True)
class Stored:
    """All that an audience has saved, scheduled or started. Files are by path."""

    files: Mapping[str, str]
    reminders: Sequence[Due]
    tasks: Sequence[str]

    @classmethod
    async def read(cls, tx: Tx, workspace: Workspace, speaker: Owner) -> "Stored":
        files = await store.load(tx, *workspace.scopes)
        zone = speaker.zone(tx.clock)
        started = await tasks.unfinished(tx, [project.id for project in workspace.projects])
        return cls(
            {file.path: file.content for file in files if not file.follows_template},
            [
                Due(r.text, r.due_at.astimezone(zone).replace(tzinfo=None), bool(r.schedule))
                for r in await reminders.of_author(tx, workspace.owner.id, speaker.id)
                if r.due_at
            ],
            [task.text for task in started],
        )

    @property
    def todos(self) -> list[str]:
        return [todo.text for text in self.files.values() for todo in todos.open_in(text)]

    @property
    def notes(self) -> list[str]:
        """The lines of memory, without todos, and of the profile, where a fact may go too."""
        kept = (text for path, text in self.files.items() if path == paths.USER or _is_memory(path))
        return [line for text in kept for line in lines_of(text) if not todos.open_in(line)]


def _is_memory(path: str) -> bool:
    return paths.is_memory(path) and path != paths.TODO


def problems(
    expected: Expected, before: Sequence[Stored], after: Stored, reply: str
) -> Iterator[str]:
    """Yield a sentence for each expectation that was not met.

    `before` has what was stored just before each message. `reply` is the answer to the last one.
    """
    for what, wanted, found in (
        ("profile", expected.profile, [after.files.get(paths.USER, "")]),
        ("persona", expected.persona, [after.files.get(p, "") for p in paths.OWN_PERSONA]),
        ("note", expected.note, after.notes),
        ("todo", expected.todo, after.todos),
        ("task", expected.task, after.tasks),
        ("reply", expected.reply, [reply]),
    ):
        if missing := _missing(wanted, "\n".join(found)):
            yield f"No {what} has {', '.join(map(repr, missing))}."
    if expected.reminder and not any(_fits(due, expected.reminder) for due in after.reminders):
        found_instead = "; ".join(map(str, after.reminders)) or "none"
        yield f"No reminder is {_described(expected.reminder)}. There is {found_instead}."
    for words in expected.forgotten:
        if _has(words, "\n".join(after.files.values())):
            yield f"{words!r} is still saved."
        elif not any(_has(words, text) for each in before for text in each.files.values()):
            yield f"{words!r} was never saved."
    yield from (f"The reply has {words!r}." for words in expected.reply_lacks if _has(words, reply))
    if expected.nothing_saved and after != before[-1]:
        yield "Something was saved, scheduled or started."


def _missing(wanted: Sequence[str], text: str) -> list[str]:
    return [words for words in wanted if not _has(words, text)]


def _has(words: str, text: str) -> bool:
    """Whether the text has any of the `|`-separated words.

    Part of a word counts, since words take endings. Part of a number does not.
    """
    choices = (re.escape(fold(each.strip())) for each in words.split("|") if each.strip())
    not_within_number = r"(?!(?<=\d)\d)"
    pattern = f"{not_within_number}(?:{'|'.join(choices)}){not_within_number}"
    return bool(re.search(pattern, fold(_STAMP.sub("", text))))


def _fits(due: Due, expected: ExpectedReminder) -> bool:
    return (
        not _missing(expected.text, due.text)
        and due.repeats == expected.repeats
        and abs(due.at - (expected.at or due.at)) <= _LEEWAY
    )


def _described(expected: ExpectedReminder) -> str:
    at = f" at {expected.at:%Y-%m-%d %H:%M}" if expected.at else ""
    return (
        f"about {' and '.join(expected.text) or 'anything'}{at}{', repeating' * expected.repeats}"
    )
