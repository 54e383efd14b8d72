"""Decides whether a turn carries on from its conversation's stored prefix, or builds a new one."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta, tzinfo
from typing import Any

from bot.turns.prompt import ordering, updates
from bot.turns.prompt.history import Entry, Narrator
from bot.turns.prompt.sections import Section
from bot.turns.prompt.updates import MustRebuild
from bot.turns.run import Run
from context.chat.prefixes import Position, Prefix, Update
from context.chat.transcript import Exchange, Message, Role
from context.clock import zone_named
from context.storage.database import Tx

LONG_PAUSE = timedelta(hours=6)
_UPDATES_CHARS = 24_000
_UPDATES_SHARE = 0.3


@dataclass(frozen=True)
class Present:
    """What a turn would be shown if nothing had been sent before."""

    sections: Sequence[Section]
    tools: Sequence[dict[str, Any]]
    steps: Sequence[Message]
    narrator: Narrator


def sources_of(run: Run) -> set[int]:
    """The owners whose words may be in this run's sections."""
    workspace = run.workspace
    profiled = [run.speaker.id] if workspace.agent.options.profiles_in_rooms else []
    projects = [project.id for project in workspace.visible_projects]
    team = [workspace.agent.id] if workspace.is_in_team else []
    return {run.conversation.owner_id, workspace.owner.id, *projects, *profiled, *team}


def _basis(run: Run, sections: Sequence[Section]) -> str:
    """A hash of the facts whose change makes a stored prefix unusable.

    The room's policy is one, since a room that becomes a support room must lose its other threads.
    """
    owner = run.workspace.owner
    start = run.conversation.history_after if run.sees_conversation else 0
    instructions = [(s.name, s.text) for s in sections if updates.is_instruction(s)]
    facts = [start, owner.id, owner.policy.threads_are_private, instructions]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def opening(narrator: Narrator) -> Update:
    """A prefix's first update, which comes before every message and has no text."""
    return Update((0, 0), "", str(narrator.zone), narrator.names or {})


def built(tx: Tx, run: Run, present: Present, history_after: int) -> Prefix:
    """A new prefix, made of the sections and tools as they are now."""
    return Prefix(
        history_after,
        _basis(run, present.sections),
        present.tools,
        [section.stored() for section in present.sections],
        updates.shown_by(present.sections),
        [opening(present.narrator)],
        [],
        tx.now,
    )


async def carried_on(
    tx: Tx, run: Run, prefix: Prefix, present: Present, history: Sequence[Exchange]
) -> Prefix | None:
    """The stored prefix with an update for what was added, or None if it must be rebuilt."""
    if prefix.basis != _basis(run, present.sections) or prefix.tools != present.tools:
        return None
    said = [*history, Exchange(run.turn, present.steps)]
    if present.steps[-1].role is Role.USER and _has_paused(tx, prefix, said):
        return None
    with suppress(MustRebuild):
        text, shown = await updates.since(tx, run, prefix.shown, present.sections, said)
        position = ordering.next_position(run.turn, present.steps)
        if position is None:
            # Like a run that was never interrupted, it hears of additions with the next message.
            return prefix
        grown = _with_update(prefix, position, text, present.narrator, said)
        if _updates_fit(grown, run.services.gateway.capacity):
            return replace(grown, shown=shown)
    return None


def _updates_fit(prefix: Prefix, capacity: int) -> bool:
    room = min(_UPDATES_CHARS, capacity * _UPDATES_SHARE)
    return sum(len(update.text) for update in prefix.updates) <= room


def within(prefix: Prefix, sections: Sequence[Section], capacity: int) -> Prefix:
    """The prefix for a model of this size. One too small for the updates gets fresh sections."""
    if _updates_fit(prefix, capacity):
        return prefix
    bare = [replace(update, text="") for update in prefix.updates]
    return replace(prefix, sections=[section.stored() for section in sections], updates=bare)


def _has_paused(tx: Tx, prefix: Prefix, said: Sequence[Exchange]) -> bool:
    answered = (message.sent_at for each in said for message in each.messages if message.model)
    return tx.now - max([prefix.changed_at, *answered]) > LONG_PAUSE


def _with_update(
    prefix: Prefix, position: Position, text: str, narrator: Narrator, said: Sequence[Exchange]
) -> Prefix:
    first, *later = prefix.updates
    # An update whose message was refused, or never came, goes with this one.
    standing = set(ordering.positions(said))
    kept = [
        each if each.position in standing else replace(each, position=position) for each in later
    ]
    known = {id_: name for each in prefix.updates for id_, name in each.names.items()}
    names = {id_: name for id_, name in (narrator.names or {}).items() if known.get(id_) != name}
    zone = str(narrator.zone)
    if text or names or zone != prefix.updates[-1].zone:
        kept.append(Update(position, text, zone, names))
    return replace(prefix, updates=[first, *kept])


def entries(
    sent: Sequence[Update],
    placed: Sequence[tuple[Position, Message]],
    narrator: Narrator,
    home_zone: tzinfo,
) -> list[Entry]:
    """Each message with its update, and under the zone and names that it was first sent with."""

    def under(update: Update, names: Mapping[int, str]) -> Narrator:
        try:
            zone = zone_named(update.zone)
        except (LookupError, ValueError):
            # A machine's own zone may have no name.
            zone = home_zone
        return Narrator(zone, None if narrator.names is None else names)

    # Someone who was only overheard is named before the update that brought their name.
    names = {id_: name for update in reversed(sent) for id_, name in update.names.items()}
    current, found = under(sent[0], names), []
    for position, message in placed:
        here = [update for update in sent if update.position == position]
        for update in here:
            names = {**names, **update.names}
            current = under(update, names)
        text = "\n\n".join(update.text for update in here if update.text)
        found.append(Entry(*position, message, current, text))
    return found
