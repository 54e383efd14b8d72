"""Admins' chat commands for access. The Approve and Block buttons send these."""

from dataclasses import replace

from adapters.markdown.styled import literal
from bot.features.access.decisions import decide, invite, look_up
from bot.turns.commands import command
from bot.turns.run import Run
from context.errors import Refusal
from context.operator import audit
from context.people.owners import Access
from context.storage.database import Tx


@command("[CODE or ID]", admin=True, lets_in=True)
async def approve(tx: Tx, run: Run, argument: str) -> str:
    """Let a person in, or this room"""
    here = run.workspace.owner
    if not argument and run.workspace.is_private:
        raise Refusal("Whom? Add their pairing code or ID.")
    owner = await look_up(tx, argument) if argument else here
    await audit.record(tx, run.speaker.handle, Access.APPROVED, owner.handle)
    if run.workspace.agent.options.access == "invited":
        await invite(tx, run.workspace.agent, replace(owner, requested_in=None), run.speaker.handle)
    return literal(await decide(tx, owner, Access.APPROVED, announce=owner.id != here.id))


@command("CODE or ID", admin=True)
async def block(tx: Tx, run: Run, argument: str) -> str:
    """Ignore a person or room from now on"""
    owner = await look_up(tx, argument)
    if run.services.settings.is_admin(owner.handle):
        raise Refusal("That is an admin. Use `kithbot user block` if you mean it.")
    await audit.record(tx, run.speaker.handle, Access.BLOCKED, owner.handle)
    return literal(await decide(tx, owner, Access.BLOCKED))
