"""Tells the model how to use an agent's documents, and adds sources and buttons to its answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from adapters.markdown.styled import literal
from bot.features.knowledge import citations, feedback, sources
from bot.features.knowledge.citations import Checked
from bot.features.knowledge.sources import Source
from bot.prompts import instructions
from bot.turns.commands import prefix
from bot.turns.prompt.building import HISTORY_TURNS
from bot.turns.prompt.sections import Section
from bot.turns.run import Run
from context.chat import transcript
from context.chat.outbox import OutboxMessage
from context.chat.transcript import Message, Role
from context.chat.turns import TurnKind
from context.features.knowledge import gaps
from context.features.knowledge.gaps import Verdict
from context.search.words import share_found, stems, topic_stems
from context.storage.database import Tx

_NOT_FOUND = re.compile(r" ?[*_`]{0,8}\[not found\][*_`]*\.?", re.IGNORECASE)
_QUESTION = re.compile(r"[?？؟]|^\W*(?:how|what|where|when|why|which|can i|is there)\b", re.I)
_LOOKING_UP = ("memory_search", "memory_get")
_LEAST_TOPICS = 2
_DRAWN_FROM = 0.5
_NO_ANSWER = "I found no answer to this in my documents."
_INVENTED = "⚠️ I cited a source that I had not looked up, so please do not rely on that part."


async def advice(tx: Tx, run: Run) -> list[Section]:
    """Build the prompt section on how to answer from documents."""
    is_answering = run.workspace.has_knowledge and run.turn.kind is TurnKind.CHAT
    return [Section("", instructions("knowledge"))] if is_answering else []


async def finish(
    tx: Tx, run: Run, steps: Sequence[Message], outgoing: OutboxMessage
) -> OutboxMessage:
    """Check a reply's citations, and add its sources and feedback buttons.

    If the documents had no answer, record the gap and offer a person where there is one.
    """
    if not run.workspace.has_knowledge:
        return outgoing
    text, gave_up = _NOT_FOUND.subn("", outgoing.text)
    shown = await sources.shown_in(tx, run.workspace.shared, steps)
    checked = _check(text, shown, steps)
    if checked.has_invented or not checked.labels:
        # A follow-up may rest on a passage that came with an earlier message.
        earlier = await transcript.before(tx, run.conversation, run.turn, HISTORY_TURNS)
        seen = [message for exchange in reversed(earlier) for message in exchange.messages]
        shown += await sources.shown_in(tx, run.workspace.shared, seen)
        checked = _check(text, shown, [*steps, *seen])
    labels = checked.labels or ([] if gave_up else _drawn_from(checked.text, shown))
    parts = [checked.text, _INVENTED * checked.has_invented, _sources(labels)]
    can_be_marked = labels or (sources.any_in(steps) and not gave_up)
    buttons = [*outgoing.buttons, *(feedback.buttons(run) if can_be_marked else ())]
    if gave_up or (not labels and (checked.has_invented or _needed_documents(run, steps))):
        agent = run.workspace.agent
        await gaps.record(tx, agent.id, run.turn.id, agent.id, Verdict.UNANSWERED)
        parts.append(_NO_ANSWER * (not gave_up or not checked.text))
        if feedback.can_offer_person(run) and "hand_over" not in _called(steps):
            parts[-1] = f"{parts[-1]} To ask a person, send `{prefix(run)}human`.".strip()
            buttons.append(feedback.PERSON)
    return replace(outgoing, text="\n\n".join(filter(None, parts)), buttons=buttons)


def _check(text: str, shown: Sequence[Source], messages: Sequence[Message]) -> Checked:
    return citations.check(text, shown, "\n".join(m.text for m in messages if m.is_outside))


def _drawn_from(reply: str, shown: Sequence[Source]) -> list[str]:
    """Guess the source of a reply with no citation: the passage that has most of its words.

    Small models forget to cite.
    """
    wanted = topic_stems(reply)
    best = max(shown, key=lambda source: len(wanted & stems(source.text)), default=None)
    if best and len(wanted & stems(best.text)) >= max(_DRAWN_FROM * len(wanted), _LEAST_TOPICS):
        return [sources.label(best.path, best.section)]
    return []


def _sources(labels: Sequence[str]) -> str:
    if len(labels) > 1:
        return "\n".join(["Sources:", *(f"[{n}] {literal(s)}" for n, s in enumerate(labels, 1))])
    return f"Source: {literal(labels[0])}" if labels else ""


def _called(steps: Sequence[Message]) -> set[str]:
    return {call["function"]["name"] for step in steps for call in step.tool_calls}


def _needed_documents(run: Run, steps: Sequence[Message]) -> bool:
    """Whether a support bot was asked a real question, and had nothing else to answer from."""
    question, reply = steps[0].text, steps[-1].text
    if run.workspace.agent.is_open or _called(steps).difference(_LOOKING_UP):
        return False
    if sources.any_in(steps) and reply.rstrip().endswith(("?", "？")):
        # It has passages, and is asking which case applies.
        return False
    found = "\n".join(step.text if step.role is Role.TOOL else step.added_context for step in steps)
    return (
        bool(_QUESTION.search(question))
        and len(topic_stems(question)) >= _LEAST_TOPICS
        and not any(step.is_outside for step in steps)
        and share_found(reply, stems(found) - stems(question)) < _DRAWN_FROM
    )
