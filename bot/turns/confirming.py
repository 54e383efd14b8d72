"""The `yes` and `no` commands, and the questions that a command asks before a lasting change."""

from dataclasses import replace
from datetime import datetime, timedelta

from bot.turns.calls import approvals
from bot.turns.commands import command, parse, prefix
from bot.turns.run import Run
from context.chat import transcript, turns
from context.chat.outbox import OutboxMessage
from context.chat.turns import State, Turn, TurnKind
from context.errors import Refusal
from context.storage.database import Tx

_OPEN_FOR = timedelta(minutes=15)
_NO_QUESTION = "I have no open question for you. It may have been answered, or have lapsed."
_TYPED = {"yes": "/yes", "y": "/yes", "confirm": "/yes", "no": "/no", "n": "/no", "cancel": "/no"}


def question(run: Run, text: str, action: str) -> OutboxMessage:
    """A message that asks for a yes. Its buttons name this turn, so they answer no later one."""
    how = f"Answer `{prefix(run)}yes` or `{prefix(run)}no`."
    buttons = [(action, f"/yes {run.turn.id}"), ("Cancel", f"/no {run.turn.id}")]
    return replace(run.message(f"{text}\n\n{how}"), buttons=buttons)


def as_answer(text: str) -> str | None:
    """The command that a bare word such as "yes" stands for, or None."""
    return _TYPED.get(text.strip(" .!").lower())


async def typed_answer(
    tx: Tx, run: Run, text: str, waiting_since: datetime | None = None
) -> str | None:
    """The command that a bare yes or no stands for, straight after a question.

    A yes that has waited out an outage does not answer what the model asked only afterwards.
    """

    def is_newer(question: Turn) -> bool:
        began_at = None if question.kind is TurnKind.COMMAND else question.began_at
        return bool(waiting_since and began_at and began_at > waiting_since)

    if meant := as_answer(text):
        earlier = await _lately(tx, run)
        just_asked = (
            earlier
            and earlier[0].state is State.WAITING
            and earlier[0].kind is not TurnKind.TASK
            and not is_newer(earlier[0])
        )
        to_a_task = any(
            turn.id == run.turn.subject_id or (earlier and turn.id == earlier[0].id)
            for turn, _ in await approvals.nearby(tx, run)
            if not is_newer(turn)
        )
        if just_asked or to_a_task:
            await turns.update(tx, run.turn, kind=TurnKind.COMMAND)
            return meant
    return None


@command()
async def yes(tx: Tx, run: Run, argument: str) -> str | OutboxMessage:
    """Go ahead with what I just asked you about"""
    if not (asked := await _take_question(tx, run, argument)):
        return await approvals.decide(tx, run, argument, approved=True) or _NO_QUESTION
    call = parse((await transcript.of_turn(tx, asked))[0].text, run.services.features.commands)
    if not (call and call.command.on_yes and call.command.is_open_to(run)):
        raise Refusal("That can no longer be done. Please ask again.")
    return await call.command.on_yes(tx, run, call.argument)


@command()
async def no(tx: Tx, run: Run, argument: str) -> str:
    """Drop what I just asked you about"""
    if await _take_question(tx, run, argument):
        return "All right. Nothing was changed."
    return await approvals.decide(tx, run, argument, approved=False) or _NO_QUESTION


async def _lately(tx: Tx, run: Run, *, is_button: bool = False) -> list[Turn]:
    # Telegram does not date a press, and our time for it cannot be compared with the question's.
    owner_id, since = run.workspace.owner.id, tx.now - _OPEN_FOR
    return await turns.lately_by(tx, run.turn, owner_id, since, by_our_clock=is_button)


async def _take_question(tx: Tx, run: Run, turn_id: str) -> Turn | None:
    """Find the speaker's open question, and close them all so that a second yes does nothing."""
    waiting = [
        turn
        for turn in await _lately(tx, run, is_button=bool(turn_id))
        if turn.state is State.WAITING and turn.kind is TurnKind.COMMAND
    ]
    meant = next((turn for turn in waiting if turn_id in ("", str(turn.id))), None)
    for turn in waiting if meant else []:
        await turns.update(tx, turn, state=State.DONE)
    return meant
