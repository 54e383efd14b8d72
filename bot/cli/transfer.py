"""`kithbot import` and `kithbot export`."""

from collections import Counter
from pathlib import Path

import click

from bot.cli.common import Target, remark, transact, with_database, with_target
from bot.turns.budgets import clipping_notice
from context.errors import Refusal
from context.storage.database import Database, Tx
from context.transfer import exporting, folder
from context.transfer.importing import Outcome, bring_in


@click.command("import")
@click.argument("path", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@with_target
def import_(path: Path, dry_run: bool, target: Target) -> None:
    """Bring in a workspace folder. Memory that is here already is kept."""
    entries = folder.entries(path)

    async def work(db: Database) -> Counter[str]:
        counts = Counter[str]()
        async with db.rehearse() as tx:
            await target.workspace(tx)
        for entry in entries:
            # A transaction a file, so that a running bot is never kept waiting for long.
            try:
                async with db.rehearse() if dry_run else db.write() as tx:
                    outcome = await _one(tx, target, entry)
            except Refusal as refusal:
                outcome = Outcome("failed", entry.name, str(refusal))
            counts[outcome.action] += 1
            name = "".join(filter(str.isprintable, outcome.path))
            click.echo(
                f"{outcome.action:<9} {name}" + (f": {outcome.remark}" * bool(outcome.remark))
            )
        return counts

    counts = with_database(work)
    totals = ", ".join(f"{count:,} {action}" for action, count in counts.items()) or "no files"
    if counts["failed"]:
        raise Refusal(f"{totals}. Put right what failed, and import again.")
    remark(f"Dry run, so nothing was changed: {totals}." if dry_run else f"Done: {totals}.")


async def _one(tx: Tx, target: Target, entry: folder.Entry) -> Outcome:
    if entry.reason:
        return Outcome("skipped", entry.name, entry.reason)
    text = entry.text()
    outcome = await bring_in(tx, await target.workspace(tx), entry.name, text)
    remarks = filter(None, [outcome.remark, clipping_notice(outcome.path, text)])
    return Outcome(outcome.action, outcome.path, " ".join(remarks))


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@with_target
def export(directory: Path, target: Target) -> None:
    """Write a person's or room's files and transcripts to a new or empty folder."""
    if directory.exists() and any(directory.iterdir()):
        raise Refusal(f"{directory} is not empty. Name a new or empty folder.")

    async def work(tx: Tx) -> dict[str, str]:
        return await exporting.files_of(tx, await target.workspace(tx))

    files = transact(work, keep=False)
    directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(text.encode())
    remark(f"Wrote {len(files):,} files to {directory}.")
