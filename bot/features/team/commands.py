"""The `sharing` command, which shows what a chat can read and lets a room opt out."""

from adapters.markdown.styled import literal
from bot.turns.commands import command, prefix
from bot.turns.run import Run
from context.errors import Refusal
from context.operator import audit
from context.people import options
from context.storage.database import Tx

_ROOMS_LISTED = 30


@command("[on | off]")
async def sharing(tx: Tx, run: Run, argument: str) -> str:
    """Show which rooms I can read here, or keep this room's lines from other chats"""
    workspace, p, wanted = run.workspace, prefix(run), argument.lower()
    if run.services.settings.sharing == "off":
        return "The operator has turned sharing off, so no chat reads another."
    if not wanted:
        return f"{_readable(run)} {_given(run)}"
    if workspace.is_private:
        raise Refusal("A direct chat is never read from elsewhere, so it has nothing to set.")
    if wanted not in ("on", "off"):
        raise Refusal(f"Write `{p}sharing on` or `{p}sharing off`.")
    if not workspace.owner.policy.is_in_team:
        raise Refusal("A support room or a staff room is never read from elsewhere.")
    if wanted == "on" and not workspace.admin_speaking:
        raise Refusal("Anyone can turn sharing off, and turning it on takes an admin.")
    await options.change(tx, workspace.owner.id, sharing=wanted == "on")
    await audit.record(tx, run.speaker.handle, f"turn sharing {wanted}", workspace.owner.handle)
    if wanted == "on":
        return "Sharing is on. Whoever may read this room can ask me about it elsewhere."
    return "Sharing is off. I no longer use this room's messages or memory in any other chat."


def _readable(run: Run) -> str:
    names = sorted(r.label for r in run.workspace.rooms if r.id != run.conversation.owner_id)
    more = len(names) - _ROOMS_LISTED
    listed = ", ".join(map(literal, names[:_ROOMS_LISTED])) + f" and {more:,} more" * (more > 0)
    return f"From here I can read {listed or 'no other room'}."


def _given(run: Run) -> str:
    if run.workspace.is_private:
        return "This chat is never read from elsewhere."
    if run.workspace.owner.policy.is_shared:
        return (
            "Whoever may read this room can ask me about it elsewhere. "
            f"`{prefix(run)}sharing off` ends that."
        )
    return "This room is not read from elsewhere."
