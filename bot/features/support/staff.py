"""The staff's `reply`, `close` and `save` commands.

Each works in a hand-over's thread, or with its number.
"""

import re

from adapters.markdown.styled import literal
from bot.features.knowledge.actions import add_answer
from bot.features.support.handover_context import HandoverContext, as_typed
from bot.turns.commands import command, parse, prefix
from bot.turns.reports import add_report
from bot.turns.run import Run
from context.chat import threads, turns
from context.chat.turns import TurnKind
from context.errors import Refusal
from context.features.support import handovers
from context.storage.database import Tx
from context.text import excerpt

_NUMBERED = re.compile(r"#(\d{1,18})(?:\s+(.*))?", re.DOTALL)


@command("[#N] TEXT", staff_room=True)
async def reply(tx: Tx, run: Run, argument: str) -> str:
    """Send this to the customer of a hand-over"""
    ctx, text = await _which_handover(tx, run, argument)
    if ctx.handover.closed_at:
        raise Refusal(f"{ctx.title} is closed, so that was not sent.")
    if not text:
        raise Refusal(f"Write it as `{prefix(run)}reply TEXT`.")
    is_direct = ctx.handover.audience_id == ctx.customer.id
    if is_direct and not ctx.customer.is_reachable_in(ctx.conversation.chat_key):
        raise Refusal("That was not sent: they have blocked the bot, or are blocked themselves.")
    name = run.speaker.name or "Staff"
    await ctx.tell_customer(f"**{literal(name)}:** {as_typed(text)}")
    await add_report(
        ctx.tx, ctx.conversation, run.speaker.id, f"({name}, a person on the team, wrote:) {text}"
    )
    await ctx.stop_waiting()
    await turns.update(tx, run.turn, kind=TurnKind.RELAY, subject_id=ctx.handover.id)
    return f"↪️ Passed on to the customer of #{ctx.handover.id}."


@command("[#N]", staff_room=True)
async def close(tx: Tx, run: Run, argument: str) -> str:
    """End a hand-over, so that the bot answers again"""
    ctx, rest = await _which_handover(tx, run, f"#{argument}" if argument.isdecimal() else argument)
    if rest:
        raise Refusal(f"`{prefix(run)}close` sends no words. `{prefix(run)}reply` does.")
    if ctx.handover.closed_at:
        return f"{ctx.title} was closed already."
    await ctx.close()
    text = "The team has closed this. You are talking to me again."
    await ctx.tell_customer(text)
    await add_report(ctx.tx, ctx.conversation, run.speaker.id, text)
    return (
        f"{ctx.title} is closed. `{prefix(run)}save #{ctx.handover.id} QUESTION` keeps your last "
        "reply as the answer to it."
    )


@command("[#N] QUESTION [| ANSWER]", staff_room=True)
async def save(tx: Tx, run: Run, argument: str) -> str:
    """Add a question to the knowledge base, with the last reply or this answer"""
    ctx, text = await _which_handover(tx, run, argument)
    question, _, answer = (part.strip() for part in text.partition("|"))
    if not answer:
        sent = parse(await handovers.last_answer(tx, ctx.handover), run.services.features.commands)
        answer = _numbered(sent.argument)[1] if sent else ""
    if not (question and answer):
        raise Refusal(
            f"After a reply, write `{prefix(run)}save QUESTION`, in words that every customer may "
            f"see. Or write `{prefix(run)}save QUESTION | ANSWER`."
        )
    added = await add_answer(tx, ctx.agent, question, answer, run.speaker.handle)
    return (
        f"📝 Saved to {literal(added.name)}, for everyone who asks `{ctx.agent.key}`:\n"
        f"> **{literal(excerpt(question))}**\n{as_typed(answer, '> ')}\n\n"
        "Saving the same question again replaces it."
    )


def _numbered(argument: str) -> tuple[int | None, str]:
    """Split a leading `#N` from an argument."""
    match = _NUMBERED.fullmatch(argument)
    return (int(match[1]), match[2] or "") if match else (None, argument)


async def _which_handover(tx: Tx, run: Run, argument: str) -> tuple[HandoverContext, str]:
    """Return the hand-over that a command is for, and the rest of its argument.

    It refuses rather than guess, so that words never reach the wrong customer.
    """
    room, place = run.workspace.owner, run.conversation.place
    number, rest = _numbered(argument)
    handover = await handovers.under(tx, room, place.account, threads.root_of(place))
    if handover and number not in (None, handover.id):
        raise Refusal(
            f"This thread is #{handover.id}, so I did nothing. "
            f"If #{number} is part of the text, put #{handover.id} before it."
        )
    handover = handover or await handovers.find(tx, number or 0)
    if not handover or handover.room_id != room.id:
        numbers = ", ".join(f"#{each.id}" for each in reversed(await handovers.open_in(tx, room)))
        raise Refusal(
            "Which hand-over? Write under its message, or start with its number. "
            f"Open here: {numbers or 'none'}."
        )
    return await HandoverContext.of(run.services, tx, handover), rest
