"""A check's turn with the model, and all that a heartbeat ever says."""

from dataclasses import replace

from adapters.markdown.styled import literal
from bot.engine import Queue
from bot.heartbeat.subject import Subject
from bot.prompts import instructions
from bot.services import Services
from bot.turns.loop import Ending
from bot.turns.run import Run
from bot.turns.sections import Section
from bot.turns.tools import Result, tool
from bot.turns.unprompted import suits_background, unprompted_job
from context import credentials, owners, transcript, turns
from context.errors import Refusal
from context.heartbeat import current, state
from context.heartbeat.plan import Check, Plan
from context.heartbeat.state import CheckState
from context.outbox import Letter
from context.search.words import stems
from context.storage.database import Tx
from context.text import excerpt
from context.transcript import Message, Role
from context.turns import State, TurnKind

_NOTICES_REMEMBERED, _NOTICES_SHOWN = 50, 5
_FAILURES_BEFORE_TELLING = 3


async def begin(
    services: Services,
    tx: Tx,
    subject: Subject,
    plan: Plan,
    check: Check,
    last: CheckState,
    found: str,
) -> None:
    if not (conversation := await subject.conversation(tx)):
        return
    known = services.features.checks.get(check.key)
    told = await transcript.notices(tx, last.id, _NOTICES_SHOWN)
    sections = [
        Section("", instructions("check")),
        Section(
            "check", "\n".join([check.prompt, *([known.advice] if known else []), *plan.guidance])
        ),
        Section("what is new", credentials.screen(found).text, 40_000, is_data=True),
        Section(
            "already told", "\n".join(f"- {excerpt(each, 400)}" for each in told), is_data=True
        ),
    ]
    text = "\n\n".join(section.render() for section in sections if section.text)
    turn = await turns.create(
        tx,
        conversation,
        TurnKind.CHECK,
        State.OPEN,
        speaker_id=subject.audience.id,
        subject_id=last.id,
    )
    await transcript.add(
        tx, turn, 0, Message(Role.USER, text, tx.now, is_outside=bool(known and known.is_outside))
    )
    services.resume(tx, turn)


@tool(lambda workspace: workspace.unprompted, ends_turn=True)
async def notify(tx: Tx, run: Run, text: str) -> Result:
    """Tell them something that is worth an interruption. This ends the check."""
    if not stems(text.replace("HEARTBEAT_OK", "")):
        return Result("Nothing was sent.")
    check_id = run.turn.subject_id or 0
    if stems(text) in map(stems, await transcript.notices(tx, check_id, _NOTICES_REMEMBERED)):
        return Result("They were told that already, so it was not sent.")
    steps = await transcript.of_turn(tx, run.turn)
    if not (await owners.by_id(tx, [run.speaker.id]))[run.speaker.id].is_reachable:
        raise Refusal("They cannot be reached.")
    await run.say(tx, text)
    await run.join_history(
        tx, text, outside=any(step.is_outside for step in steps), subject_id=check_id
    )
    return Result("Sent.")


async def tell(services: Services, tx: Tx, subject: Subject, text: str) -> None:
    if conversation := await subject.conversation(tx):
        await services.delivery.post(tx, Letter(conversation.place, text, subject.audience.id))


async def failed(
    services: Services,
    tx: Tx,
    subject: Subject,
    name: str,
    last: CheckState,
    reason: str,
    *,
    lasting: bool = False,
) -> None:
    """Its owner is told once, until it has worked again."""
    failures = 0 if lasting else last.failures + 1
    worth_telling = lasting or failures >= _FAILURES_BEFORE_TELLING
    was_told = last.trouble and (lasting or last.failures >= _FAILURES_BEFORE_TELLING)
    await state.update_check(tx, last, failures=failures, trouble=reason if worth_telling else "")
    if last.forced or (worth_telling and not was_told):
        how = (
            "is not set up"
            if lasting
            else "keeps failing, so I'll try it less often"
            if worth_telling
            else "failed"
        )
        await tell(services, tx, subject, f"The check “{literal(name)}” {how}. {reason}")


async def _whose(tx: Tx, run: Run) -> tuple[CheckState, Subject] | None:
    check = await state.find_check(tx, run.turn.subject_id or 0)
    heartbeat = check and await state.find(tx, check.heartbeat_id)
    subject = heartbeat and await Subject.of(tx, heartbeat.shelf)
    return (check, subject) if check and subject else None


async def _prepare(tx: Tx, run: Run) -> Run:
    if not (whose := await _whose(tx, run)):
        return replace(run, may_use=lambda _: False)
    check, subject = whose
    project = subject.project or (
        run.workspace.room_project if check.key == "channel_sync" else None
    )
    if project:
        run = replace(run, workspace=run.workspace.for_subagent(project))
    if known := run.services.features.checks.get(check.key):
        return replace(run, may_use=lambda each: each.name in known.tools)
    return replace(run, may_use=lambda each: each is notify or suits_background(each))


async def _conclude(tx: Tx, run: Run, ending: Ending) -> None:
    """Whatever the model said in words stays unsaid."""
    await ending.store(tx, run)
    if not (whose := await _whose(tx, run)):
        return
    check, subject = whose
    if ending.state is not State.FAILED:
        # Also past what the provider refuses to read, or it would block all that follows.
        await state.update_check(tx, check, cursor=check.next_cursor, failures=0, trouble="")
    elif listed := (await current.plan_in(tx, await subject.file(tx))).checks.get(check.key):
        await failed(run.services, tx, subject, listed.name, check, ending.text)


CHECK = unprompted_job(TurnKind.CHECK, Queue.BACKGROUND, _conclude, _prepare)
