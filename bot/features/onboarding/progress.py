"""Counts the turns of onboarding, so that it ends even if nobody gives a name."""

from bot.turns.run import Run
from context.files import onboarding
from context.files.revisions import ONBOARDING
from context.storage import paths
from context.storage.database import Tx


async def count_turn(tx: Tx, run: Run) -> None:
    """Count a turn in which the model was shown BOOTSTRAP.md."""
    if paths.BOOTSTRAP in run.seen:
        await onboarding.count_turn(tx, run.workspace.scope, run.origin(ONBOARDING))
