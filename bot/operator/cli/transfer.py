"""The `kithbot import` and `kithbot export` commands, which read and write workspace folders."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import click

from bot.features.memory import actions
from bot.operator.cli.common import (
    Target,
    json_option,
    remark,
    transact,
    with_database,
    with_target,
)
from bot.turns.prompt.budgets import clipping_notice
from context.errors import Refusal
from context.features.transfer import documents, folder
from context.features.transfer.batches import import_all
from context.features.transfer.documents import SourceFile
from context.features.transfer.report import Action, Outcome
from context.operator import audit
from context.search import keywords
from context.secrets.credentials import Screened
from context.storage import paths
from context.storage.database import Database

T = TypeVar("T")
_FEWEST_BETWEEN_REPORTS = 100


@click.command("import")
@click.argument("path", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@with_target
@json_option
def import_(path: Path, dry_run: bool, target: Target, as_json: bool) -> None:
    """Bring in an OpenClaw workspace folder. Memory that is here already is kept."""
    found = folder.survey(path)
    transact(target.workspace, keep=False)
    # Reading comes first, so that a running bot waits only for the writing.
    read, unreadable = documents.read_all(_with_progress("Read", found.files.items()))

    async def work(db: Database) -> list[Outcome]:
        outcomes: list[Outcome] = []
        done = 0
        async for document, its in import_all(db, target.workspace, read, dry_run=dry_run):
            outcomes += [_with_clipping(outcome, document) for outcome in its]
            _report_progress("Tried" if dry_run else "Stored", done := done + 1, len(read))
        if not dry_run:
            if len(read) >= _FEWEST_BETWEEN_REPORTS:
                remark("Indexing them for search")
            await keywords.catch_up(db)
        return outcomes

    outcomes = [*with_database(work), *found.left_out, *unreadable]
    if as_json:
        click.echo(json.dumps([vars(each) for each in outcomes], indent=2))
    else:
        click.echo("".join(f"{_line(each)}\n" for each in outcomes), nl=False)
    remark(("Dry run, so nothing was changed: " if dry_run else "Done: ") + _totals(outcomes))


def _with_progress(verb: str, items: Collection[T]) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        _report_progress(verb, done, len(items))


def _report_progress(verb: str, done: int, total: int) -> None:
    """Report progress now and then, in plain lines that suit a log as well as a terminal."""
    if done % max(total // 10, _FEWEST_BETWEEN_REPORTS) == 0:
        remark(f"{verb} {done:,} of {total:,} files")


def _with_clipping(outcome: Outcome, document: SourceFile) -> Outcome:
    """Add a warning if the file is too long for the prompt.

    Daily notes get none, since search reads all of a note.
    """
    notice = "" if paths.note_date(outcome.path) else clipping_notice(outcome.path, document.text)
    return replace(outcome, remark=f"{outcome.remark} {notice}".strip())


def _line(outcome: Outcome) -> str:
    name = outcome.name + f" ({outcome.count:,} of them)" * (outcome.count > 1)
    name += f" → {outcome.path}" * (outcome.path not in ("", outcome.name))
    remarks = f"{outcome.remark} {Screened('', outcome.credentials).notice}".strip()
    line = f"{outcome.action:<10} {name}" + f": {remarks}" * bool(remarks)
    return "".join(char if char.isprintable() else "?" for char in line)


def _totals(outcomes: Sequence[Outcome]) -> str:
    counts = Counter[Action]()
    for outcome in outcomes:
        counts[outcome.action] += outcome.count
    totals = ", ".join(f"{counts[action]:,} {action}" for action in Action if counts[action])
    sentences = [f"{totals or 'no files'}."]
    if screened := sum(bool(outcome.credentials) for outcome in outcomes):
        sentences.append(f"Credentials were taken out of {screened:,}; see `kithbot secret set`.")
    if counts[Action.UNREADABLE]:
        sentences.append("Fix what was unreadable, and import again.")
    return " ".join(sentences)


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@with_target
def export(directory: Path, target: Target) -> None:
    """Write a person's or room's files and transcripts to a new or empty folder."""
    if directory.exists() and any(directory.iterdir()):
        raise Refusal(f"{directory} is not empty. Name a new or empty folder.")
    _, files = with_database(lambda db: actions.export(db, target.workspace, audit.COMMAND_LINE))
    directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    for path, data in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(data)
    remark(f"Wrote {len(files):,} files to {directory}.")
