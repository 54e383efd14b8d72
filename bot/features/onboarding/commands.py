"""The `skip` command, which ends onboarding."""

from bot.turns.commands import command
from bot.turns.run import Run
from context.files import onboarding
from context.storage.database import Tx


@command()
async def skip(tx: Tx, run: Run, argument: str) -> str:
    """Skip the introductions"""
    if await onboarding.finish(tx, run.workspace.scope, run.origin("command")):
        return "No more introductions. I'll get to know you as we go."
    return "There are no introductions to skip."
