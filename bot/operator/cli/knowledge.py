"""The `kithbot knowledge` commands, which manage an agent's documents and list its gaps."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from bot.features.knowledge import actions
from bot.operator.cli.common import json_option, print_listing, remark, transact, with_database
from bot.operator.cli.index import embed_waiting
from bot.operator.cli.launch import prepare
from bot.runtime.conversion.process import LARGE, Converter
from context.errors import Refusal
from context.features.knowledge import documents, folders, gaps
from context.features.knowledge.converting import to_markdown
from context.features.knowledge.documents import Document
from context.features.knowledge.folders import Found
from context.features.knowledge.gaps import Gap
from context.operator import audit
from context.operator.audit import COMMAND_LINE
from context.people import agents
from context.people.agents import Agent
from context.search import keywords
from context.storage.batching import let_others_write
from context.storage.database import Database, Tx
from context.text import printable

_OTHER_WORDINGS = 3

agent_option = click.option("--agent", "key", metavar="KEY", help="Default: the default agent.")


@click.group()
def knowledge() -> None:
    """Give an agent documents to answer from. Anyone who talks to it may be told what they say."""


@knowledge.command()
@click.argument("given", metavar="PATH...", nargs=-1, required=True, type=click.Path())
@click.option("--prune", is_flag=True, help="Remove documents that have left these folders.")
@agent_option
def add(given: Sequence[str], prune: bool, key: str | None) -> None:
    """Add Markdown, text, HTML, PDF and DOCX files, or folders of them.

    Run it again to update what has changed.
    """
    settings = prepare("WARNING")
    found = folders.find(map(Path, given))
    wanted = [each for each in found if not each.skipped_kind]
    if skipped := Counter(each.skipped_kind for each in found if each.skipped_kind):
        _say(f"Skipped: {_totals(skipped)}.", err=True)

    async def work(db: Database) -> Counter[str]:
        async with db.read() as tx:
            agent = await agents.named(tx, key)
            known = await documents.listing(tx, agent)
        async with Converter(LARGE) as converter:
            counts = await _add_all(db, converter, agent, wanted, known)
        for document in folders.gone_from(map(Path, given), known):
            counts.update(await _prune_or_warn(db, agent, document, prune=prune))
        return counts

    if not (counts := with_database(work)):
        raise Refusal("There are no Markdown, text, HTML, PDF or DOCX files there.")
    if counts.keys() - {"failed"}:
        try:
            embed_waiting(settings)
        except Refusal as refusal:
            remark(str(refusal))
    if counts["failed"]:
        raise Refusal(f"{_totals(counts)}. Fix what failed, and add it again.")
    remark(f"Done: {_totals(counts)}.")


async def _add_all(
    db: Database,
    converter: Converter,
    agent: Agent,
    wanted: Sequence[Found],
    known: Sequence[Document],
) -> Counter[str]:
    """Add each file in its own transaction, so that a running bot never waits for long."""
    counts, names = Counter[str](), folders.Names(known)
    for number, each in enumerate(wanted, 1):
        _say(f"Reading {number:,} of {len(wanted):,}: {each.name}", err=True)
        try:
            markdown = await converter.call(each.name, to_markdown, each.name, each.read())
            name, source = names.give(each), str(each.source)
            async with db.write() as tx:
                added = await actions.add_document(tx, agent, name, markdown, COMMAND_LINE, source)
            await keywords.catch_up(db)
            await let_others_write()
        except Refusal as refusal:
            counts["failed"] += 1
            _say(f"failed    {refusal}")
        else:
            counts[added.action] += 1
            _say(f"{added.action:<9} {added.name}" + f": {added.notice}" * bool(added.notice))
    return counts


async def _prune_or_warn(db: Database, agent: Agent, gone: Document, *, prune: bool) -> list[str]:
    """Remove a document whose file has left its folder or, without `prune`, warn about it."""
    if not prune:
        _say(f"{gone.name} has left its folder, and is still used. --prune removes it.", err=True)
        return []
    async with db.write() as tx:
        await actions.remove_document(tx, agent, gone, COMMAND_LINE)
    await let_others_write()
    _say(f"removed   {gone.name}")
    return ["removed"]


@knowledge.command("list")
@agent_option
@json_option
def list_documents(key: str | None, as_json: bool) -> None:
    """List the documents. `kithbot file cat PATH` shows one as the bot reads it."""

    async def work(tx: Tx) -> list[Document]:
        return await documents.listing(tx, await agents.named(tx, key))

    rows = [
        {
            "name": each.name,
            "characters": each.characters,
            "updated": each.updated_at.isoformat(timespec="seconds"),
            "path": each.path,
        }
        | ({"source": each.source} if as_json else {})
        for each in transact(work, keep=False)
    ]
    print_listing(rows, as_json, "No documents. Add some with `kithbot knowledge add PATH`.")


@knowledge.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@agent_option
def remove(names: Sequence[str], key: str | None) -> None:
    """Remove documents or folders, named as they are listed or as they were added."""

    async def work(db: Database) -> None:
        async with db.read() as tx:
            agent = await agents.named(tx, key)
            meant = {
                each.path: each for name in names for each in await documents.named(tx, agent, name)
            }
        for document in meant.values():
            await _prune_or_warn(db, agent, document, prune=True)

    with_database(work)


@knowledge.command("gaps")
@click.option(
    "--dismiss", metavar="ID", type=int, multiple=True, help="Take this gap off the list."
)
@agent_option
@json_option
def list_gaps(dismiss: Sequence[int], key: str | None, as_json: bool) -> None:
    """List unanswered and unhelpful questions by subject, most asked first."""

    async def work(tx: Tx) -> list[Gap]:
        agent = await agents.named(tx, key)
        found = await gaps.grouped(tx, agent)
        for number in dismiss:
            if not (gap := next((each for each in found if number in each.turn_ids), None)):
                raise Refusal(f"There is no gap {number}. See `kithbot knowledge gaps`.")
            await actions.dismiss_gap(tx, agent, gap.turn_ids, COMMAND_LINE)
        await audit.record(tx, COMMAND_LINE, "read the knowledge gaps", agent.key)
        return [gap for gap in found if set(dismiss).isdisjoint(gap.turn_ids)]

    rows = [
        {
            "id": gap.turn_ids[0],
            "asked": len(gap.turn_ids),
            "people": gap.people,
            "unanswered": gap.unanswered,
            "unhelpful": gap.unhelpful,
            "last": f"{gap.last_asked:%Y-%m-%d}",
            "questions": gap.questions if as_json else " | ".join(gap.questions[:_OTHER_WORDINGS]),
        }
        for gap in transact(work)
    ]
    print_listing(rows, as_json, "No gaps: nothing went unanswered or was marked unhelpful.")


def _totals(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())


def _say(text: str, *, err: bool = False) -> None:
    """Print a line without control characters, which a file's name may contain."""
    click.echo(printable(text), err=err)
