"""Stores LoCoMo's conversations as notes or transcripts, in whole turns or short messages."""

import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime, time
from pathlib import Path

from context.chat import conversations
from context.chat.turns import State, TurnKind
from context.search import index
from context.storage import paths
from context.storage.schema import turns
from context.workspace.workspace import Workspace
from tests.benchmarks.common import person_with

SMALL_TALK = Path(__file__).with_name("small_talk.txt").read_text().splitlines()
_BREAK = re.compile(r"(?<=[.!?]) (?!\[)")
_SMALL_TALK_SHARE = 0.15


@dataclass
class Chat:
    """A stored conversation. A question has a category and a list of turns as its evidence.

    Each of those turns maps the (path, line) of its messages to their lengths.
    """

    workspace: Workspace
    questions: list


def _messages(line, is_short, dice):
    speaker, _, text = line.removeprefix("- ").partition(": ")
    if not is_short:
        return speaker, [text], []
    # Real chats are full of small talk, which is what later small talk would match.
    chatter = [dice.choice(SMALL_TALK)] if dice.random() < _SMALL_TALK_SHARE else []
    return speaker, [part.removesuffix(".") for part in _BREAK.split(text)], chatter


async def stored(db, name, conversation, *, as_transcript, is_short):
    """Store a conversation for a new person. With `is_short`, each sentence is a message."""
    dice, days, places = random.Random(1), {}, {}
    for note, lines in conversation.notes.items():
        said = days[note] = []
        for number, line in enumerate(lines, 1):
            speaker, parts, chatter = _messages(line, is_short, dice)
            places[note, number] = {len(said) + n: len(part) for n, part in enumerate(parts, 1)}
            said += [(speaker, part) for part in parts + chatter]
    notes = {note: [f"- {who}: {text}" for who, text in said] for note, said in days.items()}
    workspace = await person_with(db, name, {} if as_transcript else notes)
    path_of = await _transcribe(db, workspace, days) if as_transcript else {n: n for n in days}

    def messages_of(note, number):
        return {(path_of[note], line): size for line, size in places[note, number].items()}

    return Chat(
        workspace,
        [
            (question, category, [messages_of(*turn) for turn in sorted(evidence)])
            for question, category, evidence in conversation.questions
        ],
    )


async def _transcribe(db, workspace, days):
    path_of, scope = {}, workspace.scope
    async with db.write() as tx:
        place = conversations.Place("local", str(scope.owner_id))
        chat = await conversations.find_or_create(tx, scope.agent_id, scope.owner_id, place)
        for note, said in days.items():
            noon = datetime.combine(paths.note_date(note), time(12), UTC)
            path_of[note] = paths.transcript(chat.id, noon.date())
            for speaker, text in said:
                turn = await tx.insert(
                    turns,
                    conversation_id=chat.id,
                    kind=TurnKind.OVERHEARD,
                    state=State.DONE,
                    sent_at=noon,
                )
                await index.add_message(tx, chat, turn.id, speaker, text, noon)
    return path_of


def share_shown(evidence, hits):
    """Return the share of a question's evidence among hits. A turn counts by its characters."""
    shown = {(hit.path, hit.line) for hit in hits}
    shares = [sum(turn[at] for at in shown & turn.keys()) / sum(turn.values()) for turn in evidence]
    return sum(shares) / len(shares)
