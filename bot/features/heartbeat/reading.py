"""Reads a new revision of HEARTBEAT.md: code applies its routes, and the model reads its prose."""

from datetime import time
from typing import Any

from pydantic import BaseModel, ValidationError

from bot.features.heartbeat.routing import apply_routes
from bot.features.heartbeat.subject import Subject, next_slot
from bot.features.memory import summarising
from bot.turns.prompt.sections import Section
from bot.turns.scheduled import scheduled_job
from bot.turns.services import Services
from context.files.store import File
from context.heartbeat import state
from context.heartbeat.cadence import cadence_in
from context.heartbeat.parsing import parse
from context.heartbeat.state import BEAT, READ, Heartbeat
from context.people import owners
from context.storage import meta, scheduler
from context.storage.database import Tx
from context.text import bare_lines, excerpt
from context.workspace import heartbeat_plan

_PROMPT_CHARS = 4_000


class _Check(BaseModel):
    name: str
    prompt: str = ""
    every: str | None = None


class _Answer(BaseModel):
    checks: list[_Check]
    quiet: tuple[time, time] | None = None
    guidance: list[str] | str | None = None
    unread: list[str] | None = None


def _understood(reply: str, prose: str) -> dict[str, Any]:
    """Parse the model's reading of the prose. If that fails, all of it becomes one check."""
    try:
        answer = _Answer.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
    except ValidationError:
        first = next((line for line in bare_lines(prose) if not line.startswith("#")), prose)
        whole = _Check(
            name=excerpt(first, 60), prompt=prose, every=prose if len(prose) < 300 else None
        )
        answer = _Answer(
            checks=[whole],
            unread=["The model could not divide the prose into checks, so it runs as one."],
        )
    cooldowns = [cadence_in(check.every or "") for check in answer.checks]
    guidance = [answer.guidance] if isinstance(answer.guidance, str) else answer.guidance or []
    return {
        "checks": [
            (
                check.name,
                (check.prompt or check.name)[:_PROMPT_CHARS],
                cooldown and cooldown.total_seconds(),
            )
            for check, cooldown in zip(answer.checks, cooldowns, strict=True)
        ],
        "quiet": answer.quiet and [f"{each:%H:%M}" for each in answer.quiet],
        "guidance": [excerpt(each, 500) for each in guidance[:10]],
        "unread": [excerpt(each, 120) for each in (answer.unread or [])[:10]],
    }


async def _source(tx: Tx, heartbeat: Heartbeat) -> File | None:
    """The HEARTBEAT.md that this heartbeat's owner has of its own, if any."""
    if heartbeat.owner_id == heartbeat.agent_id:
        return await heartbeat_plan.own_file(tx, heartbeat.scope)
    subject = await Subject.of(tx, heartbeat.scope)
    file = await subject.file(tx) if subject else None
    return file if file and file.scope == heartbeat.scope else None


async def _read(services: Services, heartbeat_id: int) -> None:
    async with services.db.write() as tx:
        if not await scheduler.is_due(tx, READ, heartbeat_id):
            return
        if not (heartbeat := await state.find(tx, heartbeat_id)):
            await scheduler.finish(tx, READ, heartbeat_id)
            return
        file = await _source(tx, heartbeat)
        plan = parse(file.content if file else "")
        if file and heartbeat.routed_version != file.version:
            problems = await apply_routes(services, tx, file, plan.routes)
            await state.update(
                tx, heartbeat, routing_problems=problems or None, routed_version=file.version
            )
        await _wake(services, tx, heartbeat)
        is_unread = plan.prose and heartbeat.digest != heartbeat_plan.digest_of(plan)
        if not (is_unread and services.settings.heartbeat):
            await scheduler.finish(tx, READ, heartbeat_id)
            return
        await state.reserve_reading(tx, heartbeat)
        purges = await owners.purges(tx, heartbeat.owner_id)
    prose = "\n".join(plan.prose)
    reply = await summarising.ask(
        services,
        heartbeat.scope,
        "reading",
        [Section("file", prose)],
        "Answer with the JSON object.",
    )
    async with services.db.write() as tx:
        if (
            await state.find(tx, heartbeat_id)
            and await owners.purges(tx, heartbeat.owner_id) == purges
            and await _source(tx, heartbeat) == file
        ):
            await state.update(
                tx,
                heartbeat,
                digest=heartbeat_plan.digest_of(plan),
                reading=_understood(reply, prose),
            )
        # The next step finishes the job, or reads a revision that came meanwhile.
        await scheduler.replan(tx, READ, heartbeat_id, scheduler.ANYONE, tx.now)


async def _wake(services: Services, tx: Tx, heartbeat: Heartbeat) -> None:
    if interval := services.settings.heartbeat:
        shared = heartbeat.owner_id == heartbeat.agent_id
        followers = await state.of_agents_people(tx, heartbeat.agent_id) if shared else [heartbeat]
        await scheduler.replan_many(
            tx, BEAT, {each.id: next_slot(tx.now, interval, each.id) for each in followers}
        )


async def follow_interval(services: Services, tx: Tx) -> None:
    """Reschedule every heartbeat if KITHBOT_HEARTBEAT has changed since the last start."""
    if await meta.put(tx, "heartbeat interval", str(services.settings.heartbeat)):
        await scheduler.replan_many(tx, READ, dict.fromkeys(await state.with_files(tx), tx.now))


READING = scheduled_job(READ, _read)
