"""The `kithbot backup` and `kithbot restore` commands."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click
from filelock import FileLock, Timeout
from sqlalchemy.exc import DBAPIError

from adapters.diagnostics import Verdict
from bot.app import PLATFORMS
from bot.operator.cli.common import remark, run, with_database
from bot.operator.cli.launch import instance_lock
from bot.operator.setup.data_checks import check_secret_key
from bot.settings import Settings, load_settings
from context.clock import Clock
from context.errors import Refusal
from context.operator import audit
from context.secrets.vault import KEY_FILE
from context.storage import backup as backups
from context.storage import drafts
from context.storage import restore as restoring
from context.storage.database import Database, shown
from context.storage.migrate import known_versions

_LABEL = "kithbot"


@click.command()
@click.argument("where", metavar="[FILE|FOLDER]", required=False)
@click.option(
    "--keep",
    type=click.IntRange(1),
    metavar="N",
    help="Then keep only the folder's newest N backups.",
)
def backup(where: str | None, keep: int | None) -> None:
    """Copy the database to one file, while the bot runs, and print the file's path.

    By default it goes to the folder `backups` in the data folder.
    """
    settings, clock = load_settings(), Clock()
    path = Path(where).expanduser().absolute() if where else settings.backups
    if not where or path.is_dir() or where.endswith(("/", os.sep)):
        path = backups.dated(path, _LABEL, clock.now())
    elif keep:
        raise Refusal(f"--keep needs a folder. If {where} is to be one, end it with a slash.")
    elif path.exists():
        raise Refusal(f"{path} exists already. Give another name, or a folder.")
    run(_back_up(settings, path, clock))
    click.echo(path)
    key = "KITHBOT_SECRET_KEY" if settings.secret_key else settings.home / KEY_FILE
    remark(
        f"Backed up and checked {path.stat().st_size / 1e6:,.1f} MB. It holds people's "
        f"conversations, unencrypted. It leaves out .env and the secret key ({key}), which named "
        "secrets need: keep those somewhere else."
    )
    if keep:
        earlier = sorted(set(path.parent.glob(f"{_LABEL}-????????-??????-???.db")) - {path})
        for old in earlier[::-1][keep - 1 :]:
            old.unlink()
            remark(f"Deleted {old}")


async def _back_up(settings: Settings, path: Path, clock: Clock) -> None:
    location = settings.database
    # Without this, a timer with the wrong settings would go on backing up an empty database.
    nothing = Refusal(f"There is no data in {shown(location)}. Is this the folder with your .env?")
    if isinstance(location, Path) and not location.exists():
        raise nothing
    async with backups.as_it_is(location, clock) as db:
        if not (version := await backups.version_of(db)):
            raise nothing
        is_current = version == known_versions()[-1]
        if is_current:
            # A database that cannot be written needs its backup all the more.
            with suppress(DBAPIError):
                async with db.write() as tx:
                    await drafts.note_folder(tx, path.parent)
        await backups.save(db, path)
        if is_current:
            async with db.write() as tx:
                await audit.record(tx, audit.COMMAND_LINE, "backed up", path.name)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Only check the backup.")
@click.option("--yes", is_flag=True, help="Replace what is there without asking.")
def restore(file: Path, check: bool, yes: bool) -> None:
    """Check a backup, and put it in the database's place. Stop the bot first.

    What it replaces is kept in the folder `backups` in the data folder.
    """
    backups.verify(file)
    if check:
        click.echo(f"{file} is sound, and this release can restore it.")
        return
    settings, clock = load_settings(), Clock()
    location = settings.database
    with _while_stopped(settings):
        if run(restoring.is_occupied(location, clock)) and not yes:
            _ask(shown(location))
        kept = run(restoring.restore(file, location, settings.backups, clock))
    click.echo(f"Restored {file} to {shown(location)}.")
    if kept:
        remark(f"What was there is in {kept}.")
    remark("Anything that was forgotten or erased since that backup is back.")

    async def finish(db: Database) -> None:
        async with db.write() as tx:
            await audit.record(tx, audit.COMMAND_LINE, "restored", file.name)
            key = await check_secret_key(tx, settings)
        if key and key.verdict is Verdict.FAILED:
            remark(f"{key.text} {key.fix}")

    with_database(finish)


def _ask(database: str) -> None:
    if not sys.stdin.isatty():
        raise Refusal(f"{database} has data already. Add --yes to replace it; a copy is kept.")
    click.confirm(f"Replace all that is in {database}? A copy is kept.", abort=True, err=True)


@contextmanager
def _while_stopped(settings: Settings) -> Iterator[None]:
    """Refuse if a bot is running, and keep one on this machine from starting meanwhile.

    Every instance on this machine holds a lock, and every worker on Postgres holds a lease.
    """
    busy = Refusal(f"Kithbot is running on {shown(settings.database)}. Stop it first.")
    server = Path(instance_lock(settings, PLATFORMS).lock_file)
    with ExitStack() as held:
        try:
            for path in {server, *server.parent.glob("*.lock")}:
                held.enter_context(FileLock(path, timeout=0))
        except Timeout:
            raise busy from None
        if run(restoring.has_workers(settings.database, Clock())):
            raise busy
        yield
