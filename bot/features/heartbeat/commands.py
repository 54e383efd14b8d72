"""The `heartbeat` command, which lists, pauses and runs periodic checks."""

from collections.abc import Sequence

from adapters.markdown.styled import literal
from bot.features.heartbeat.beat import BEATING
from bot.features.heartbeat.cooldowns import cooldown_of, due_times
from bot.features.heartbeat.subject import Subject
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from context.clock import in_words
from context.errors import Refusal
from context.files import distillations
from context.heartbeat import state
from context.heartbeat.cadence import Quiet
from context.heartbeat.plan import MEMORY
from context.storage import scheduler
from context.storage.database import Tx
from context.text import excerpt
from context.workspace import heartbeat_plan

_LISTED = 12


@command("[pause | resume | run CHECK]")
async def heartbeat(tx: Tx, run: Run, argument: str) -> str:
    """Show my periodic checks here, pause or resume them, or run one now"""
    workspace = run.workspace
    if workspace.is_private and not workspace.agent.allows("heartbeats"):
        raise Refusal(
            f"I run no personal checks here. Reminders work: see `{prefix(run)}reminders`."
        )
    own = Subject(workspace.agent, workspace.owner)
    subjects = [own, *(Subject(workspace.agent, workspace.owner, p) for p in workspace.projects)]
    subjects = [each for each in subjects if each is own or await each.file(tx)]
    verb, _, rest = argument.lower().partition(" ")
    if verb in ("", "show", "status", "list"):
        # So that what it lists is also planned, if the operator has only just allowed it.
        await state.wake(tx, workspace.scope)
        return "\n\n".join([await _describe(tx, run, subject) for subject in subjects])
    if not workspace.is_private and not workspace.admin_speaking:
        raise Refusal("Only an admin can do that in a room.")
    if verb == "run":
        return await _run_now(tx, run, subjects, rest.strip())
    if verb not in ("pause", "resume", "off", "on"):
        raise Refusal(f"Write it as `{prefix(run)}heartbeat {heartbeat.usage}`.")
    paused = verb in ("pause", "off")
    for subject in subjects:
        row = await state.ensure(tx, subject.scope)
        await state.update(tx, row, paused=paused)
        await _beat_now(tx, run, row)
    return "My checks are paused. Reminders still arrive." if paused else "My checks are on again."


async def _beat_now(tx: Tx, run: Run, row: state.Heartbeat) -> None:
    await scheduler.replan(tx, BEATING.name, row.id, run.conversation.account, tx.now)
    run.services.enqueue(tx, BEATING, row.id)


async def _run_now(tx: Tx, run: Run, subjects: list[Subject], wanted: str) -> str:
    if wanted == MEMORY:
        await distillations.plan(tx, run.workspace.scope, at_once=True)
        return "I'll distil the new notes into MEMORY.md now."
    for subject in subjects:
        plan = await heartbeat_plan.plan_in(tx, await subject.file(tx))
        checks = [check for check in plan.checks.values() if check.key != MEMORY]
        found = [c for c in checks if c.name.lower() == wanted] or [
            c for c in checks if wanted in c.name.lower()
        ]
        if len(found) == 1:
            row = await state.ensure(tx, subject.scope)
            await state.update_check(
                tx, (await state.checks_of(tx, row, plan.checks))[found[0].key], forced=True
            )
            await _beat_now(tx, run, row)
            return f"Running “{literal(found[0].name)}”. I'll write if it finds something."
    raise Refusal(
        f"Name one check, by words that only it has. `{prefix(run)}heartbeat` lists them."
    )


async def _describe(tx: Tx, run: Run, subject: Subject) -> str:
    services, file = run.services, await subject.file(tx)
    plan, row = await heartbeat_plan.plan_in(tx, file), await state.of_scope(tx, subject.scope)
    states = await state.checks_of(tx, row) if row else {}
    quiet = plan.quiet or Quiet()
    title = [f"**{literal(file.path) if file else 'Heartbeat'}**", f"quiet hours: {quiet}"]
    if not services.settings.heartbeat:
        title.append("turned off by the operator")
    elif row and row.paused:
        title.append("paused")
    lines = [" · ".join(title)]
    for key, due_at in due_times(services, plan, states, tx.now).items():
        check, at = plan.checks[key], quiet.over(run.workspace.local_time(tx, max(due_at, tx.now)))
        when = "due now" if at <= tx.now else f"due {at:%a %d %b %H:%M}"
        trouble = f" ⚠️ {states[key].trouble}" if key in states and states[key].trouble else ""
        every = in_words(cooldown_of(services, check))
        lines.append(f"- {literal(check.name)}: every {every}, {when}{trouble}")
    if not subject.project:
        lines.append("- memory: every night, if the notes have something new")
    if not plan.checks:
        lines.append("\nNo other checks. Ask me to add one to HEARTBEAT.md.")
    unread = [*plan.unread, *((row and row.routing_problems) or [])]
    if plan.prose:
        unread.append(f"{excerpt(' '.join(plan.prose))} (the model has yet to read this)")
    return "\n".join(
        [
            *lines,
            *_listed("Routing:", [f"{channel} → {name}" for channel, name in plan.routes]),
            *_listed("How I report (always in this chat):", plan.guidance),
            *_listed("Not understood, or not done:", unread),
        ]
    )


def _listed(title: str, items: Sequence[str]) -> list[str]:
    lines = [f"- {literal(excerpt(item, 300))}" for item in items[:_LISTED]]
    if len(items) > _LISTED:
        lines.append(f"- and {len(items) - _LISTED} more")
    return [f"\n{title}", *lines] if lines else []
