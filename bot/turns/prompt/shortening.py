"""Fits a request's messages into a model's window, by rare and large cuts.

The cuts are worked out again for each request, from its first message on. So a request has the
cuts of the one before it, and starts with the same bytes unless it is the one that overflows.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from bot.turns.prompt.history import Entry
from bot.turns.prompt.sections import clipped
from context.chat.transcript import Role

HISTORY_CHARS = 60_000
_OLD_RESULT_CHARS = 500


def size_of_entries(entries: Sequence[Entry]) -> int:
    return sum(entry.size for entry in entries)


def fitted(entries: Sequence[Entry], budget: int) -> list[Entry]:
    """Cut messages to fit a budget. History goes first, by whole turns, and no update is lost."""
    past: list[Entry] = []
    current: list[Entry] = []
    loose_updates: list[str] = []
    past_size = current_size = 0
    for index, entry in enumerate(entries):
        if current and entry.turn_id != current[-1].turn_id:
            past, past_size = past + current, past_size + current_size
            current, current_size = [], 0
        current.append(entry)
        current_size += entry.size
        awaits_result = index + 1 < len(entries) and entries[index + 1].message.role is Role.TOOL
        ends_a_request = entry.message.role is not Role.ASSISTANT and not awaits_result
        if ends_a_request and past_size > min(HISTORY_CHARS, budget - current_size):
            if current_size > budget * 3 // 4:
                current = _with_short_results(current, budget)
                current_size = size_of_entries(current)
            room = max(min(HISTORY_CHARS, budget - current_size), 0) // 2
            past = _within(past, room, loose_updates)
            past_size = size_of_entries(past) + sum(map(len, loose_updates))
    kept = past + current
    if loose_updates:
        first = next(n for n, each in enumerate(kept) if each.message.role is not Role.ASSISTANT)
        update = "\n\n".join(filter(None, [*loose_updates, kept[first].update]))
        kept[first] = replace(kept[first], update=update)
    return kept


def _with_short_results(turn: Sequence[Entry], budget: int) -> list[Entry]:
    """Clip a turn's tool results, oldest first. Unread ones are clipped only if they must be."""
    unread = max(n for n, entry in enumerate(turn) if entry.message.role is not Role.TOOL)
    kept, size = list(turn), size_of_entries(turn)
    for index, entry in enumerate(turn[:-1]):
        if entry.message.role is Role.TOOL and size > (budget if index > unread else budget // 2):
            kept[index] = _with_text(entry, clipped(entry.message.text, _OLD_RESULT_CHARS))
            size -= entry.size - kept[index].size
    return kept


def _within(past: Sequence[Entry], room: int, loose_updates: list[str]) -> list[Entry]:
    """Cut history to fit, dropping tool traffic before speech. Orphaned updates are collected."""
    turns = [list(turn) for _, turn in groupby(past, lambda entry: entry.turn_id)]
    excess = size_of_entries(past) - room
    for index, turn in enumerate(turns):
        if excess > 0:
            turns[index] = _words_of(turn, room * 2 // 3)
            excess -= size_of_entries(turn) - size_of_entries(turns[index])
    while turns and excess > 0:
        excess -= size_of_entries(turns.pop(0))
    kept = [entry for turn in turns for entry in turn]
    staying = {(entry.turn_id, entry.step) for entry in kept}
    loose_updates += [e.update for e in past if e.update and (e.turn_id, e.step) not in staying]
    return kept


def _words_of(turn: Sequence[Entry], limit: int) -> list[Entry]:
    """A turn reduced to what was said in it, without tool calls or added context."""
    spoken: list[Entry] = []
    for entry in turn:
        message = entry.message
        if message.role is Role.USER or (message.role is Role.ASSISTANT and message.text.strip()):
            text = message.text
            if spoken and spoken[-1].message.role is message.role is Role.ASSISTANT:
                text = f"{spoken.pop().message.text}\n\n{text}"
            bare = replace(
                message, text=clipped(text, limit), wire=None, added_context="", excerpts=None
            )
            spoken.append(replace(entry, message=bare))
    return spoken


def _with_text(entry: Entry, text: str) -> Entry:
    is_shorter = len(text) < len(entry.message.text)
    return replace(entry, message=replace(entry.message, text=text)) if is_shorter else entry
