"""The `help` command and tool. Both show only what will work for this speaker, here."""

from collections.abc import Iterable

from bot.features.chat import help_topics
from bot.turns.calls.policy import tools_on_offer
from bot.turns.commands import Command, command, prefix
from bot.turns.run import Run
from bot.turns.tools import Result, tool
from context.search.words import stem, words
from context.storage.database import Tx


def help_text(run: Run, topic: str = "") -> str:
    """Write help in Markdown for the speaker. It is empty where nobody can type a command.

    A topic may be any text. Unless all its words name commands or topics, every command is listed.
    """
    if not run.is_chat:
        return ""
    usable = [
        each for each in run.services.features.commands.values() if help_topics.works(run, each)
    ]
    notes = {each: text for each in help_topics.TOPICS if (text := each.explain(run))}
    asked = _stems(words(topic))
    topics = [each for each in notes if asked & _stems(each.names)]
    names = _stems(name for each in topics for name in each.names)
    shown = [each for each in usable if stem(each.name) in names | asked]
    if asked and asked <= names | _stems(each.name for each in shown):
        closing = f"`{prefix(run)}help` lists every command."
    else:
        shown = usable
        closing = (
            f"`{prefix(run)}help TOPIC` explains {', '.join(each.title for each in notes)}. "
            f"Anything else is conversation. Your ID is `{run.speaker.handle}`."
        )
    listing = "\n".join(_line(run, each) for each in shown)
    return "\n\n".join(filter(None, [*(notes[each] for each in topics), listing, closing]))


def _stems(names: Iterable[str]) -> set[str]:
    return set(map(stem, names))


def _line(run: Run, each: Command) -> str:
    return f"- `{prefix(run)}{f'{each.name} {each.usage}'.strip()}`: {each.summary}"


@command("[TOPIC]")
async def help_command(tx: Tx, run: Run, argument: str) -> str:
    """List the commands, or explain a topic"""
    return help_text(run, argument)


@tool(only_reads=True)
async def help(tx: Tx, run: Run, topic: str = "") -> Result:  # noqa: A001
    """What can be done here, and how. topic is a command or a subject, or empty for all."""
    names = ", ".join(each.name for each in await tools_on_offer(tx, run) if not each.hidden)
    if text := help_text(run, topic):
        rest = f"Only people can send commands. This is the help that the speaker gets:\n\n{text}"
    else:
        rest = "You have no chat commands. If the work needs more than this, say so in your report."
    return Result(f"Your tools here: {names}.\n{rest}")
