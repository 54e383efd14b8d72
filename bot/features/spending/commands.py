"""The `usage` command, which shows what the audience and its project have spent this month."""

from adapters.markdown.styled import literal
from bot.features.spending import actions
from bot.turns.commands import command
from bot.turns.run import Run
from context.spending.caps import Spent
from context.storage.database import Tx


@command()
async def usage_command(run: Run, argument: str) -> str:
    """Show what has been spent here, and on what"""
    async with run.services.db.read() as tx:
        return await report(tx, run)


async def report(tx: Tx, run: Run) -> str:
    """The audience's spending and its project's, as Markdown."""
    workspace, parts = run.workspace, []
    spenders = {"You" if workspace.is_private else "This room": workspace.owner.id}
    if workspace.room_project:
        spenders["Its project"] = workspace.room_project.id
    for title, owner_id in spenders.items():
        month = await actions.report(tx, owner_id=owner_id)
        capped = await actions.towards_cap(tx, run.services.settings, owner_id)
        parts.append("\n".join([f"**{title}**", *_lines(month, capped)]))
    return "\n\n".join([*parts, literal(f"This covers {month.period}.")])


def _lines(month: actions.Report, capped: dict[str, tuple[Spent, float]]) -> list[str]:
    """What counts towards the cap, and then every call by purpose."""
    lines = []
    for period, when in (("day", "Today"), ("month", "This month")):
        if period in capped:
            spent, share = capped[period]
            lines.append(f"{when}: {spent}" + f" ({share:.0%} of the cap)" * bool(share))
    if month.total.tokens > (capped["month"][0].tokens if "month" in capped else 0):
        lines.append(f"This month, with calls that count towards no cap: {month.total}")
    purposes = [f"- {each.label}: {each.sums}" for each in month.groups]
    return [*lines, *(purposes or ["Nothing spent this month."])]
