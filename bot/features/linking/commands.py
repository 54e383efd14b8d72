"""The `link` and `unlink` commands."""

from datetime import timedelta

from adapters.markdown.styled import literal
from bot.turns.commands import command, prefix
from bot.turns.confirming import question
from bot.turns.run import Run
from context.chat import conversations, turns
from context.chat.outbox import OutboxMessage
from context.chat.turns import State
from context.errors import Refusal
from context.features.linking import codes, joining, parting
from context.people import owners
from context.people.owners import Access, Owner
from context.storage.database import Tx

_MINUTES = codes.LIFETIME // timedelta(minutes=1)
_OFF = "Linking accounts is turned off here."


async def _join(tx: Tx, run: Run, argument: str) -> str:
    """Link the two accounts, now that the one that issued the code has confirmed."""
    if run.services.settings.linking == "off":
        raise Refusal(_OFF)
    offer = await codes.of(tx, run.speaker)
    there = offer and await conversations.find(tx, offer.claimed_in or 0)
    if not there:
        raise Refusal(f"That code has lapsed. `{prefix(run)}link` gives a new one.")
    second = (await owners.by_id(tx, [there.owner_id]))[there.owner_id]
    if second.access is Access.BLOCKED:
        raise Refusal("That account is blocked, so it cannot be linked.")
    await codes.withdraw(tx, run.speaker)
    await joining.join(tx, run.speaker, second)
    text = f"🔗 `{run.speaker.handle}` and `{second.handle}` are linked, and share one memory."
    await run.services.delivery.post(tx, OutboxMessage(there.place, text, run.speaker.id))
    return f"{text} `{prefix(run)}unlink` detaches the second."


@command("[CODE | cancel]", on_yes=_join)
async def link(tx: Tx, run: Run, argument: str) -> str:
    """Join this account to your other one, so that they share a memory"""
    if run.services.settings.linking == "off":
        raise Refusal(_OFF)
    if not run.workspace.is_private:
        await codes.burn(tx, argument)
        return "Link accounts in a direct chat with me. A code shown in a room no longer works."
    if argument.lower() == "cancel":
        return "Cancelled." if await codes.withdraw(tx, run.speaker) else "No link is under way."
    if argument:
        return await _enter_code(tx, run, argument)
    code = await codes.issue(tx, run.speaker, run.turn.id)
    return (
        f"Within {_MINUTES} minutes, send me this from your other account, in a direct chat:\n\n"
        f"`!link {code}`\n\nI will then ask you here to confirm. Give the code to nobody else."
    )


async def _enter_code(tx: Tx, run: Run, code: str) -> str:
    """Take a code from the second account, and ask the first account to confirm.

    A wrong code gets a reply and not a `Refusal`, which would roll back the count of guesses.
    """
    if len(await codes.wrong_guesses(tx, run.speaker)) >= codes.GUESSES:
        return "That is too many wrong codes. Please try again in an hour."
    if await codes.is_own(tx, code, run.speaker):
        return "Send that code from your other account."
    offer = await codes.claim(tx, code, run.speaker, run.conversation.id)
    if not (asked := offer and await turns.find(tx, offer.turn_id)):
        await codes.count_wrong_guess(tx, run.speaker)
        return f"That code is wrong, used or over {_MINUTES} minutes old."
    await turns.update(tx, asked, state=State.WAITING)
    first = await Run.open(run.services, tx, asked)
    text = (
        f"{literal(run.speaker.name)} `{run.speaker.handle}` has entered your code. If you link "
        "them, **one memory will be readable from both accounts**. My persona and your profile "
        "here stay, and their memory, notes and reminders are added. Is that you?"
    )
    await run.services.delivery.post(tx, question(first, text, "Link"))
    return (
        f"Now confirm it as `{first.speaker.handle}`. That account will then be able to read all "
        f"that I know of you. If it is not yours, send `{prefix(run)}link cancel` at once."
    )


async def _account_to_unlink(tx: Tx, run: Run, handle: str) -> Owner:
    """Find the linked account that `handle` names, or the obvious one if it is empty."""
    if not run.workspace.is_private:
        raise Refusal("Unlink accounts in a direct chat with me.")
    first, *added = await owners.handles_of(tx, run.speaker)
    if not added:
        raise Refusal("This account is not linked to another.")
    handle = handle.strip("`") or (added[0].handle if len(added) == 1 else run.speaker.handle)
    # Never the first account, or an added one could take the memory away from it.
    if account := next((each for each in added if each.handle == handle), None):
        return account
    listed = ", ".join(f"`{prefix(run)}unlink {each.handle}`" for each in added)
    raise Refusal(f"The memory stays with `{first.handle}`. You can write {listed}.")


async def _detach(tx: Tx, run: Run, argument: str) -> str:
    account = await _account_to_unlink(tx, run, argument)
    await parting.detach(tx, account)
    return f"`{account.handle}` is unlinked, and starts afresh."


@command("[ID]", on_yes=_detach)
async def unlink(tx: Tx, run: Run, argument: str) -> OutboxMessage:
    """Detach a linked account, which starts afresh, after asking"""
    account = await _account_to_unlink(tx, run, argument)
    first = (await owners.handles_of(tx, run.speaker))[0]
    text = (
        f"Shall I detach `{account.handle}`? It will start afresh. All memory and reminders stay "
        f"with `{first.handle}`, including what it brought along."
    )
    return question(run, text, "Unlink")
