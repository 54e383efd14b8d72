"""Describes what an import did with each file in a folder."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

_NAMED_IN_FULL = 10


class Action(StrEnum):
    """What an import did with a file."""

    ADDED = "added"
    MERGED = "merged"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Outcome:
    """One line of an import's report, which may stand for `count` files.

    `name` is the file's name in the folder, and `path` is where it was stored.
    """

    action: Action
    name: str
    remark: str = ""
    path: str = ""
    credentials: tuple[str, ...] = ()
    count: int = 1


def skipped(name: str, reason: str) -> Outcome:
    return Outcome(Action.SKIPPED, name, reason)


def condensed(left_out: Iterable[Outcome]) -> list[Outcome]:
    """Merge many files that were skipped for one reason in one part of the folder into one line."""
    groups = defaultdict[tuple[str, str], list[Outcome]](list)
    for outcome in left_out:
        folders = outcome.name.rstrip("/").split("/")[:-1]
        groups["/".join([*folders[:2], "*"]), outcome.remark].append(outcome)
    found = []
    for (where, reason), group in groups.items():
        many = Outcome(Action.SKIPPED, where, reason, count=len(group))
        found += [many] if len(group) > _NAMED_IN_FULL else group
    return found
