"""Operator actions on access: approving, blocking and inviting people and rooms."""

from dataclasses import replace

from bot.settings import Settings
from bot.turns import agent_choice
from context.chat import backfills, outbox
from context.chat.conversations import Place
from context.chat.outbox import OutboxMessage
from context.errors import Refusal
from context.operator import audit
from context.people import agents, owners, state
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner
from context.storage.database import Tx


async def look_up(tx: Tx, code_or_handle: str) -> Owner:
    """Find a person or room by pairing code or handle. A handle that is new is added."""
    wanted = code_or_handle.strip().strip("`")
    if kind := owners.kind_of(wanted):
        return await owners.find_any(tx, wanted) or await owners.find_or_create(tx, kind, wanted)
    if owner := await owners.find_by_code(tx, wanted.upper()):
        return owner
    raise Refusal(
        f"{wanted[:80]!r} is not a known pairing code, nor an ID such as slack:U123 or "
        "telegram:1001."
    )


def is_code(code_or_handle: str) -> bool:
    """Whether `look_up` takes this text for a pairing code."""
    return bool(code_or_handle) and not owners.kind_of(code_or_handle.strip().strip("`"))


async def approve(
    tx: Tx,
    settings: Settings,
    owner: Owner,
    actor: str,
    *,
    agent: Agent | None = None,
    announce: bool = True,
    by_code: bool = False,
) -> str:
    """Let a person or room in, and lift any block.

    If the approval is for an agent whose access is `invited`, they are invited too. That agent is
    `agent` or, by default, the one that would answer them. Where it is in doubt that the operator
    meant that agent, the reply only says how to invite them. An approval `by_code` is for a
    pairing request, which no such agent makes. With `announce`, someone who was waiting is told.
    """
    await owners.set_access(tx, owner, Access.APPROVED)
    await audit.record(tx, actor, Access.APPROVED, owner.handle)
    if announce:
        await _welcome(tx, owner)
    said = f"Approved {owner.handle}."
    known, account = await agents.everyone(tx), (owner.requested_in or {}).get("account", "")
    await backfills.plan(tx, owner, account)
    approved = replace(owner, access=Access.APPROVED, requested_in=None)

    def is_usable(each: Agent) -> bool:
        return agent_choice.may_use(settings, each, approved)

    answering = agent_choice.agent_for(settings, known, account, approved)
    if is_usable(wanted := agent or answering):
        return said
    may_be_a_customer = not account and any(map(is_usable, known))
    if not agent and (by_code or may_be_a_customer or owner.access is Access.BLOCKED):
        how = f"kithbot agent invite {wanted.key} {owner.handle}"
        return f"{said} To let them use {wanted.key} too, run: {how}"
    await invite(tx, wanted, approved, actor)
    if wanted.id != answering.id and owner.agent_id is None and not is_usable(answering):
        # Otherwise the default agent would turn them away before they could switch.
        await owners.set_agent(tx, owner, wanted.id)
    return f"{said} Invited to {wanted.key}."


async def block(tx: Tx, owner: Owner, actor: str) -> str:
    """Ignore a person or room from now on, under every agent."""
    await owners.set_access(tx, owner, Access.BLOCKED)
    await audit.record(tx, actor, Access.BLOCKED, owner.handle)
    return f"Blocked {owner.handle}."


async def invite(tx: Tx, agent: Agent, owner: Owner, actor: str, *, invited: bool = True) -> None:
    """Let someone use one agent whatever its access, or take that back. A block still holds."""
    others = set((await state.of_owner(tx, owner.id)).invited_to) - {agent.id}
    await state.change_owner(
        tx, owner.id, invited_to=sorted(others | {agent.id} if invited else others)
    )
    action = "invited to" if invited else "uninvited from"
    await audit.record(tx, actor, f"{action} {agent.key}", owner.handle)
    if invited:
        await backfills.plan(tx, owner, (owner.requested_in or {}).get("account", ""))
    if invited and owner.requested_in and owner.access is not Access.BLOCKED:
        waited = owner.access is Access.PENDING
        await owners.set_access(tx, owner, Access.UNKNOWN if waited else owner.access)
        await _welcome(tx, owner)


async def _welcome(tx: Tx, owner: Owner) -> None:
    """Tell someone who asked for access that they have it, where they asked."""
    if request := owner.requested_in:
        who = "You're" if owner.kind is Kind.PERSON else "This room is"
        text = f"{who} approved. I kept nothing from before, so please say it again."
        if await backfills.plan(tx, owner, request["account"]):
            text = f"{who} approved. I'll read its last 30 days, but answer only new messages."
        place = Place(request["account"], request["chat"], request["thread"])
        await outbox.add(tx, OutboxMessage(place, text, owner.id))
