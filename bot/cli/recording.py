"""Audit entries for commands that act on an agent, project, room or person."""

from bot.cli.folders import Choice
from context import audit
from context.storage.database import Tx


async def record(tx: Tx, choice: Choice, action: str) -> None:
    folder = await choice.folder(tx)
    if folder.project:
        subject = f"project {folder.project.name}"
    elif folder.workspace:
        subject = folder.workspace.owner.handle
    else:
        subject = (await choice.target.agent(tx)).key
    await audit.record(tx, audit.COMMAND_LINE, action, subject)
