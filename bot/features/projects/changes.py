"""Changes a project's options, from a chat, the command line or the console."""

from context.operator import audit
from context.people import options
from context.people.options import Options
from context.projects import status
from context.storage.database import Tx


async def change_project(tx: Tx, project_id: int, actor: str, **values: object) -> Options:
    if values:
        action = f"set {', '.join(values)}"
        if "paused" in values:
            action = "paused" if values["paused"] else "resumed"
        await audit.record_for(tx, actor, action, project_id)
        await status.plan_sync(tx)
    return await options.change(tx, project_id, **values)
