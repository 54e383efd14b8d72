"""Tracks the questions that the documents did not answer, or answered badly.

Only verdicts are stored here. The questions' words stay in the transcript.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import numpy as np
import sqlalchemy as sa

from context.chat.conversations import Conversation
from context.chat.turns import State, TurnKind
from context.features.removal.phrase import GONE
from context.people.agents import Agent
from context.search.words import topic_stems
from context.storage.database import Row, Tx
from context.storage.schema import conversations, lines, messages, turns, vectors, verdicts
from context.text import excerpt

MOST_QUESTIONS = 2_000
_QUESTION_CHARS = 300
_SAME_WORDS, _SAME_MEANING = 0.5, 0.6


class Verdict(StrEnum):
    """What a person, or the agent itself, thought of an answer."""

    UNANSWERED = "unanswered"
    UNHELPFUL = "unhelpful"
    HELPFUL = "helpful"


@dataclass(frozen=True)
class Gap:
    """A group of questions on one subject, newest first. Pass `turn_ids` to `dismiss`."""

    turn_ids: Sequence[int]
    questions: Sequence[str]
    people: int
    unanswered: int
    unhelpful: int
    last_asked: datetime


async def answer_to(
    tx: Tx, conversation: Conversation, speaker_id: int, turn_id: int | None
) -> Row | None:
    """Find the turn id and agent of an answer to this audience.

    It is the turn `turn_id` or, without one, the speaker's latest, preferably in this conversation.
    """
    query = sa.select(turns.c.id, conversations.c.agent_id).join_from(turns, conversations)
    query = query.where(turns.c.kind == TurnKind.CHAT, turns.c.state == State.DONE).where(
        conversations.c.owner_id == conversation.owner_id,
        turns.c.speaker_id == speaker_id if turn_id is None else turns.c.id == turn_id,
    )
    here_first = (turns.c.conversation_id == conversation.id).desc(), turns.c.id.desc()
    return await tx.first(query.order_by(*here_first).limit(1))


async def record(tx: Tx, agent_id: int, turn_id: int, judge_id: int, verdict: Verdict) -> None:
    """Store a verdict on a turn, replacing any earlier one from the same person or agent."""
    key = {"turn_id": turn_id, "judge_id": judge_id}
    await tx.upsert(verdicts, key, agent_id=agent_id, verdict=verdict)


async def dismiss(tx: Tx, agent: Agent, turn_ids: Collection[int]) -> None:
    """Delete the verdicts on these turns, so that they are no longer listed as a gap."""
    theirs = verdicts.delete().where(verdicts.c.agent_id == agent.id)
    await tx.change(theirs.where(verdicts.c.turn_id.in_(turn_ids)))


async def grouped(tx: Tx, agent: Agent) -> list[Gap]:
    """List an agent's gaps, most asked first.

    They hold people's words, so a caller that shows them must record that in the audit log.
    """
    first_line = sa.select(sa.func.min(lines.c.id)).where(lines.c.turn_id == verdicts.c.turn_id)
    query = (
        sa.select(verdicts.c.verdict, *messages.c["turn_id", "author_id", "text", "sent_at"])
        .add_columns(vectors.c.vector)
        .join_from(verdicts, messages, messages.c.turn_id == verdicts.c.turn_id)
        .outerjoin(vectors, vectors.c.line_id == first_line.correlate(verdicts).scalar_subquery())
        .where(verdicts.c.agent_id == agent.id, verdicts.c.verdict != Verdict.HELPFUL)
        .where(messages.c.step == 0, messages.c.text != GONE)
    )
    rows = await tx.all(query.order_by(verdicts.c.turn_id.desc()).limit(MOST_QUESTIONS))
    return sorted(map(_gap, _by_subject(rows)), key=lambda gap: -len(gap.turn_ids))


def _by_subject(rows: Sequence[Row]) -> list[list[Row]]:
    """Group questions. Each joins the group whose first is most like it, in words or meaning."""
    topics = [topic_stems(row.text[:_QUESTION_CHARS]) or {row.text} for row in rows]
    units = np.zeros((len(rows), max((len(row.vector or b"") for row in rows), default=0)))
    for unit, row in zip(units, rows, strict=True):
        if row.vector:
            unit[:] = np.frombuffer(row.vector, np.int8)
    units /= np.linalg.norm(units, axis=1, keepdims=True).clip(1e-9)
    groups: dict[int, list[Row]] = {}
    for at, (row, topic) in enumerate(zip(rows, topics, strict=True)):
        firsts = list(groups)
        words = [len(topic & topics[first]) / len(topic | topics[first]) for first in firsts]
        alike = np.maximum(np.array(words) / _SAME_WORDS, units[firsts] @ units[at] / _SAME_MEANING)
        groups.setdefault(firsts[alike.argmax()] if any(alike >= 1) else at, []).append(row)
    return list(groups.values())


def _gap(rows: Sequence[Row]) -> Gap:
    def count(verdict: Verdict) -> int:
        return len({row.turn_id for row in rows if row.verdict == verdict})

    return Gap(
        list(dict.fromkeys(row.turn_id for row in rows)),
        list(dict.fromkeys(excerpt(row.text, _QUESTION_CHARS) for row in rows)),
        len({row.author_id for row in rows}),
        count(Verdict.UNANSWERED),
        count(Verdict.UNHELPFUL),
        rows[0].sent_at,
    )
