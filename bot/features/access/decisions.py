"""Approving and blocking, for the command line and for chat."""

from context.chat import outbox
from context.chat.conversations import Place
from context.chat.outbox import OutboxMessage
from context.errors import Refusal
from context.operator import audit
from context.people import owners, state
from context.people.agents import Agent
from context.people.owners import Access, Kind, Owner
from context.storage.database import Tx


async def look_up(tx: Tx, code_or_handle: str) -> Owner:
    """A handle may name someone who has not spoken yet."""
    wanted = code_or_handle.strip().strip("`")
    if kind := owners.kind_of(wanted):
        return await owners.find_any(tx, wanted) or await owners.find_or_create(tx, kind, wanted)
    if owner := await owners.find_by_code(tx, wanted.upper()):
        return owner
    raise Refusal(
        f"{wanted[:80]!r} is not a known pairing code, nor an ID such as slack:U123 or "
        "telegram:1001."
    )


async def decide(tx: Tx, owner: Owner, access: Access, *, announce: bool = True) -> str:
    """Set someone's access, tell them if they were waiting for a yes, and say what was done."""
    await owners.set_access(tx, owner, access)
    if announce and access is Access.APPROVED:
        await _welcome(tx, owner)
    return f"{access.capitalize()} {owner.handle}."


async def invite(tx: Tx, agent: Agent, owner: Owner, actor: str, *, invited: bool = True) -> None:
    """Let someone use one agent, whatever its access; or take that back. A block still holds."""
    others = set((await state.of_owner(tx, owner.id)).invited_to) - {agent.id}
    await state.change_owner(
        tx, owner.id, invited_to=sorted(others | {agent.id} if invited else others)
    )
    action = "invited to" if invited else "uninvited from"
    await audit.record(tx, actor, f"{action} {agent.key}", owner.handle)
    if invited and owner.requested_in and owner.access is not Access.BLOCKED:
        waited = owner.access is Access.PENDING
        await owners.set_access(tx, owner, Access.UNKNOWN if waited else owner.access)
        await _welcome(tx, owner)


async def _welcome(tx: Tx, owner: Owner) -> None:
    if request := owner.requested_in:
        who = "You're" if owner.kind is Kind.PERSON else "This room is"
        text = f"{who} approved. I kept nothing from before, so please say it again."
        place = Place(request["account"], request["chat"], request["thread"])
        await outbox.add(tx, OutboxMessage(place, text, owner.id))
