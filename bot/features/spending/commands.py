"""`usage`."""

from datetime import datetime

from bot.model.meter import share_used
from bot.turns.commands import command
from bot.turns.run import Run
from context.spending import usage
from context.storage.database import Tx


def month_start(tx: Tx) -> datetime:
    return tx.now.astimezone(tx.clock.zone).replace(
        day=1, hour=0, minute=0, second=0, microsecond=0
    )


async def report(tx: Tx, run: Run) -> str:
    owner, project = run.workspace.owner, run.workspace.room_project
    parts = []
    for title, owner_id in [
        ("You" if run.workspace.is_private else "This room", owner.id),
        *([("Its project", project.id)] if project else []),
    ]:
        lines = [f"**{title}**"]
        for total in sorted(await usage.totals(tx, [owner_id]), key=lambda total: total.period):
            share = share_used(run.services.settings, total)
            when = "Today" if total.period == "day" else "This month"
            lines.append(f"{when}: {total.spent}" + f" ({share:.0%} of the cap)" * bool(share))
        by_purpose = await usage.grouped(tx, "purpose", month_start(tx), owner_id)
        lines += [
            f"- {purpose}: {calls:,} call{'s' * (calls != 1)}, {spent}"
            for purpose, calls, spent in by_purpose
        ]
        parts.append("\n".join(lines if by_purpose else [*lines, "Nothing spent this month."]))
    return "\n\n".join(parts)


@command()
async def usage_command(run: Run, argument: str) -> str:
    """Show what has been spent here, and on what"""
    async with run.services.db.read() as tx:
        return await report(tx, run)
